package openwirefront

import (
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/openwire"
)

const (
	// probeDelay is how long a subscriber's first message of an ordering group may go unacknowledged.
	probeDelay = 100 * time.Millisecond
	// The time between two reminders doubles from the first to the last.
	firstReminder = time.Millisecond
	lastReminder  = time.Second
)

// habit is what is known of when a consumer acknowledges.
type habit uint8

const (
	// prompt is for a consumer that holds nothing back, or that no reminder would move.
	prompt habit = iota
	unknownHabit
	// probed is unknownHabit while a probe is out.
	probed
	// late is for one that is known not to be in the automatic mode.
	late
)

// lateAcks keeps ordering groups moving for a topic's subscriber in the dups-ok mode, which holds its acknowledgements
// until half of its prefetch is used. A ConsumerControl reminds it of them. In the automatic mode the same would acknowledge
// a message that its listener is still working on, and the protocol does not tell the mode. So a probe comes first: an
// expired message, which the client reports without showing it, once no listener is at work on an earlier one.
// Each reminder needs a probe of its own until the mode is known, since the consumer may be given a listener later.
type lateAcks struct {
	habit habit
	// probe is the number of the last one that was sent, and answered that of the last one that was reported.
	probe, answered int64
	// remindedTo is the connection's last number at the last reminder.
	remindedTo int64
	timer      *time.Timer // or nil
	// delay is that of the timer.
	delay time.Duration
}

func (l *lateAcks) stop() {
	if l.timer != nil {
		l.timer.Stop()
	}
	l.habit = prompt
}

// isProbe reports whether a number is that of a probe which the client may name as its last delivery.
func (l *lateAcks) isProbe(number int64) bool { return number == l.probe || number == l.answered }

// watchLateAcks follows the dispatch of a message in an ordering group.
func (k *consumer) watchLateAcks() {
	switch l := &k.lateAcks; {
	case l.habit == late, l.habit == unknownHabit && l.remindedTo != 0:
		k.remindIn(firstReminder)
	case l.habit == unknownHabit && l.timer == nil:
		k.remindIn(probeDelay)
	}
}

func (k *consumer) remindIn(delay time.Duration) {
	l := &k.lateAcks
	l.delay = delay
	if l.timer == nil {
		l.timer = k.all.conn.client.After(delay, k.remind)
	} else {
		l.timer.Reset(delay)
	}
}

// awaitsAck reports whether an ordering group waits for a dispatch up to a number.
func (k *consumer) awaitsAck(last int64) bool {
	return slices.ContainsFunc(k.ledger.all, func(each dispatch) bool { return each.ordered && !each.finished && each.number <= last })
}

func (k *consumer) remind() {
	l := &k.lateAcks
	switch {
	case !k.active || !k.awaitsAck(k.all.lastNumber) || k.prefetch == 0:
		l.timer = nil
	case l.habit == unknownHabit:
		probe := &openwire.Message{Kind: openwire.TypeBareMessage, Destination: k.destination, ID: k.all.newNoticeID(), Expiration: 1}
		k.all.conn.write(&openwire.MessageDispatch{Consumer: k.id, Destination: k.destination, Message: probe})
		l.habit = probed
		l.probe = probe.ID.BrokerSequence
	case l.habit == late:
		k.sendReminder()
	}
}

func (k *consumer) sendReminder() {
	k.all.conn.write(&openwire.ConsumerControl{Consumer: k.id, Destination: k.destination, Prefetch: int32(k.prefetch)})
	k.lateAcks.remindedTo = k.all.lastNumber
	k.remindIn(min(2*k.lateAcks.delay, lastReminder))
}

// noteHabit learns from a consumer's acknowledgements.
func (k *consumer) noteHabit(ack *openwire.MessageAck) {
	l := &k.lateAcks
	isPlain := ack.AckType == openwire.AckStandard && ack.Transaction.IsZero()
	switch {
	case l.habit == prompt || l.habit == late:
	case ack.AckType == openwire.AckExpired:
		if l.habit == probed && ack.Last.BrokerSequence == l.probe {
			k.noteProbeAnswered()
		}
	case isPlain && countOf(ack) > 1:
		l.habit = late
		k.remindIn(firstReminder)
	case isPlain && (ack.Last.BrokerSequence <= l.remindedTo || k.all.isEarlier(ack.Last)):
		// It may have come unasked, or not. A reminder on an earlier socket may have caused it too.
	case ack.AckType == openwire.AckPoison:
		// The client discards a duplicate at once in every mode.
	default:
		l.stop()
	}
}

func (k *consumer) noteProbeAnswered() {
	l := &k.lateAcks
	l.habit = unknownHabit
	l.answered = l.probe
	if k.awaitsAck(l.probe) && k.prefetch > 0 {
		k.sendReminder()
	} else {
		k.remindIn(firstReminder)
	}
}
