package message

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"sort"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/filter"
)

// uniqueKeyName is the property as which a RocketMQ client sees the message id.
const uniqueKeyName = "UNIQ_KEY"

// Lookup implements filter.Source. Headers read as Qpid JMS shows them to an application.
func (v *View) Lookup(name *filter.Name) filter.Value {
	switch name.Header {
	case filter.JMSDeliveryMode:
		if v.Durable() {
			return filter.String("PERSISTENT")
		}
		return filter.String("NON_PERSISTENT")
	case filter.JMSPriority:
		return filter.Integer(int64(v.Priority()))
	case filter.JMSMessageID:
		return v.id(messageIDField, &v.messageID)
	case filter.JMSCorrelationID:
		return v.id(correlationIDField, &v.correlationID)
	case filter.JMSTimestamp:
		return filter.Integer(v.integer(creationField))
	case filter.JMSType:
		return v.text(subjectField)
	case filter.JMSDestination:
		return v.text(toField)
	case filter.JMSReplyTo:
		return v.text(replyToField)
	case filter.JMSExpiration:
		if v.integer(expiryField) == 0 && v.integer(ttlField) != 0 {
			return filter.Value{} // the client will count the ttl from a time that is not known yet
		}
		return filter.Integer(v.integer(expiryField))
	case filter.JMSDeliveryTime:
		if due, ok := wholeNumber(v.item(deliveryTimeAnnotation)); ok {
			return filter.Integer(due)
		}
		return filter.Integer(v.integer(creationField))
	case filter.JMSRedelivered, filter.JMSXDeliveryCount:
		return deliveryValue(name.Header, v.DeliveryCount())
	case filter.JMSXGroupID:
		if id := v.item(groupIDField); len(id.Data) > 0 {
			return selectorValue(id)
		}
		return selectorValue(v.item(v.groupProperty()))
	case filter.JMSXGroupSeq:
		// Qpid JMS leaves a zero off the wire, so a message in a group always has a sequence.
		if sequence, found := v.groupSequence(); found || v.has(groupIDField) || v.has(v.groupProperty()) {
			return filter.Integer(sequence)
		}
		return filter.Value{}
	case filter.JMSXUserID:
		if user := v.item(userIDField).Data; len(user) > 0 {
			return filter.BorrowedString(user)
		}
	case filter.AMQDurable:
		if v.Durable() {
			return filter.String("DURABLE")
		}
		return filter.String("NON_DURABLE")
	case filter.AMQAddress:
		return v.address()
	case filter.QualifiedDestination:
		return v.qualifiedDestination()
	case filter.QualifiedReplyTo:
		return v.qualifiedReply()
	case filter.Annotated:
		if property := v.property(name.Text); property.Kind != amqp.KindNull {
			return selectorValue(property)
		}
		return selectorValue(v.annotation(name.Text[len(filter.AnnotationPrefix):]))
	case filter.NoHeader:
		if name.Text == uniqueKeyName && v.property(uniqueKeyName).Kind == amqp.KindNull {
			return selectorValue(v.item(messageIDField))
		}
	}
	return selectorValue(v.property(name.Text))
}

func deliveryValue(header filter.Header, count uint32) filter.Value {
	if header == filter.JMSRedelivered {
		return filter.Boolean(count > 0)
	}
	return filter.Integer(int64(count) + 1)
}

func (v *View) text(wanted field) filter.Value {
	if !v.has(wanted) {
		return filter.Value{}
	}
	return filter.BorrowedString(v.item(wanted).Data)
}

// selectorValue maps types as Apache's registry of AMQP filters does. Only a decimal allocates.
func selectorValue(item amqp.Item) filter.Value {
	switch {
	case isText(item):
		return filter.BorrowedString(item.Data)
	case item.Kind == amqp.KindNull:
		return filter.Value{}
	case item.Kind.Signed(), item.Kind == amqp.KindTimestamp:
		return filter.Integer(item.Int64())
	case item.Kind.Unsigned():
		return filter.Unsigned(item.Uint64())
	case item.Kind == amqp.KindBool:
		return filter.Boolean(item.Bool())
	case isFraction(item.Kind):
		return filter.Float(item.Float64())
	default:
		return filter.Opaque()
	}
}

// A message's properties are scanned for each lookup, unless there are more than fewProperties and
// lookups have already passed over them scansBeforeSorting times. Then they are sorted, so that a long
// filter on a large head costs the sum of the two and not their product.
const (
	fewProperties      = 32
	scansBeforeSorting = 8
)

func (v *View) property(name string) amqp.Item {
	pairs := v.elements(applicationSection)
	if count := pairs.Len() / 2; count > fewProperties && v.scanned > scansBeforeSorting*count {
		return v.sortedPair(applicationSection, &v.sortedKeys, name)
	}
	for pairs.More() {
		v.scanned++
		if string(pairs.Bytes()) == name {
			return pairs.Next()
		}
		pairs.Skip()
	}
	return amqp.Item{Kind: amqp.KindNull}
}

// annotation is property, for the message annotations. Their keys may be numbers.
func (v *View) annotation(name string) amqp.Item {
	pairs := v.elements(annotationsSection)
	if count := pairs.Len() / 2; count > fewProperties && v.scanned > scansBeforeSorting*count {
		return v.sortedPair(annotationsSection, &v.sortedAnnotations, name)
	}
	for ; pairs.More(); pairs.Skip() {
		v.scanned++
		if key := pairs.Next(); isText(key) && string(key.Data) == name {
			return pairs.Next()
		}
	}
	return amqp.Item{Kind: amqp.KindNull}
}

// Passed implements filter.Searched.
func (v *View) Passed() int {
	// Sorting compares each key about as often as its count has bits.
	sorted := len(v.sortedKeys) + len(v.sortedAnnotations)
	return v.scanned + sorted*bits.Len(uint(sorted))
}

// sortedPair looks a name up through the offsets of a section's keys, which it sorts the first time.
func (v *View) sortedPair(within section, offsets *[]uint32, name string) amqp.Item {
	if len(*offsets) == 0 {
		end := v.sections[within].end
		for pairs := v.elements(within); pairs.More(); pairs.Skip() {
			*offsets = append(*offsets, end-uint32(len(pairs.Rest())))
			pairs.Skip()
		}
		slices.SortFunc(*offsets, func(a, b uint32) int {
			return cmp.Or(bytes.Compare(v.keyAt(a), v.keyAt(b)), cmp.Compare(a, b))
		})
	}
	keys := *offsets
	position := sort.Search(len(keys), func(i int) bool { return string(v.keyAt(keys[i])) >= name })
	if position < len(keys) && string(v.keyAt(keys[position])) == name {
		pair := amqp.NewCursor(v.wire[keys[position]:])
		pair.Skip()
		return pair.Next()
	}
	return amqp.Item{Kind: amqp.KindNull}
}

// keyAt returns nothing for a key that is a number.
func (v *View) keyAt(offset uint32) []byte {
	cursor := amqp.NewCursor(v.wire[offset:])
	if key := cursor.Next(); isText(key) {
		return key.Data
	}
	return nil
}

// id returns a message id or correlation id in its JMS spelling, which it keeps in spelling if it is not the wire's.
func (v *View) id(wanted field, spelling *[]byte) filter.Value {
	item := v.item(wanted)
	switch {
	case item.Kind == amqp.KindNull:
		return filter.Value{}
	case isText(item) && textMarker(item.Data, wanted) == "":
		return filter.BorrowedString(item.Data)
	case len(*spelling) == 0:
		*spelling = appendID(*spelling, item, wanted)
	}
	if len(*spelling) == 0 {
		return filter.Opaque()
	}
	return filter.BorrowedString(*spelling)
}
