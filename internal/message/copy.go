package message

import (
	"cmp"

	"github.com/towline-mq/towline/internal/amqp"
)

// Copy is how one copy of a scheduled message differs from it.
type Copy struct {
	// ID replaces the message's, unless it is empty.
	ID    string
	JobID string
	// Arrived is when the scheduled message came, and Now when the copy is sent. Its life starts then.
	Arrived, Now int64
}

// AppendCopy appends the whole of the view's bytes as a message of its own. That has no scheduling
// properties or annotations, and no duplicate key in force, by which the next broker would drop all copies but one.
func (v *View) AppendCopy(wire []byte, made *Copy) []byte {
	wire = v.appendThroughAnnotations(wire, isSchedulingAnnotation)
	wire = v.appendCopyProperties(amqp.AppendDescriptor(wire, propertiesSection.descriptor()), made)

	key := v.keyChangeOnLeaving()
	wire, start, count := v.beginMapWithout(wire, applicationSection, func(name string) bool {
		return isScheduling(name) || (name == duplicateKeyName && key != keepKey) || (name == originKeyName && key == renameKey)
	})
	wire, count = appendJobID(wire, count, []byte(made.JobID))
	if key != keepKey {
		wire = v.appendChangedKey(wire, key)
		count++
	}
	return append(amqp.EndMap(wire, start, count), v.wire[v.body:]...)
}

// AppendRound appends the whole of the view's bytes, without the cron expression.
func (v *View) AppendRound(wire []byte) []byte {
	wire = v.appendThroughAnnotations(wire, func(name string) bool { return name == deliveryCronName })
	wire = append(wire, v.wire[v.endBefore(propertiesSection):v.endBefore(applicationSection)]...)
	wire, start, count := v.beginMapWithout(wire, applicationSection, func(name string) bool { return name == scheduledCronName })
	return append(amqp.EndMap(wire, start, count), v.wire[v.body:]...)
}

// endBefore returns where the sections end that come before one.
func (v *View) endBefore(later section) (end uint32) {
	for _, each := range v.sections[:later] {
		end = max(end, each.end)
	}
	return end
}

// appendThroughAnnotations appends the sections before the properties. Only scheduling annotations can be left out.
func (v *View) appendThroughAnnotations(wire []byte, leftOut func(name string) bool) []byte {
	if !v.has(scheduleAnnotation) && !v.has(deliveryDelayAnnotation) {
		return append(wire, v.wire[:v.endBefore(propertiesSection)]...)
	}
	wire = append(wire, v.wire[:v.endBefore(annotationsSection)]...)
	return amqp.EndMap(v.beginMapWithout(wire, annotationsSection, leftOut))
}

// beginMapWithout appends a section that is a map, and leaves it open.
func (v *View) beginMapWithout(wire []byte, copied section, leftOut func(name string) bool) (longer []byte, start, count int) {
	wire, start = amqp.BeginMap(amqp.AppendDescriptor(wire, copied.descriptor()))
	for name, pair := range pairsOf(v.elements(copied)) {
		if !leftOut(string(name)) {
			wire = append(wire, pair...)
			count++
		}
	}
	return wire, start, count
}

func (v *View) appendCopyProperties(wire []byte, made *Copy) []byte {
	life := v.life(made.Arrived)
	wire, start := amqp.BeginList(wire)
	fields := v.elements(propertiesSection)
	for current := messageIDField; current <= replyToGroupIDField; current++ {
		value := fields.Raw()
		switch {
		case current == messageIDField && made.ID != "":
			wire = amqp.AppendString(wire, made.ID)
		case current == expiryField && life > 0 && v.integer(expiryField) > 0:
			wire = amqp.AppendTimestamp(wire, min(made.Now+life, MaxTime))
		case current == creationField && life > 0 && v.has(creationField):
			wire = amqp.AppendTimestamp(wire, made.Now)
		case len(value) == 0:
			wire = amqp.AppendNull(wire)
		default:
			wire = append(wire, value...)
		}
	}
	return amqp.EndList(wire, start, int(replyToGroupIDField-messageIDField)+1)
}

// life returns the time to live that the sender gave. It is 0 if it gave none, or one that was over already.
func (v *View) life(arrived int64) int64 {
	ttl, expiry := v.integer(ttlField), min(v.integer(expiryField), MaxTime)
	if ttl > 0 || expiry <= 0 {
		return ttl
	}
	return max(expiry-cmp.Or(max(v.integer(creationField), 0), arrived), 0)
}
