package stompfront

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/stomp"
)

// The headers of SEND and MESSAGE.
const (
	destinationHeader      = "destination"
	destinationTypeHeader  = "destination-type"
	subscriptionTypeHeader = "subscription-type"
	receiptHeader          = "receipt"
	transactionHeader      = "transaction"

	messageIDHeader    = "message-id"
	ownIDHeader        = "amqp-message-id"
	subscriptionHeader = "subscription"
	ackHeader          = "ack"
	redeliveredHeader  = "redelivered"
	timestampHeader    = "timestamp"
	browserHeader      = "browser"
	originHeader       = "original-destination"
	userHeader         = "JMSXUserID"

	persistentHeader    = "persistent"
	priorityHeader      = "priority"
	expiresHeader       = "expires"
	correlationIDHeader = "correlation-id"
	replyToHeader       = "reply-to"
	jmsReplyToHeader    = "JMSReplyTo"
	typeHeader          = "type"
	groupIDHeader       = "JMSXGroupID"
	groupSequenceHeader = "JMSXGroupSeq"

	contentTypeHeader   = "content-type"
	contentLengthHeader = "content-length"
	bodyKindHeader      = "amq-msg-type"
)

// envelope is what the broker adds to a SEND.
type envelope struct {
	to      broker.Address // with the real name in place of an alias
	replyTo broker.Address // the same; it has no name if there is none
	id      string         // Qpid JMS shows it unchanged only if it starts with "ID:"
	now     int64          // epoch milliseconds
}

// translateSend replaces head by that of a SEND's message, reusing its slice of properties, and returns
// the kind of the body, which is text or bytes.
func translateSend(head *message.Head, frame *stomp.Frame, added envelope) (message.BodyKind, *broker.Error) {
	kind, refusal := bodyKindOf(frame)
	if refusal != nil {
		return message.NoBody, refusal
	}
	*head = message.Head{
		Durable: true, Priority: message.DefaultPriority, Class: message.BytesMessage,
		ID: added.id, Created: added.now, Properties: head.Properties[:0],
	}
	if kind == message.TextBody {
		head.Class = message.TextMessage
	}
	head.To, head.ToKind = jmsDestination(added.to)
	head.ReplyTo, head.ReplyToKind = jmsDestination(added.replyTo)
	for _, header := range frame.Headers {
		if refusal := applyHeader(head, header); refusal != nil {
			return message.NoBody, refusal
		}
	}
	return kind, nil
}

func bodyKindOf(frame *stomp.Frame) (message.BodyKind, *broker.Error) {
	switch named := frame.Headers.Get(bodyKindHeader); {
	case strings.EqualFold(named, "text"), named == "" && frame.ContentLength == stomp.NoLength:
		return message.TextBody, nil
	case strings.EqualFold(named, "bytes"), named == "":
		return message.BytesBody, nil
	default:
		return message.NoBody, refuseValue(bodyKindHeader, named, "text or bytes")
	}
}

// jmsDestination returns an address as Qpid JMS reads it: a bare name, and its kind apart.
func jmsDestination(address broker.Address) (name string, kind message.DestinationKind) {
	switch {
	case address.Name == "":
		return "", message.Unspecified
	case address.Group != "":
		return address.GroupName(), message.Topic
	case address.Kind == broker.Topic && broker.IsTemporary(address.Name):
		return address.Name, message.TemporaryTopic
	case address.Kind == broker.Topic:
		return address.Name, message.Topic
	case broker.IsTemporary(address.Name):
		return address.Name, message.TemporaryQueue
	default:
		return address.Name, message.Queue
	}
}

// applyHeader also takes the names that JMS gives the headers, as ActiveMQ does.
func applyHeader(head *message.Head, header stomp.Header) (refusal *broker.Error) {
	var number int64
	switch header.Name {
	case destinationHeader, destinationTypeHeader, replyToHeader, jmsReplyToHeader, receiptHeader, transactionHeader, contentLengthHeader, bodyKindHeader:
		// These are read elsewhere.
	case messageIDHeader, ownIDHeader, subscriptionHeader, ackHeader, redeliveredHeader:
		// A client that forwards a MESSAGE sends these back.
	case persistentHeader:
		head.Durable, refusal = parseBool(header)
	case "JMSDeliveryMode":
		head.Durable, refusal = parseDeliveryMode(header)
	case timestampHeader, "JMSTimestamp":
		number, refusal = parseMillis(header)
		head.Created = cmp.Or(number, head.Created)
	case priorityHeader, "JMSPriority":
		number, refusal = parseNumber(header, 0, message.MaxPriority)
		head.Priority = uint8(number)
	case expiresHeader, "JMSExpiration":
		head.Expires, refusal = parseMillis(header)
	case correlationIDHeader, "JMSCorrelationID":
		head.CorrelationID = message.ParseID(header.Value)
	case typeHeader, "JMSType":
		head.Subject = header.Value
	case contentTypeHeader:
		head.ContentType, refusal = parseASCII(header)
	case groupIDHeader:
		head.GroupID = header.Value
	case groupSequenceHeader:
		number, refusal = parseNumber(header, math.MinInt32, math.MaxInt32)
		head.GroupSequence = int32(number)
	case "AMQ_SCHEDULED_DELAY":
		number, refusal = parseMillis(header)
		head.Properties = append(head.Properties, message.Property{Name: header.Name, Value: number})
	case "AMQ_SCHEDULED_TIME":
		head.DeliveryTime, refusal = parseMillis(header)
	default:
		head.Properties = append(head.Properties, message.Property{Name: header.Name, Value: header.Value})
	}
	return refusal
}

func parseBool(header stomp.Header) (bool, *broker.Error) {
	value := strings.EqualFold(header.Value, "true")
	if !value && !strings.EqualFold(header.Value, "false") {
		return false, refuseValue(header.Name, header.Value, "true or false")
	}
	return value, nil
}

func parseDeliveryMode(header stomp.Header) (persistent bool, refusal *broker.Error) {
	switch strings.ToUpper(header.Value) {
	case "PERSISTENT", "2":
		return true, nil
	case "NON_PERSISTENT", "1":
		return false, nil
	default:
		return false, refuseValue(header.Name, header.Value, "PERSISTENT or NON_PERSISTENT")
	}
}

func parseNumber(header stomp.Header, least, most int64) (int64, *broker.Error) {
	number, err := strconv.ParseInt(header.Value, 10, 64)
	if err != nil || number < least || number > most {
		wanted := "a whole number from " + strconv.FormatInt(least, 10) + " to " + strconv.FormatInt(most, 10)
		return 0, refuseValue(header.Name, header.Value, wanted)
	}
	return number, nil
}

func parseMillis(header stomp.Header) (int64, *broker.Error) {
	millis, refusal := parseNumber(header, 0, math.MaxInt64)
	if refusal != nil {
		return 0, refuseValue(header.Name, header.Value, "a number of milliseconds")
	}
	return millis, nil
}

// parseASCII is for a header that becomes an AMQP symbol, which other clients decode as ASCII.
func parseASCII(header stomp.Header) (string, *broker.Error) {
	if strings.ContainsFunc(header.Value, func(character rune) bool { return character > '~' }) {
		return "", refuseValue(header.Name, header.Value, "ASCII")
	}
	return header.Value, nil
}

func refuseValue(name, value, wanted string) *broker.Error {
	return broker.Refuse(broker.Invalid, "the header %s must be %s, and is %.50q", name, wanted, value)
}
