package message

import (
	"bytes"
	"cmp"
	"math"

	"github.com/towline-mq/towline/internal/amqp"
)

// Changes is how a delivery differs from the message that was stored. The zero value changes only what AppendHead always does.
type Changes struct {
	AddDeliveries    uint32 // added to the header's delivery-count; also clears first-acquirer
	Returned         bool   // clears first-acquirer
	FirstForConsumer bool   // sets JMSXGroupFirstForConsumer
	ToBroker         bool   // keeps a generated duplicate key in force, since the send goes on
	ClearExpiry      bool   // removes ttl and absolute-expiry-time
	// To, unless it is empty, replaces the "to" of a message that has one, and ToKind its x-opt-jms-dest.
	ToKind DestinationKind
	To     string
	// Expires, unless it is 0, is when the broker would drop the message. The ttl is what remains of that at Now.
	Expires, Now int64
	Annotations  []byte     // from MergeAnnotations; merged into the message's own
	DeadLetter   DeadLetter // also clears the expiry, starts the delivery count from zero, and ends the duplicate key
}

// DeadLetter says where a dead or expired message comes from. One without a Reason stands for none.
type DeadLetter struct {
	Address string // the queue or topic
	Queue   string // the queue, or topic::subscription
	Reason  string // max-deliveries, rejected or expired
	Time    int64  // epoch milliseconds
	// For a message that could not be routed: why, and the brokers that it passed.
	RouteError, RoutePath string
	// For a message that was rejected: the error that its consumer gave.
	RejectCondition, RejectDescription string
}

// The application properties and annotations of a dead letter.
const (
	originAddressName = "_AMQ_ORIG_ADDRESS"
	originQueueName   = "_AMQ_ORIG_QUEUE"
	deadReasonName    = "TOWLINE_DEAD_REASON"
	deadTimeName      = "TOWLINE_DEAD_TIME"
	routeErrorName    = "TOWLINE_ROUTE_ERROR"
	routePathName     = "TOWLINE_ROUTE_PATH"

	rejectConditionName   = "TOWLINE_REJECT_CONDITION"
	rejectDescriptionName = "TOWLINE_REJECT_DESCRIPTION"

	// What ActiveMQ and Artemis give a letter, and their applications read.
	failureCauseName   = "dlqDeliveryFailureCause"
	originalExpiryName = "originalExpiration"
	actualExpiryName   = "_AMQ_ACTUAL_EXPIRY"

	originAddressAnnotationName = "x-opt-ORIG-ADDRESS"
	originQueueAnnotationName   = "x-opt-ORIG-QUEUE"
	actualExpiryAnnotationName  = "x-opt-ACTUAL-EXPIRY"
)

func (c *Changes) dead() bool         { return c.DeadLetter.Reason != "" }
func (c *Changes) clearsExpiry() bool { return c.ClearExpiry || c.dead() }

func (c *Changes) wasAcquired() bool { return c.Returned || c.AddDeliveries > 0 || c.dead() }

func (c *Changes) deliveryCount(v *View) uint32 {
	if c.dead() {
		return c.AddDeliveries
	}
	return uint32(min(uint64(v.DeliveryCount())+uint64(c.AddDeliveries), math.MaxUint32))
}

// Untouched reports, for far less than Reset costs, that AppendHead would change nothing
// in a message that Reset has passed. It may say no when that is so. It takes no changes with a To.
func Untouched(wire []byte, changes *Changes) bool {
	if changes.AddDeliveries > 0 || changes.FirstForConsumer || changes.clearsExpiry() || changes.Expires != 0 || len(changes.Annotations) > 0 {
		return false
	}
	cursor := amqp.NewCursor(wire)
	next := cursor.Descriptor()
	if next == headerSection.descriptor() {
		if !changes.Returned {
			cursor.Skip()
		} else if claimsFirstAcquirer(cursor.List()) {
			return false
		}
		next = cursor.Descriptor()
	}
	for next == annotationsSection.descriptor() || next == propertiesSection.descriptor() {
		cursor.Skip()
		next = cursor.Descriptor()
	}
	if next != applicationSection.descriptor() {
		return cursor.Err() == nil && next != deliveryAnnotationsSection.descriptor()
	}
	properties := cursor.Raw()
	return cursor.Err() == nil && !bytes.Contains(properties, []byte(firstForConsumerName)) && (changes.ToBroker || !mayHaveKeyOrSchedule(properties))
}

func claimsFirstAcquirer(header amqp.Cursor) bool {
	for range firstAcquirerField - durableField {
		header.Skip()
	}
	return header.Bool()
}

// AppendHead gives the message to deliver in two parts: head is destination plus the sections up to the
// last one that changes, and rest is the untouched tail of the wire bytes. If nothing changes, nothing is copied.
//
// Whatever the changes, two things are dropped that were meant for an earlier receiver: the delivery
// annotations, and a JMSXGroupFirstForConsumer that the message arrived with. A generated duplicate key
// is spent, and scheduledJobId replaces the scheduling properties, unless the receiver is a broker.
func (v *View) AppendHead(destination []byte, changes Changes) (head, rest []byte) {
	dead := changes.dead()
	changed := [headSections]bool{
		headerSection:              changes.changeHeader(v),
		deliveryAnnotationsSection: v.sections[deliveryAnnotationsSection].end != 0,
		annotationsSection:         dead || len(changes.Annotations) > 0 || changes.To != "",
		propertiesSection:          changes.To != "" || v.has(expiryField) && (changes.clearsExpiry() || changes.absoluteExpiry(v) != v.integer(expiryField)),
		applicationSection:         dead || changes.FirstForConsumer || v.has(firstForConsumerProperty) || changes.keyChange(v) != keepKey || changes.endsSchedule(v),
	}
	if changed == [headSections]bool{} {
		return destination, v.wire
	}
	head = destination
	var copied, passed uint32
	for current := range headSections {
		where := v.sections[current]
		if changed[current] {
			head = v.appendSection(append(head, v.wire[copied:passed]...), current, &changes)
			copied = max(passed, where.end)
		}
		passed = max(passed, where.end)
	}
	return head, v.wire[copied:]
}

func (c *Changes) changeHeader(v *View) bool {
	return c.AddDeliveries > 0 ||
		c.dead() && v.sections[headerSection].end != 0 ||
		c.Returned && v.item(firstAcquirerField).Bool() ||
		v.has(ttlField) && (c.clearsExpiry() || c.Expires != 0)
}

func (v *View) appendSection(head []byte, current section, changes *Changes) []byte {
	if current == deliveryAnnotationsSection {
		if changes.ToBroker && v.SentToComposite() {
			return appendNotes(head, "", true)
		}
		return head
	}
	head = amqp.AppendDescriptor(head, current.descriptor())
	switch current {
	case headerSection:
		return v.appendHeader(head, changes)
	case annotationsSection:
		return v.appendAnnotations(head, changes)
	case propertiesSection:
		return v.appendProperties(head, changes.To, changes.absoluteExpiry(v))
	default:
		return v.appendApplicationProperties(head, changes)
	}
}

func (v *View) appendHeader(head []byte, changes *Changes) []byte {
	head, start := amqp.BeginList(head)
	fields := v.elements(headerSection)
	for current := durableField; current < deliveryCountField; current++ {
		value := fields.Raw()
		switch {
		case current == ttlField && changes.timeToLive(v) != 0:
			head = amqp.AppendUint(head, changes.timeToLive(v))
		case current == ttlField, current == firstAcquirerField && changes.wasAcquired(), len(value) == 0:
			head = amqp.AppendNull(head)
		default:
			head = append(head, value...)
		}
	}
	return amqp.EndList(amqp.AppendUint(head, changes.deliveryCount(v)), start, int(deliveryCountField-durableField)+1)
}

// appendProperties copies the properties with another absolute-expiry-time, where 0 is none, and another address, unless that is empty.
func (v *View) appendProperties(head []byte, to string, expiry int64) []byte {
	head, start := amqp.BeginList(head)
	fields := v.elements(propertiesSection)
	count := fields.Len()
	for current := messageIDField; current <= expiryField && fields.More(); current++ {
		value := fields.Raw()
		switch {
		case current == toField && to != "":
			head = amqp.AppendString(head, to)
		case current != expiryField || !v.has(expiryField):
			head = append(head, value...)
		case expiry == 0:
			head = amqp.AppendNull(head)
		default:
			head = amqp.AppendTimestamp(head, expiry)
		}
	}
	return amqp.EndList(append(head, fields.Rest()...), start, count)
}

func (v *View) appendApplicationProperties(head []byte, changes *Changes) []byte {
	head, start := amqp.BeginMap(head)
	count, keyChange := 0, changes.keyChange(v)
	endsSchedule := changes.endsSchedule(v)
	for name, pair := range pairsOf(v.elements(applicationSection)) {
		if !changes.replaces(name, keyChange) && (!endsSchedule || !isScheduling(name)) {
			head = append(head, pair...)
			count++
		}
	}
	if endsSchedule {
		head, count = appendJobID(head, count, v.jobID())
	}
	if changes.dead() {
		head, count = changes.DeadLetter.appendProperties(head, count, v.integer(expiryField))
	}
	if keyChange != keepKey {
		head = v.appendChangedKey(head, keyChange)
		count++
	}
	if changes.FirstForConsumer {
		head = amqp.AppendBool(amqp.AppendString(head, firstForConsumerName), true)
		count++
	}
	return amqp.EndMap(head, start, count)
}

// replaces reports whether a delivery leaves out the stored application property with this name.
func (c *Changes) replaces(name []byte, key keyChange) bool {
	switch string(name) {
	case firstForConsumerName:
		return true
	case duplicateKeyName:
		return key != keepKey
	case originKeyName:
		return key == renameKey
	case originAddressName, originQueueName, deadReasonName, deadTimeName, routeErrorName, routePathName, rejectConditionName, rejectDescriptionName,
		failureCauseName, originalExpiryName, actualExpiryName:
		return c.dead()
	default:
		return false
	}
}

// failureCause is the most telling of the letter's texts.
func (l *DeadLetter) failureCause() string {
	return cmp.Or(l.RejectDescription, l.RejectCondition, l.RouteError, l.Reason)
}

// actualExpiry is 0 unless the message has expired.
func (l *DeadLetter) actualExpiry() int64 {
	if l.Reason == "expired" {
		return l.Time
	}
	return 0
}

// appendProperties appends the letter's pairs, and adds them to count. expiry is the message's as it was sent, or 0.
func (l *DeadLetter) appendProperties(head []byte, count int, expiry int64) ([]byte, int) {
	head = amqp.AppendString(amqp.AppendString(head, originAddressName), l.Address)
	head = amqp.AppendString(amqp.AppendString(head, originQueueName), l.Queue)
	head = amqp.AppendString(amqp.AppendString(head, deadReasonName), l.Reason)
	head = amqp.AppendLong(amqp.AppendString(head, deadTimeName), l.Time)
	count += 4
	for _, optional := range [...]struct{ name, text string }{
		{routeErrorName, l.RouteError}, {routePathName, l.RoutePath},
		{rejectConditionName, l.RejectCondition}, {rejectDescriptionName, l.RejectDescription}, {failureCauseName, l.failureCause()},
	} {
		if optional.text != "" {
			head = amqp.AppendString(amqp.AppendString(head, optional.name), optional.text)
			count++
		}
	}
	for _, optional := range [...]struct {
		name string
		time int64
	}{{originalExpiryName, expiry}, {actualExpiryName, l.actualExpiry()}} {
		if optional.time != 0 {
			head = amqp.AppendLong(amqp.AppendString(head, optional.name), optional.time)
			count++
		}
	}
	return head, count
}
