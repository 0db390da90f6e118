package stompfront

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/stomp"
)

// delivery is what a MESSAGE frame says beyond its message's head. An empty string leaves its header out.
type delivery struct {
	from         broker.Address // the real destination, not the subscription's pattern
	aliases      aliases
	subscription string
	ack          string
	// messageID is what an ACK names before 1.2. If it is empty the message's own id is used, and if it
	// differs from that, the own id goes in amqp-message-id.
	messageID string
	now       int64 // epoch milliseconds, for a message with a time to live and no expiry time

	body message.BodyKind
	size int64 // of a body that is text or bytes
	// zeroFree says that a text is known to have no zero byte, and so needs no content-length.
	zeroFree bool
}

// appendMessageHeaders appends the headers of a MESSAGE. head is the message's as it is delivered, with
// its delivery count raised and a dead letter's properties added.
func appendMessageHeaders(headers stomp.Headers, head *message.Head, d *delivery) stomp.Headers {
	add := func(name, value string) {
		if value != "" {
			headers = append(headers, stomp.Header{Name: name, Value: value})
		}
	}
	ownID := head.JMSMessageID()
	add(destinationHeader, d.aliases.format(d.from))
	add(messageIDHeader, cmp.Or(d.messageID, ownID))
	if d.messageID != "" && d.messageID != ownID {
		add(ownIDHeader, ownID)
	}
	add(subscriptionHeader, d.subscription)
	add(ackHeader, d.ack)
	add(expiresHeader, strconv.FormatInt(expiryOf(head, d.now), 10))
	add(priorityHeader, strconv.Itoa(int(head.Priority)))
	add(timestampHeader, strconv.FormatInt(head.Created, 10))
	if head.Durable {
		add(persistentHeader, "true")
	}
	if head.DeliveryCount > 0 {
		add(redeliveredHeader, "true")
	}
	add(correlationIDHeader, head.JMSCorrelationID())
	add(replyToHeader, formatReplyTo(head, d.aliases))
	add(typeHeader, head.Subject)
	add(groupIDHeader, head.GroupID)
	if head.GroupSequence != 0 {
		add(groupSequenceHeader, strconv.Itoa(int(head.GroupSequence)))
	}
	// A frame that was sent on has these two as properties, which ActiveMQ also prefers.
	if origin := formatOrigin(head, d); origin != "" && !hasProperty(head, originHeader) {
		add(originHeader, origin)
	}
	if head.UserID != "" && utf8.ValidString(head.UserID) && !hasProperty(head, userHeader) {
		add(userHeader, head.UserID)
	}
	headers = appendBodyHeaders(headers, head, d)
	return appendProperties(headers, head)
}

func expiryOf(head *message.Head, now int64) int64 {
	if head.Expires <= 0 && head.TTL > 0 {
		return now + head.TTL
	}
	return max(head.Expires, 0)
}

// formatReplyTo passes on an address that the broker cannot read, since it may mean something to the application.
func formatReplyTo(head *message.Head, known aliases) string {
	if head.ReplyTo == "" {
		return ""
	}
	kind := broker.Queue
	if head.ReplyToKind == message.Topic || head.ReplyToKind == message.TemporaryTopic {
		kind = broker.Topic
	}
	address, refusal := broker.ParseAddress(head.ReplyTo, kind)
	if refusal != nil || address.Wants != nil {
		return head.ReplyTo
	}
	return known.format(address)
}

// formatOrigin returns where a message was sent, or "" if that is where it is read, or is no address.
func formatOrigin(head *message.Head, d *delivery) string {
	kind := broker.Queue
	switch {
	case head.ToKind == message.Topic, head.ToKind == message.TemporaryTopic:
		kind = broker.Topic
	case head.ToKind != message.Unspecified:
	case d.from.Kind == broker.Topic, head.To != d.from.Name && strings.HasPrefix(head.To, broker.VirtualTopicPrefix):
		kind = broker.Topic
	}
	if head.To == "" || (head.To == d.from.Name && kind == d.from.Kind) || broker.IsTemporary(d.from.Name) {
		return ""
	}
	sent, refusal := broker.ParseAddress(head.To, kind)
	if refusal != nil || (sent.Name == d.from.Name && sent.Kind == d.from.Kind) {
		return ""
	}
	return d.aliases.format(sent)
}

func hasProperty(head *message.Head, name string) bool {
	return slices.ContainsFunc(head.Properties, func(each message.Property) bool { return each.Name == name })
}

// appendBodyHeaders gives a text a content-length only if it may need one, because clients take that for the mark of bytes.
func appendBodyHeaders(headers stomp.Headers, head *message.Head, d *delivery) stomp.Headers {
	contentType := head.ContentType
	if d.body == message.JSONBody {
		contentType = "application/json"
	}
	if contentType != "" {
		headers = append(headers, stomp.Header{Name: contentTypeHeader, Value: contentType})
	}
	if d.body == message.BytesBody || d.body == message.TextBody && !d.zeroFree {
		headers = append(headers, stomp.Header{Name: contentLengthHeader, Value: strconv.FormatInt(d.size, 10)})
	}
	if d.body == message.TextBody && !d.zeroFree {
		headers = append(headers, stomp.Header{Name: bodyKindHeader, Value: "text"})
	}
	return headers
}

func appendProperties(headers stomp.Headers, head *message.Head) stomp.Headers {
	for _, property := range head.Properties {
		if isStandardHeader(property.Name, head) {
			continue
		}
		if text, ok := property.Text(); ok {
			headers = append(headers, stomp.Header{Name: property.Name, Value: text})
		}
	}
	return headers
}

// isStandardHeader reports whether a property would pass for a header of the broker's, also to a client
// that trims names, as stomp.js does. The broker reads a group from the properties if the fields have none.
func isStandardHeader(name string, head *message.Head) bool {
	const byteOrderMark = "\uFEFF" // white space to JavaScript
	switch strings.TrimSpace(strings.ReplaceAll(name, byteOrderMark, " ")) {
	case destinationHeader, messageIDHeader, ownIDHeader, subscriptionHeader, ackHeader, browserHeader,
		expiresHeader, priorityHeader, timestampHeader, persistentHeader, redeliveredHeader,
		correlationIDHeader, replyToHeader, typeHeader, contentTypeHeader, contentLengthHeader, bodyKindHeader:
		return true
	case groupIDHeader:
		return name != groupIDHeader || head.GroupID != ""
	case groupSequenceHeader:
		return name != groupSequenceHeader || head.GroupSequence != 0
	default:
		return false
	}
}
