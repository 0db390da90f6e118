package message

import (
	"bytes"
	"math"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/filter"
)

// Changes is how a delivery differs from the message that was stored. The zero value changes nothing.
type Changes struct {
	AddDeliveries    uint32     // added to the header's delivery-count; also clears first-acquirer
	FirstForConsumer bool       // sets JMSXGroupFirstForConsumer
	ClearExpiry      bool       // removes ttl and absolute-expiry-time
	Annotations      []byte     // from MergeAnnotations; merged into the message's own
	DeadLetter       DeadLetter // also clears the expiry, and starts the delivery count from zero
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

	originAddressAnnotationName = "x-opt-ORIG-ADDRESS"
	originQueueAnnotationName   = "x-opt-ORIG-QUEUE"
)

func (c *Changes) dead() bool         { return c.DeadLetter.Reason != "" }
func (c *Changes) clearsExpiry() bool { return c.ClearExpiry || c.dead() }

func (c *Changes) deliveryCount(v *View) uint32 {
	if c.dead() {
		return c.AddDeliveries
	}
	return uint32(min(uint64(v.DeliveryCount())+uint64(c.AddDeliveries), math.MaxUint32))
}

// Untouched reports, for far less than Reset costs, that AppendHead would change nothing
// in a message that Reset has passed. It may say no when that is so.
func Untouched(wire []byte, changes *Changes) bool {
	const longestSearch = 4 << 10
	if changes.AddDeliveries > 0 || changes.FirstForConsumer || changes.clearsExpiry() || len(changes.Annotations) > 0 || len(wire) > longestSearch {
		return false
	}
	cursor := amqp.NewCursor(wire)
	next := cursor.Descriptor()
	if next == headerSection.descriptor() {
		cursor.Skip()
		next = cursor.Descriptor()
	}
	return cursor.Err() == nil && next != deliveryAnnotationsSection.descriptor() && !bytes.Contains(wire, []byte(firstForConsumerName))
}

// AppendHead gives the message to deliver in two parts: head is destination plus the sections up to the
// last one that changes, and rest is the untouched tail of the wire bytes. If nothing changes, nothing is copied.
//
// Whatever the changes, two things are dropped that were meant for an earlier receiver: the delivery
// annotations, and a JMSXGroupFirstForConsumer that the message arrived with.
func (v *View) AppendHead(destination []byte, changes Changes) (head, rest []byte) {
	dead, clearsExpiry := changes.dead(), changes.clearsExpiry()
	changed := [headSections]bool{
		headerSection:              changes.AddDeliveries > 0 || clearsExpiry && v.has(ttlField) || dead && v.sections[headerSection].end != 0,
		deliveryAnnotationsSection: v.sections[deliveryAnnotationsSection].end != 0,
		annotationsSection:         dead || len(changes.Annotations) > 0,
		propertiesSection:          clearsExpiry && v.has(expiryField),
		applicationSection:         dead || changes.FirstForConsumer || v.has(firstForConsumerProperty),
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

func (v *View) appendSection(head []byte, current section, changes *Changes) []byte {
	if current == deliveryAnnotationsSection {
		return head
	}
	head = amqp.AppendDescriptor(head, current.descriptor())
	switch current {
	case headerSection:
		return v.appendHeader(head, changes)
	case annotationsSection:
		return v.appendAnnotations(head, changes)
	case propertiesSection:
		return v.appendPropertiesWithoutExpiry(head)
	default:
		return v.appendApplicationProperties(head, changes)
	}
}

func (v *View) appendHeader(head []byte, changes *Changes) []byte {
	head, start := amqp.BeginList(head)
	fields := v.elements(headerSection)
	for current := durableField; current < deliveryCountField; current++ {
		value := fields.Raw()
		cleared := current == ttlField && changes.clearsExpiry() ||
			current == firstAcquirerField && (changes.AddDeliveries > 0 || changes.dead())
		if cleared || len(value) == 0 {
			head = amqp.AppendNull(head)
		} else {
			head = append(head, value...)
		}
	}
	return amqp.EndList(amqp.AppendUint(head, changes.deliveryCount(v)), start, int(deliveryCountField-durableField)+1)
}

func (v *View) appendPropertiesWithoutExpiry(head []byte) []byte {
	head, start := amqp.BeginList(head)
	fields := v.elements(propertiesSection)
	count := fields.Len()
	for range expiryField - messageIDField {
		head = append(head, fields.Raw()...)
	}
	fields.Skip()
	return amqp.EndList(append(amqp.AppendNull(head), fields.Rest()...), start, count)
}

func (v *View) appendApplicationProperties(head []byte, changes *Changes) []byte {
	head, start := amqp.BeginMap(head)
	var count int
	if letter := &changes.DeadLetter; changes.dead() {
		head, count = v.appendPairs(head, applicationSection,
			firstForConsumerName, originAddressName, originQueueName, deadReasonName, deadTimeName, routeErrorName, routePathName,
			rejectConditionName, rejectDescriptionName)
		head = amqp.AppendString(amqp.AppendString(head, originAddressName), letter.Address)
		head = amqp.AppendString(amqp.AppendString(head, originQueueName), letter.Queue)
		head = amqp.AppendString(amqp.AppendString(head, deadReasonName), letter.Reason)
		head = amqp.AppendLong(amqp.AppendString(head, deadTimeName), letter.Time)
		count += 4
		for _, optional := range [...]struct{ name, text string }{
			{routeErrorName, letter.RouteError}, {routePathName, letter.RoutePath},
			{rejectConditionName, letter.RejectCondition}, {rejectDescriptionName, letter.RejectDescription},
		} {
			if optional.text != "" {
				head = amqp.AppendString(amqp.AppendString(head, optional.name), optional.text)
				count++
			}
		}
	} else {
		head, count = v.appendPairs(head, applicationSection, firstForConsumerName)
	}
	if changes.FirstForConsumer {
		head = amqp.AppendBool(amqp.AppendString(head, firstForConsumerName), true)
		count++
	}
	return amqp.EndMap(head, start, count)
}

// appendPairs copies a section's pairs, but for those with the omitted keys, and counts them.
func (v *View) appendPairs(head []byte, from section, omitted ...string) (_ []byte, count int) {
	for pairs := v.elements(from); pairs.More(); {
		before := pairs.Rest()
		key := pairs.Next()
		pairs.Skip()
		keep := true
		for _, name := range omitted {
			keep = keep && string(key.Data) != name
		}
		if keep {
			head = append(head, before[:len(before)-len(pairs.Rest())]...)
			count++
		}
	}
	return head, count
}

func stringOrNull(text string) filter.Value {
	if text == "" {
		return filter.Value{}
	}
	return filter.String(text)
}

// Overlay is a filter.Source for a message as AppendHead would deliver it, without rewriting it.
// With it a selector on a dead-letter queue sees TOWLINE_DEAD_REASON and the like.
// Keep one and reuse it: a pointer to a new one escapes to the heap.
type Overlay struct {
	View    *View
	Changes Changes
}

// Lookup implements filter.Source.
func (o *Overlay) Lookup(name *filter.Name) filter.Value {
	changes := &o.Changes
	switch {
	case name.Header == filter.JMSRedelivered, name.Header == filter.JMSXDeliveryCount:
		return deliveryValue(name.Header, changes.deliveryCount(o.View))
	case name.Header == filter.JMSExpiration && changes.clearsExpiry():
		return filter.Integer(0)
	case name.Text == firstForConsumerName && changes.FirstForConsumer:
		return filter.Boolean(true)
	case name.Text == firstForConsumerName:
		return filter.Value{}
	case changes.dead():
		switch name.Text {
		case originAddressName:
			return filter.String(changes.DeadLetter.Address)
		case originQueueName:
			return filter.String(changes.DeadLetter.Queue)
		case deadReasonName:
			return filter.String(changes.DeadLetter.Reason)
		case deadTimeName:
			return filter.Integer(changes.DeadLetter.Time)
		case routeErrorName:
			return stringOrNull(changes.DeadLetter.RouteError)
		case routePathName:
			return stringOrNull(changes.DeadLetter.RoutePath)
		case rejectConditionName:
			return stringOrNull(changes.DeadLetter.RejectCondition)
		case rejectDescriptionName:
			return stringOrNull(changes.DeadLetter.RejectDescription)
		}
	}
	return o.View.Lookup(name)
}
