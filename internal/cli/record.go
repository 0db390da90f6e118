package cli

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/towline-mq/towline/client"
)

// record is a message as receive --json prints it.
type record struct {
	ID            any       `json:"id,omitempty"`
	CorrelationID any       `json:"correlation_id,omitempty"`
	To            string    `json:"to,omitempty"`
	ReplyTo       string    `json:"reply_to,omitempty"`
	Subject       string    `json:"subject,omitempty"`
	ContentType   string    `json:"content_type,omitempty"`
	Persistent    bool      `json:"persistent"`
	Priority      *int      `json:"priority"`
	DeliveryCount int       `json:"delivery_count"`
	Timestamp     time.Time `json:"timestamp,omitzero"`
	Expires       time.Time `json:"expires,omitzero"`
	Group         string    `json:"group,omitempty"`
	GroupSequence int32     `json:"group_sequence,omitempty"`
	OrderingGroup string    `json:"ordering_group,omitempty"`
	DuplicateKey  string    `json:"duplicate_key,omitempty"`
	Properties    any       `json:"properties"`
	File          string    `json:"file,omitempty"`
	Body          any       `json:"body,omitempty"`
}

// writeRecord prints one line. A streamed body is spliced in as the last field,
// since the JSON encoder would need it whole.
func (o *output) writeRecord(delivery *client.Delivery, file string, body io.Reader, text bool) error {
	line := record{
		ID: jsonValue(delivery.ID), CorrelationID: jsonValue(delivery.CorrelationID),
		To: delivery.To, ReplyTo: delivery.ReplyTo, Subject: delivery.Subject, ContentType: delivery.ContentType,
		Persistent: !delivery.NonPersistent, Priority: delivery.Priority, DeliveryCount: delivery.Count,
		Timestamp: jsonTime(delivery.Timestamp), Expires: jsonTime(delivery.Expires),
		Group: delivery.Group, GroupSequence: delivery.GroupSequence,
		OrderingGroup: delivery.OrderingGroup, DuplicateKey: delivery.DuplicateKey,
		Properties: jsonValue(delivery.Properties), File: file,
	}
	if file == "" && body == nil {
		line.Body = jsonValue(delivery.Body)
	}
	encoded, err := encodeJSON(line)
	if err != nil {
		return err
	}
	// The buffered writer keeps its first error, so checking the last write is enough.
	_, _ = o.stdout.WriteString(strings.TrimSuffix(encoded, "}"))
	switch {
	case body == nil:
	case text:
		_, _ = o.stdout.WriteString(`,"body":"`)
		err = copyText(o.stdout, body, o.buffer, func(piece string) string {
			quoted, _ := encodeJSON(piece) // a string always encodes
			return quoted[1 : len(quoted)-1]
		})
		_ = o.stdout.WriteByte('"')
	default:
		_, _ = o.stdout.WriteString(`,"body_base64":"`)
		encoder := base64.NewEncoder(base64.StdEncoding, o.stdout)
		_, err = io.CopyBuffer(encoder, body, o.buffer)
		_ = encoder.Close()
		_ = o.stdout.WriteByte('"')
	}
	if err != nil {
		return err // the line stays unclosed, so that no reader takes it for a whole message
	}
	_, err = o.stdout.WriteString("}\n")
	return err
}

func encodeJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// jsonTime clamps a time to the years that RFC 3339 can write.
func jsonTime(moment time.Time) time.Time {
	switch moment = moment.UTC(); {
	case moment.Year() > 9999:
		return time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
	case moment.Year() < 0:
		return time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return moment
}

// jsonValue replaces what JSON cannot hold, so that no message is unprintable.
func jsonValue(value any) any {
	switch value := value.(type) {
	case float32:
		if text, ok := jsonValue(float64(value)).(string); ok {
			return text
		}
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Sprint(value)
		}
	case time.Time:
		return jsonTime(value)
	case [16]byte:
		return fmt.Sprintf("%x-%x-%x-%x-%x", value[:4], value[4:6], value[6:8], value[8:10], value[10:])
	case []any:
		list := make([]any, len(value))
		for index, element := range value {
			list[index] = jsonValue(element)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for name, element := range value {
			object[name] = jsonValue(element)
		}
		return object
	}
	return value
}
