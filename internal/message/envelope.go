package message

import "github.com/towline-mq/towline/internal/amqp"

// The application properties in which JMS shows what is no application property to it.
const (
	GroupIDProperty          = groupIDName
	GroupSequenceProperty    = groupSequenceName
	FirstForConsumerProperty = firstForConsumerName
)

// DeliveryTimeAnnotation has the time, in epoch milliseconds, before which a message is not delivered.
const DeliveryTimeAnnotation = deliveryTimeName

// Envelope is what JMS shows of a head, without its application properties. Unlike a Head it borrows its
// text, so it is read and written without allocating. Nil text and zero numbers are absent, except for Priority.
type Envelope struct {
	Durable               bool
	Priority              uint8
	TTL, Expires, Created int64

	Class               Class
	ToKind, ReplyToKind DestinationKind
	To, ReplyTo         []byte

	// ID and CorrelationID are in their JMS spellings.
	ID, CorrelationID            []byte
	UserID, Subject, ContentType []byte
	GroupID                      []byte
	GroupSequence                int32
}

// Append appends the sections before the application properties. The text must be UTF-8.
func (e *Envelope) Append(wire []byte) []byte { return e.AppendAnnotated(wire, Pairs{}) }

// Pairs is some of a map: encoded keys and values, in turn.
type Pairs struct {
	Encoded []byte
	Count   int
}

// AppendAnnotated is Append, with annotations of the caller's own.
func (e *Envelope) AppendAnnotated(wire []byte, annotations Pairs) []byte {
	head := Head{Durable: e.Durable, Priority: e.Priority, TTL: e.TTL, Class: e.Class, ToKind: e.ToKind, ReplyToKind: e.ReplyToKind}
	wire, _ = head.appendAnnotations(head.appendHeader(wire), annotations) // only a Head's Annotations can fail
	list := beginFields(wire, propertiesSection, messageIDField)
	list.spelledID(messageIDField, e.ID)
	if e.UserID != nil {
		list.wire = amqp.AppendBinary(list.seek(userIDField), e.UserID)
	}
	list.borrowedText(toField, e.To)
	list.borrowedText(subjectField, e.Subject)
	list.borrowedText(replyToField, e.ReplyTo)
	list.spelledID(correlationIDField, e.CorrelationID)
	if e.ContentType != nil {
		list.wire = amqp.AppendSymbol(list.seek(contentTypeField), e.ContentType)
	}
	list.time(expiryField, e.Expires)
	list.time(creationField, e.Created)
	list.borrowedText(groupIDField, e.GroupID)
	if e.GroupSequence != 0 {
		list.wire = amqp.AppendUint(list.seek(groupSequenceField), uint32(e.GroupSequence))
	}
	return list.end()
}

func (l *fieldList) borrowedText(wanted field, text []byte) {
	if text != nil {
		l.wire = amqp.AppendString(l.seek(wanted), text)
	}
}

func (l *fieldList) spelledID(wanted field, spelling []byte) {
	if hasMarker(spelling) {
		l.id(wanted, ParseID(string(spelling)))
	} else {
		l.borrowedText(wanted, spelling)
	}
}

// ReadEnvelope replaces e by the message's. Its text is not checked to be UTF-8. The group is the one
// that the broker goes by, even if application properties name it.
func (v *View) ReadEnvelope(e *Envelope) {
	e.Durable = v.Durable()
	e.Priority = v.Priority()
	e.TTL = v.integer(ttlField)
	e.Expires = v.integer(expiryField)
	e.Created = v.integer(creationField)
	e.Class = v.Class()
	e.ToKind = v.DestinationKind()
	e.To = v.To()
	e.ReplyTo = v.item(replyToField).Data
	e.ReplyToKind = Unspecified
	if e.ReplyTo != nil {
		e.ReplyToKind = v.replyToKind()
	}
	e.ID = v.spelledID(messageIDField, &v.messageID)
	e.CorrelationID = v.spelledID(correlationIDField, &v.correlationID)
	e.UserID = v.item(userIDField).Data
	e.Subject = v.item(subjectField).Data
	e.ContentType = v.item(contentTypeField).Data
	e.GroupID, _ = v.GroupID() // a message with a bad one was refused
	sequence, _ := v.groupSequence()
	e.GroupSequence = int32(min(max(sequence, -1<<31), 1<<31-1))
}

func (v *View) replyToKind() DestinationKind {
	for pairs := v.elements(annotationsSection); pairs.More(); {
		key, value := pairs.Next(), pairs.Next()
		if string(key.Data) == replyKindName {
			return destinationKindOf(value)
		}
	}
	return Unspecified
}

// spelledID returns nil for an id that has no JMS spelling. It keeps one that is not the wire's in spelling.
func (v *View) spelledID(wanted field, spelling *[]byte) []byte {
	item := v.item(wanted)
	if isText(item) && textMarker(item.Data, wanted) == "" {
		return item.Data
	}
	if len(*spelling) == 0 {
		*spelling = appendID(*spelling, item, wanted)
	}
	if len(*spelling) == 0 {
		return nil
	}
	return *spelling
}

// Properties returns a cursor over the application properties' names and values, in turn.
func (v *View) Properties() amqp.Cursor { return v.elements(applicationSection) }

// Annotations returns a cursor over the message annotations' keys and values, in turn.
func (v *View) Annotations() amqp.Cursor { return v.elements(annotationsSection) }

// TextProperty returns an application property, or nil unless it is text.
func (v *View) TextProperty(name string) []byte {
	if item := v.property(name); isText(item) {
		return item.Data
	}
	return nil
}
