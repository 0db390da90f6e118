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
	probed
	// late is for one that is known not to be in the automatic mode.
	late
)

// lateAcks keeps ordering groups moving for a topic's subscriber in the dups-ok mode, which holds its acknowledgements
// until half of its prefetch is used. A ConsumerControl reminds it of them. In the automatic mode the same would acknowledge
// a message that its listener is still working on, and the protocol does not tell the mode. So a probe comes first: an
// expired message, which the client reports without showing it, once it has finished with the earlier ones.
type lateAcks struct {
	habit habit
	// probe is that dispatch's number.
	probe int64
	timer *time.Timer // or nil
	// delay is that of the timer.
	delay time.Duration
}

func (l *lateAcks) stop() {
	if l.timer != nil {
		l.timer.Stop()
	}
	l.habit = prompt
}

// watchLateAcks follows the dispatch of a message in an ordering group.
func (k *consumer) watchLateAcks() {
	switch l := &k.lateAcks; {
	case l.habit == late:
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

func (k *consumer) remind() {
	c, l := k.all.conn, &k.lateAcks
	awaited := slices.ContainsFunc(k.ledger.all, func(each dispatch) bool { return each.ordered && !each.finished })
	switch {
	case !k.active || !awaited || k.prefetch == 0:
		l.timer = nil
	case l.habit == unknownHabit:
		probe := &openwire.Message{Kind: openwire.TypeBareMessage, Destination: k.destination, ID: k.all.newNoticeID(), Expiration: 1}
		c.write(&openwire.MessageDispatch{Consumer: k.id, Destination: k.destination, Message: probe})
		l.habit = probed
		l.probe = probe.ID.BrokerSequence
	case l.habit == late:
		c.write(&openwire.ConsumerControl{Consumer: k.id, Destination: k.destination, Prefetch: int32(k.prefetch)})
		k.remindIn(min(2*l.delay, lastReminder))
	}
}

// noteHabit learns from a consumer's first acknowledgement.
func (k *consumer) noteHabit(ack *openwire.MessageAck) {
	l := &k.lateAcks
	isProbe := l.habit == probed && ack.Last.BrokerSequence == l.probe
	switch {
	case l.habit == prompt || l.habit == late:
	case ack.AckType == openwire.AckExpired && !isProbe:
	case ack.AckType == openwire.AckExpired, ack.AckType == openwire.AckStandard && ack.Count > 1 && ack.Transaction.IsZero():
		l.habit = late
		k.remindIn(firstReminder)
	default:
		l.stop()
	}
}
