package message

import (
	"cmp"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/robfig/cron/v3"

	"github.com/towline-mq/towline/internal/amqp"
)

// ActiveMQ's scheduling properties, beside scheduledDelayName.
const (
	scheduledPeriodName = "AMQ_SCHEDULED_PERIOD"
	scheduledRepeatName = "AMQ_SCHEDULED_REPEAT"
	scheduledCronName   = "AMQ_SCHEDULED_CRON"
	schedulerActionName = "AMQ_SCHEDULER_ACTION"
	// jobIDName is what a delivery has in their place.
	jobIDName = "scheduledJobId"
)

// The annotations that ActiveMQ takes for those properties, beside deliveryDelayName.
const (
	deliveryPeriodName = "x-opt-delivery-period"
	deliveryRepeatName = "x-opt-delivery-repeat"
	deliveryCronName   = "x-opt-delivery-cron"
)

// Forever is the Repeat of a schedule that does not end.
const Forever = -1

// Timing is when a message is delivered, and until when. Times are epoch milliseconds, or 0.
type Timing struct {
	Due, Expires int64
	// Scheduled says that the message is kept apart, and that a copy is sent at each of its times. Due is the first.
	Scheduled bool
}

// Schedule is a message's scheduling properties. Times are milliseconds.
type Schedule struct {
	Cron          string
	Delay, Period int64
	// Repeat is how many copies follow the first, or Forever. With a Cron, that is at each of its times.
	Repeat int64

	ticks *cron.SpecSchedule
}

// term is one value of a schedule, with the name that its sender gave it.
type term struct {
	amqp.Item
	name string
}

// term prefers the property to the annotation, as ActiveMQ does.
func (v *View) term(property, annotation string) term {
	item := v.property(property)
	if item.Kind == amqp.KindNull && v.has(scheduleAnnotation) {
		if annotated := v.annotation(annotation); annotated.Kind != amqp.KindNull {
			return term{annotated, annotation}
		}
	}
	return term{item, property}
}

// Timing returns that of a message that arrives now.
func (v *View) Timing(now int64) (timing Timing, err error) {
	timing.Expires = v.Expiry(now)
	timing.Due, err = v.DueTime(now)
	if err != nil || (timing.Due == 0 && !v.has(scheduleProperty) && !v.has(scheduleAnnotation)) {
		return timing, err
	}
	if v.property(schedulerActionName).Kind != amqp.KindNull {
		return timing, fmt.Errorf("%s is not supported: use towline schedule list and towline schedule delete, or /api/v1/schedules", schedulerActionName)
	}
	schedule, err := v.Schedule()
	if err != nil {
		return timing, err
	}
	if v.recurs(&schedule) {
		due, err := v.firstTime(&schedule, now, timing.Due)
		return Timing{Due: due, Scheduled: true}, err
	}
	// ActiveMQ starts the time to live when its delay ends, so its senders may give one that is shorter than the delay.
	if v.delaySource() == scheduledDelayProperty && now < timing.Expires && timing.Expires <= timing.Due {
		timing.Expires = min(timing.Expires+schedule.Delay, MaxTime)
	}
	return timing, nil
}

// recurs is false for a repeat with no time of any sort, which ActiveMQ ignores.
func (v *View) recurs(s *Schedule) bool {
	if s.Cron != "" || s.Period > 0 {
		return true
	}
	return s.Repeat != 0 && (v.delaySource() != noField || v.term(scheduledPeriodName, deliveryPeriodName).Kind != amqp.KindNull)
}

// Schedule reads the scheduling properties and annotations, and refuses those that cannot be kept to.
func (v *View) Schedule() (s Schedule, err error) {
	// A delay that is no number is refused by DueTime, unless an annotation overrules it.
	delay, given := wholeNumber(v.item(scheduledDelayProperty))
	if !given {
		delay, _ = wholeNumber(v.item(deliveryDelayAnnotation))
	}
	s.Delay = min(max(delay, 0), MaxTime)
	period := v.term(scheduledPeriodName, deliveryPeriodName)
	repeat := v.term(scheduledRepeatName, deliveryRepeatName)
	expression := v.term(scheduledCronName, deliveryCronName)
	var periodError, repeatError error
	s.Period, periodError = period.number(0, MaxTime, "a number of milliseconds")
	s.Repeat, repeatError = repeat.number(Forever, math.MaxInt32, "a count, or -1 for no end")
	switch {
	case periodError != nil || repeatError != nil:
		return s, cmp.Or(periodError, repeatError)
	case isText(expression.Item):
		s.Cron = string(expression.Data)
	case expression.Kind != amqp.KindNull:
		return s, fmt.Errorf("%s must be a string, and has the type %v", expression.name, expression.Kind)
	}
	switch {
	case s.Repeat == Forever && s.Cron != "":
		return s, fmt.Errorf("%s cannot be -1 with %s, which would start another endless series at each of its times: leave one out", repeat.name, expression.name)
	case s.Repeat == Forever && s.Period == 0 && v.recurs(&s):
		return s, fmt.Errorf("%s can be -1 only with an %s of 1 or more", repeat.name, period.name)
	case s.Cron == "":
		return s, nil
	}
	s.ticks, err = parseCron(s.Cron)
	if err != nil {
		return s, fmt.Errorf(`%s must be minute, hour, day of month, month and day of week, as in "0 3 * * 1-5": %.200w`, expression.name, err)
	}
	return s, nil
}

// number returns 0 for a term that is absent.
func (t term) number(least, most int64, wanted string) (int64, error) {
	if t.Kind == amqp.KindNull {
		return 0, nil
	}
	number, ok := wholeNumber(t.Item)
	switch {
	case !ok:
		return 0, fmt.Errorf("%s must be %s, and this %v is not", t.name, wanted, t.Kind)
	case number < least || number > most:
		return 0, fmt.Errorf("%s must be %s, and %d is not from %d to %d", t.name, wanted, number, least, most)
	default:
		return number, nil
	}
}

// firstTime returns that of a schedule. due is the message's DueTime.
func (v *View) firstTime(s *Schedule, now, due int64) (int64, error) {
	start := max(now, due)
	if source := v.delaySource(); source == scheduledDelayProperty || source == deliveryDelayAnnotation {
		start = now // that delay is the schedule's own
	}
	switch {
	case s.ticks == nil && s.Delay == 0 && start > now:
		return start, nil // a delivery time stands for the delay, as in ActiveMQ
	case s.ticks == nil:
		return s.RoundStart(start), nil
	}
	first := nextTick(s.ticks, start)
	if first == 0 {
		return 0, fmt.Errorf("%s is %q, which names no time in the next five years", v.term(scheduledCronName, deliveryCronName).name, s.Cron)
	}
	return first, nil
}

// HasRounds reports whether each time of the Cron starts a round of repeats, and sends no copy itself.
// A round is a schedule of its own, without the Cron, so rounds may overlap.
func (s *Schedule) HasRounds() bool { return s.Cron != "" && s.Repeat != 0 }

// RoundStart returns the first time of a schedule that has no Cron, or of a round.
func (s *Schedule) RoundStart(now int64) int64 { return min(now+cmp.Or(s.Delay, s.Period), MaxTime) }

// Next returns the time that follows due, or 0 if that was the last. fired includes it.
//
// A schedule is late if that time has passed too. It then goes on from now, so that no wait ends in a
// burst: one with a count makes all its copies, and any other leaves out the times that it has missed.
func (s *Schedule) Next(due, now, fired int64) (next int64, late bool) {
	switch {
	case s.ticks != nil:
		next = nextTick(s.ticks, due)
		if next != 0 && next <= now {
			return nextTick(s.ticks, now), true
		}
		return next, false
	case s.Repeat != Forever && fired > s.Repeat:
		return 0, false
	case s.Period > 0 && due+s.Period <= now:
		return min(now+s.Period, MaxTime), true
	default:
		return min(due+s.Period, MaxTime), false
	}
}

// JobID returns the scheduledJobId of a scheduled message's deliveries, which is its JMSMessageID. It is
// empty if the message has none.
func (v *View) JobID() string { return string(v.jobID()) }

// jobID is valid until the next Reset.
func (v *View) jobID() []byte {
	if len(v.messageID) == 0 {
		v.messageID = appendID(v.messageID, v.item(messageIDField), messageIDField)
	}
	return v.messageID
}

// endsSchedule reports whether a delivery leaves out the scheduling properties, so that a consumer who
// sends the message on does not schedule it again.
func (c *Changes) endsSchedule(v *View) bool {
	return (v.has(scheduledDelayProperty) || v.has(scheduleProperty)) && !c.ToBroker
}

// isScheduling includes the job's id, which is replaced whenever the others are removed.
func isScheduling[T string | []byte](name T) bool {
	switch string(name) {
	case scheduledDelayName, scheduledPeriodName, scheduledRepeatName, scheduledCronName, jobIDName:
		return true
	default:
		return false
	}
}

func isSchedulingAnnotation(name string) bool {
	return name == deliveryDelayName || name == deliveryPeriodName || name == deliveryRepeatName || name == deliveryCronName
}

// appendJobID appends the pair, unless the id is empty or no text, and adds it to count.
func appendJobID(head []byte, count int, id []byte) ([]byte, int) {
	if len(id) == 0 || !utf8.Valid(id) {
		return head, count
	}
	return amqp.AppendString(amqp.AppendString(head, jobIDName), id), count + 1
}
