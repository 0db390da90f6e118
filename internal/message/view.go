// Package message knows the encoding in which the broker stores every message, which is AMQP's.
//
// A message's head is the sections before its body. A View reads and rewrites a head in its wire bytes,
// and never decodes or copies the body. A Head and the Append functions build a message, and OpenBody
// streams a stored body to a reader that does not speak AMQP.
package message

import (
	"fmt"
	"math"

	"github.com/towline-mq/towline/internal/amqp"
)

// field is a value that the broker has a use for.
type field int

// The fields of the header and of the properties are in wire order.
const (
	durableField field = iota
	priorityField
	ttlField
	firstAcquirerField
	deliveryCountField

	messageIDField
	userIDField
	toField
	subjectField
	replyToField
	correlationIDField
	contentTypeField
	contentEncodingField
	expiryField
	creationField
	groupIDField
	groupSequenceField
	replyToGroupIDField

	destinationKindAnnotation
	messageTypeAnnotation
	deliveryTimeAnnotation
	deliveryDelayAnnotation
	// scheduleAnnotation is the first of those that only a Schedule has.
	scheduleAnnotation
	partitionAnnotation

	groupIDProperty
	groupSequenceProperty
	firstForConsumerProperty
	orderingGroupProperty
	duplicateKeyProperty
	scheduledDelayProperty
	scheduledDeliveryProperty
	// scheduleProperty is the first of those that only a Schedule, or its management, has.
	scheduleProperty
	coreGroupIDProperty

	fieldCount
	noField field = -1
)

var fieldNames = [fieldCount]string{
	"durable", "priority", "ttl", "first-acquirer", "delivery-count",
	"message-id", "user-id", "to", "subject", "reply-to", "correlation-id", "content-type", "content-encoding",
	"absolute-expiry-time", "creation-time", "group-id", "group-sequence", "reply-to-group-id",
	destinationKindName, messageTypeName, deliveryTimeName, deliveryDelayName, deliveryPeriodName, PartitionAnnotation,
	groupIDName, groupSequenceName, firstForConsumerName, orderingGroupName, duplicateKeyName, scheduledDelayName,
	scheduledDeliveryName, scheduledPeriodName, coreGroupIDName,
}

// Names of annotations and of application properties.
const (
	destinationKindName = "x-opt-jms-dest"
	replyKindName       = "x-opt-jms-reply-to"
	messageTypeName     = "x-opt-jms-msg-type"
	deliveryTimeName    = "x-opt-delivery-time"
	deliveryDelayName   = "x-opt-delivery-delay"
	routingTypeName     = "x-opt-routing-type"

	groupIDName          = "JMSXGroupID"
	groupSequenceName    = "JMSXGroupSeq"
	firstForConsumerName = "JMSXGroupFirstForConsumer"
	orderingGroupName    = "JBM_ORDERING_GROUP_ID"
	duplicateKeyName     = "_AMQ_DUPL_ID"
	scheduledDelayName   = "AMQ_SCHEDULED_DELAY"

	// Artemis's own names for a delivery time, a group and its sequence.
	coreGroupIDName       = "_AMQ_GROUP_ID"
	coreGroupSequenceName = "_AMQ_GROUP_SEQUENCE"
	scheduledDeliveryName = "_AMQ_SCHED_DELIVERY"
)

// View reads one message in place. Reset checks the head and notes where things are, in one pass;
// each value is decoded when it is asked for.
//
// The zero View is an empty message. A View is not safe for concurrent use, and is meant to be reused:
// its few buffers grow once and are kept. Slices that it returns must not be changed, and are valid
// until the next Reset, while the wire bytes stay as they are.
type View struct {
	layout
	// Home outlasts Reset.
	Home Home

	messageID, correlationID      []byte // the JMS spellings, once they are asked for
	duplicateKey, spentKeyText    []byte
	qualifiedTo, qualifiedReplyTo []byte
	sortedKeys                    []uint32 // offsets of the application properties, once scanning has proved slow
	sortedAnnotations             []uint32
	topic                         []byte
}

// layout is what Reset finds. A zero offset means absent, since no value can start a message.
type layout struct {
	wire     []byte
	body     int
	sections [headSections]extent
	fields   [fieldCount]uint32
	scanned  int // properties and annotations that lookups have passed over
	// topicKnown says that the View's topic is this message's.
	topicKnown bool
}

// extent is where a section lies: its descriptor from start, and its list or map from value.
type extent struct{ start, value, end uint32 }

// Reset points the view at a whole message, or at only its head. After an error the view is empty.
func (v *View) Reset(wire []byte) error {
	v.layout = layout{wire: wire, body: len(wire)}
	v.messageID, v.correlationID, v.sortedKeys = v.messageID[:0], v.correlationID[:0], v.sortedKeys[:0]
	v.sortedAnnotations = v.sortedAnnotations[:0]
	err := v.readSections()
	if err != nil {
		v.layout = layout{}
	}
	return err
}

// BodyOffset returns where the body starts, which is the length of the head.
func (v *View) BodyOffset() int { return v.body }

// Body returns as much of the body as the view has.
func (v *View) Body() []byte { return v.wire[v.body:] }

func (v *View) readSections() (err error) {
	cursor := amqp.NewCursor(v.wire)
	for current := noSection; cursor.More(); {
		start := cursor.Offset()
		current, err = openSection(&cursor, current)
		if err != nil {
			return err
		} else if current == noSection {
			return fmt.Errorf("%w: the section at byte %d: %w", ErrMalformed, start, amqp.ErrTruncated)
		}
		if current < headSections {
			err = v.readHeadSection(&cursor, current, start)
		} else {
			v.body = min(v.body, start)
			cursor.Skip()
			err = cursor.Err()
		}
		if err != nil {
			return malformed(current, err)
		}
	}
	return nil
}

func (v *View) readHeadSection(cursor *amqp.Cursor, current section, start int) (err error) {
	value := cursor.Offset()
	elements := enter(cursor)
	end := cursor.Offset()
	switch {
	case cursor.Err() != nil:
		return cursor.Err()
	case end > math.MaxInt32:
		return amqp.ErrRange
	case current == headerSection:
		err = v.readFields(&elements, end, durableField, deliveryCountField)
	case current == propertiesSection:
		err = v.readFields(&elements, end, messageIDField, replyToGroupIDField)
	default:
		err = v.readPairs(&elements, end, current)
	}
	v.sections[current] = extent{uint32(start), uint32(value), uint32(end)}
	if err == nil && len(elements.Rest()) > 0 {
		return amqp.ErrCount
	}
	return err
}

func enter(cursor *amqp.Cursor) amqp.Cursor {
	if cursor.Kind() == amqp.KindMap {
		return cursor.Map()
	}
	return cursor.List()
}

func (v *View) readFields(list *amqp.Cursor, end int, first, last field) error {
	for current := first; current <= last && list.More(); current++ {
		if list.Null() {
			continue
		}
		v.fields[current] = uint32(end - len(list.Rest()))
		checkField(list, current)
		if list.Err() != nil {
			return fmt.Errorf("%s: %w", fieldNames[current], list.Err())
		}
	}
	for list.More() {
		list.Skip()
	}
	return list.Err()
}

// checkField passes a field, and fails the cursor if its type is wrong.
func checkField(list *amqp.Cursor, current field) {
	switch current {
	case durableField, firstAcquirerField:
		list.Bool()
	case priorityField:
		list.Ubyte()
	case ttlField, deliveryCountField:
		list.Uint()
	case expiryField, creationField, groupSequenceField:
		list.Long()
	case messageIDField, correlationIDField, groupIDField: // GroupID has the better words for a bad one
		list.Skip()
	default:
		list.Bytes()
	}
}

// readPairs keeps the first of two pairs with the same key, as a lookup does.
func (v *View) readPairs(pairs *amqp.Cursor, end int, current section) error {
	for pairs.More() {
		key := pairs.Next()
		offset := end - len(pairs.Rest())
		pairs.Skip()
		if pairs.Err() != nil {
			break
		}
		if !isText(key) {
			// An annotation's key may be a ulong, which some clients write as a long.
			if (key.Kind == amqp.KindUlong || key.Kind == amqp.KindLong) && current != applicationSection {
				continue
			}
			return fmt.Errorf("a key is not a string or symbol: %w", amqp.ErrType)
		}
		if known := fieldNamed(current, key.Data); known != noField && v.fields[known] == 0 {
			v.fields[known] = uint32(offset)
		}
	}
	return pairs.Err()
}

func fieldNamed(current section, key []byte) field {
	if current == annotationsSection {
		switch string(key) {
		case destinationKindName:
			return destinationKindAnnotation
		case messageTypeName:
			return messageTypeAnnotation
		case deliveryTimeName:
			return deliveryTimeAnnotation
		case deliveryDelayName:
			return deliveryDelayAnnotation
		case deliveryPeriodName, deliveryRepeatName, deliveryCronName:
			return scheduleAnnotation
		case PartitionAnnotation:
			return partitionAnnotation
		}
	}
	if current == applicationSection {
		switch string(key) {
		case groupIDName:
			return groupIDProperty
		case coreGroupIDName:
			return coreGroupIDProperty
		case groupSequenceName, coreGroupSequenceName:
			return groupSequenceProperty
		case firstForConsumerName:
			return firstForConsumerProperty
		case orderingGroupName:
			return orderingGroupProperty
		case duplicateKeyName:
			return duplicateKeyProperty
		case scheduledDelayName:
			return scheduledDelayProperty
		case scheduledDeliveryName:
			return scheduledDeliveryProperty
		case scheduledPeriodName, scheduledRepeatName, scheduledCronName, schedulerActionName:
			return scheduleProperty
		}
	}
	return noField
}

func isText(item amqp.Item) bool { return item.Kind == amqp.KindString || item.Kind == amqp.KindSymbol }

func (v *View) has(wanted field) bool { return v.fields[wanted] != 0 }

// item returns a field's value, which is null if the message has none.
func (v *View) item(wanted field) amqp.Item {
	if !v.has(wanted) {
		return amqp.Item{Kind: amqp.KindNull}
	}
	cursor := amqp.NewCursor(v.wire[v.fields[wanted]:])
	return cursor.Next()
}

// integer returns a field whose type Reset has checked, or 0 if the message has none.
func (v *View) integer(wanted field) int64 {
	if !v.has(wanted) {
		return 0
	}
	cursor := amqp.NewCursor(v.wire[v.fields[wanted]:])
	return cursor.Long()
}

// elements returns a cursor over a section's list or map, which is empty if the message has none.
func (v *View) elements(wanted section) amqp.Cursor {
	where := v.sections[wanted]
	if where.end == 0 {
		return amqp.Cursor{}
	}
	cursor := amqp.NewCursor(v.wire[where.value:where.end])
	return enter(&cursor)
}
