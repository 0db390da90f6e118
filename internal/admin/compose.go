package admin

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/message"
)

// encodeMessage returns the whole message that a send through the API describes.
func encodeMessage(given *api.Send, to string, now int64) ([]byte, error) {
	if err := checkSend(given); err != nil {
		return nil, err
	}
	head, err := composeHead(given, to, now)
	if err != nil {
		return nil, err
	}
	var body any
	body, head.Class, err = composeBody(given)
	if err != nil {
		return nil, err
	}
	wire, err := head.Append(nil)
	if err == nil {
		wire, err = message.AppendBody(wire, body)
	}
	if err != nil {
		return nil, invalid("cannot encode the message: %v", err)
	}
	return wire, nil
}

func checkSend(given *api.Send) error {
	switch {
	case given.Text != nil && given.Base64 != nil:
		return invalid("give text or base64, not both")
	case given.Priority != nil && (*given.Priority < 0 || *given.Priority > message.MaxPriority):
		return invalid("priority must be from 0 to %d", message.MaxPriority)
	case min(given.TTL, given.Delay) < 0 || max(given.TTL, given.Delay) > message.MaxTime:
		return invalid("ttl_ms and delay_ms must be from 0 to %d", message.MaxTime)
	case strings.ContainsFunc(given.ContentType, func(each rune) bool { return each > '~' || each < ' ' }):
		return invalid("content_type must be printable ASCII")
	}
	return nil
}

func composeHead(given *api.Send, to string, now int64) (head message.Head, err error) {
	head = message.Head{
		Durable:       *cmp.Or(given.Persistent, new(true)),
		Priority:      uint8(*cmp.Or(given.Priority, new(message.DefaultPriority))),
		TTL:           given.TTL,
		DeliveryDelay: given.Delay,
		To:            to,
		ReplyTo:       given.ReplyTo,
		Subject:       given.Subject,
		ContentType:   given.ContentType,
		Created:       now,
		GroupID:       given.Group,
		GroupSequence: given.GroupSequence,
	}
	if given.MessageID != "" {
		head.ID = given.MessageID
	}
	if given.CorrelationID != "" {
		head.CorrelationID = given.CorrelationID
	}
	if given.TTL > 0 {
		head.Expires = min(now+given.TTL, message.MaxTime)
	}
	listed := slices.Clone(given.Properties)
	if given.OrderingGroup != "" {
		listed = append(listed, api.Property{Name: message.OrderingGroupProperty, Value: given.OrderingGroup})
	}
	if given.DuplicateKey != "" {
		listed = append(listed, api.Property{Name: message.DuplicateKeyProperty, Value: given.DuplicateKey})
	}
	head.Properties, err = parseProperties(listed)
	return head, err
}

func composeBody(given *api.Send) (body any, class message.Class, err error) {
	switch {
	case given.Text != nil:
		return *given.Text, message.TextMessage, nil
	case given.Base64 == nil:
		return nil, message.PlainMessage, nil
	}
	data, err := base64.StdEncoding.DecodeString(*given.Base64)
	if err != nil {
		return nil, message.NoClass, invalid("base64: %v", err)
	}
	return data, message.BytesMessage, nil
}

func parseProperties(given []api.Property) ([]message.Property, error) {
	values, seen := make([]message.Property, 0, len(given)), map[string]bool{}
	for _, each := range given {
		value, err := each.Parse()
		switch {
		case each.Name == "":
			return nil, invalid("a property has no name")
		case seen[each.Name]:
			return nil, invalid("the property %.100q is given twice", each.Name)
		case err != nil:
			return nil, invalid("the property %.100q: %.300v", each.Name, err)
		}
		values = append(values, message.Property{Name: each.Name, Value: value})
		seen[each.Name] = true
	}
	return values, nil
}
