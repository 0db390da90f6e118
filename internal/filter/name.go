package filter

import "strings"

// Name is an identifier in a filter.
type Name struct {
	Text   string // as written, without quotes
	Header Header // NoHeader for an application property
}

// Header is a JMS header or JMSX property that has a place of its own in an AMQP message.
type Header uint8

// The headers that a filter can name.
const (
	NoHeader Header = iota
	JMSDeliveryMode
	JMSPriority
	JMSMessageID
	JMSTimestamp
	JMSCorrelationID
	JMSType
	JMSExpiration
	JMSDeliveryTime
	JMSRedelivered
	JMSDestination
	JMSReplyTo
	JMSXDeliveryCount
	JMSXGroupID
	JMSXGroupSeq
	JMSXUserID
	// AMQDurable and AMQAddress are Artemis's.
	AMQDurable
	AMQAddress
	// QualifiedDestination and QualifiedReplyTo are JMSDestination and JMSReplyTo as ActiveMQ spells them: queue://orders.
	QualifiedDestination
	QualifiedReplyTo
	// Annotated is a name that starts with AnnotationPrefix. It reads that annotation, unless a property has the whole name.
	Annotated
)

// AnnotationPrefix is how Artemis names a message annotation.
const AnnotationPrefix = "m."

var headers = map[string]Header{
	"JMSDeliveryMode":   JMSDeliveryMode,
	"JMSPriority":       JMSPriority,
	"JMSMessageID":      JMSMessageID,
	"JMSTimestamp":      JMSTimestamp,
	"JMSCorrelationID":  JMSCorrelationID,
	"JMSType":           JMSType,
	"JMSExpiration":     JMSExpiration,
	"JMSDeliveryTime":   JMSDeliveryTime,
	"JMSRedelivered":    JMSRedelivered,
	"JMSDestination":    JMSDestination,
	"JMSReplyTo":        JMSReplyTo,
	"JMSXDeliveryCount": JMSXDeliveryCount,
	"JMSXGroupID":       JMSXGroupID,
	"JMSXGroupSeq":      JMSXGroupSeq,
	"JMSXUserID":        JMSXUserID,

	"AMQPriority":   JMSPriority,
	"AMQUserID":     JMSMessageID,
	"AMQTimestamp":  JMSTimestamp,
	"AMQExpiration": JMSExpiration,
	"AMQGroupID":    JMSXGroupID,
	"AMQDurable":    AMQDurable,
	"AMQAddress":    AMQAddress,

	"_AMQ_GROUP_ID":       JMSXGroupID,
	"_AMQ_GROUP_SEQUENCE": JMSXGroupSeq,
}

// NewName resolves an identifier to a header or an application property.
func NewName(text string) *Name {
	if strings.HasPrefix(text, AnnotationPrefix) {
		return &Name{Text: text, Header: Annotated}
	}
	return &Name{Text: text, Header: headers[text]}
}

// lackedNames has the names that ActiveMQ or Artemis fill in and this broker does not, each with its remedy.
// As properties they would be NULL, and their filters would quietly select something else.
var lackedNames = map[string]string{
	"JMSXProducerTXID":          "have the sender set a property that names its transaction",
	"JMSActiveMQBrokerInTime":   "use JMSTimestamp, which is the time of the send",
	"JMSActiveMQBrokerOutTime":  "use JMSTimestamp, which is the time of the send",
	"_AMQ_INGRESS_TIMESTAMP":    "use JMSTimestamp, which is the time of the send",
	"JMSActiveMQBrokerPath":     "have the sender set a property that names where it is",
	"JMSXGroupFirstForConsumer": "it is set only after a consumer is chosen, so read it from the received message",
	"AMQSize":                   "have the sender set a property with the size",
	"__AMQ_CID":                 "use no-local, or have the sender set a property with its name",
	"_AMQ_VALIDATED_USER":       "use JMSXUserID, which the sender sets",
	"_AMQ_ORIG_MESSAGE_ID":      "use JMSMessageID, which a dead letter keeps",
	"m.x-opt-ORIG-MESSAGE-ID":   "use JMSMessageID, which a dead letter keeps",
	"m.x-opt-ingress-time":      "use JMSTimestamp, which is the time of the send",
	"_AMQ_ROUTING_TYPE":         "use JMSDestination LIKE 'topic://%' or 'queue://%'",
	"_AMQ_ORIG_ROUTING_TYPE":    "use JMSDestination LIKE 'topic://%' or 'queue://%'",
}

var qualifiedHeaders = map[Header]Header{JMSDestination: QualifiedDestination, JMSReplyTo: QualifiedReplyTo}

// isQualified reports whether a literal or a pattern spells a destination with its kind.
func isQualified(literal string) bool {
	return strings.Contains(literal, "://") || strings.Contains(literal, "queue:") || strings.Contains(literal, "topic:")
}

func (p *parser) identifier(word token) *node {
	if remedy := lackedNames[word.text]; remedy != "" && !p.stored {
		p.fail(word.start, "the broker does not keep "+word.text, remedy)
	}
	if p.names[word.text] == nil {
		p.names[word.text] = NewName(word.text)
		p.take(nameBytes)
	}
	result := p.build(identifier, word.start)
	result.name = p.names[word.text]
	p.counts = p.counts || result.name.Header == JMSRedelivered || result.name.Header == JMSXDeliveryCount
	return result
}

// qualify has a destination read in the spelling of the literal that it is tested against. So
// JMSDestination = 'orders' and JMSDestination = 'queue://orders' both hold.
func (p *parser) qualify(subject *node, literal string) {
	if subject.name == nil {
		return
	}
	if header, found := qualifiedHeaders[subject.name.Header]; found && isQualified(literal) {
		subject.name = &Name{Text: subject.name.Text, Header: header}
		p.take(nameBytes)
	}
}
