package message

import "github.com/towline-mq/towline/internal/filter"

func stringOrNull(text string) filter.Value {
	if text == "" {
		return filter.Value{}
	}
	return filter.String(text)
}

func timeOrNull(time int64) filter.Value {
	if time == 0 {
		return filter.Value{}
	}
	return filter.Integer(time)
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
	case name.Text == duplicateKeyName && changes.keyChange(o.View) == spendKey:
		return filter.BorrowedString(o.View.spentKey())
	case name.Text == duplicateKeyName && changes.keyChange(o.View) == renameKey:
		return filter.Value{}
	case name.Text == originKeyName && changes.keyChange(o.View) == renameKey:
		return selectorValue(o.View.item(duplicateKeyProperty))
	case name.Text == jobIDName && changes.endsSchedule(o.View):
		return stringOrNull(o.View.JobID())
	case isScheduling(name.Text) && changes.endsSchedule(o.View):
		return filter.Value{}
	case changes.dead():
		switch name.Text {
		case originAddressName, filter.AnnotationPrefix + originAddressAnnotationName:
			return filter.String(changes.DeadLetter.Address)
		case originQueueName, filter.AnnotationPrefix + originQueueAnnotationName:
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
		case failureCauseName:
			return filter.String(changes.DeadLetter.failureCause())
		case originalExpiryName:
			return timeOrNull(o.View.integer(expiryField))
		case actualExpiryName, filter.AnnotationPrefix + actualExpiryAnnotationName:
			return timeOrNull(changes.DeadLetter.actualExpiry())
		}
	}
	return o.View.Lookup(name)
}
