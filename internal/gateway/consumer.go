package gateway

import (
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
)

// Consumer passes the core's deliveries to a Receiver.
//
// The core delivers ahead, within the peer's credit, a window of bytes and the budget. A delivery waits
// here as its body's place, which holds neither memory nor a file, until the writer loads it. One that cannot
// go out after all is given back unseen. All behind it are then given back too, so that they keep their order.
type Consumer struct {
	client   *Client
	id       core.ID
	receiver Receiver
	reserved int
	form     form
	convert  func(*message.View, message.Sections) Conversion // or nil
	// source is the queue, the topic or the pattern that it was opened at.
	source broker.Address
	// sourced has each delivery name its source. readsTopics says that it is a pattern of topics.
	sourced, readsTopics bool
	// virtual says that it is not sourced, and may read a virtual topic's queue.
	virtual bool
	// final is set for a browser and a pre-settled consumer, whose deliveries get no outcome from the peer.
	final, browses bool
	automatic      bool
	// forwards is set for a lane's consumer, with how much of which message the peer has. Only the writer
	// uses resume.
	forwards bool
	resume   ResumePoint

	opened  bool // the front end has had the answer
	stopped bool // nothing more is sent
	// eviction is passed on as soon as the final deliveries are out.
	eviction *broker.Error

	waiting deliveryQueue
	// download is the streamed delivery that is being sent.
	download *Delivery
	listed   bool // in the outbox's busy list
	// sentTo is the Number of the last delivery that was passed to the receiver.
	sentTo  uint64
	outflow core.Outflow

	credit credit
}

func (c *Client) addConsumer(receiver Receiver, size int) *Consumer {
	c.reserve(size)
	k := &Consumer{client: c, id: c.links.newID(), receiver: receiver, reserved: size}
	k.outflow.WritingSince = &c.writer.writingSince
	k.outflow.Charged = true
	k.credit.window = consumerWindow
	k.credit.takeBack = k.takeBackUncovered
	c.links.consumers[k.id] = k
	return k
}

// Final reports whether the consumer's deliveries get no outcome from the peer.
func (k *Consumer) Final() bool { return k.final }

// Idle reports whether no delivery is on its way out.
func (k *Consumer) Idle() bool { return !k.listed }

func (k *Consumer) handle(event *core.Event) {
	switch event.Kind {
	case core.Delivered:
		arrived := newDelivery(k, event)
		if k.stopped || k.credit.returning || k.client.life.disconnected {
			k.returnUnsent(arrived)
			return
		}
		k.waiting.push(arrived)
		k.list()
	case core.Drained:
		k.credit.drained = !k.credit.returning
		k.credit.drainTicket = uint32(event.Token)
		k.list()
	case core.Evicted:
		k.evict(event.Err)
	default:
		k.receiver.Stored(event.Token)
	}
}

func (k *Consumer) list() {
	if !k.listed {
		k.listed = true
		k.client.outbox.busy = append(k.client.outbox.busy, k)
	}
}

func (k *Consumer) evict(cause *broker.Error) {
	k.eviction = cause
	k.list()
	k.passOnEviction()
}

func (k *Consumer) passOnEviction() {
	if k.eviction == nil || !k.opened {
		return
	}
	canSend := k.download != nil || k.receiver.Queued() > 0 || (k.waiting.count > 0 && k.receiver.Credit() > 0)
	if k.stopped || !k.final || !canSend {
		cause := k.eviction
		k.eviction = nil
		k.receiver.Evicted(cause)
		k.stopped = true
	}
}

// Interrupt has the core evict the consumer. Its unsettled messages are marked redelivered.
func (k *Consumer) Interrupt(cause *broker.Error) {
	if k.forwards {
		k.receiver.Evicted(cause)
		return
	}
	k.stopped = true
	k.client.commands.tell(core.InterruptConsumer{ID: k.id, Cause: cause})
}

// Stop ends the deliveries. Those that have started can still be settled.
func (k *Consumer) Stop() {
	if !k.stopped {
		k.stopped = true
		k.client.reader.wakesWriter = true
		k.allow(0)
	}
}

// Reached comes before an orderly end, and says that the application may have seen what it leaves
// unsettled. Those messages are then marked redelivered, which counts as no failure.
func (k *Consumer) Reached() { k.ReachedUpTo(k.sentTo) }

// ReachedUpTo is Reached for the deliveries up to one's Number. Later ones return uncounted, in their order.
func (k *Consumer) ReachedUpTo(number uint64) {
	k.client.commands.tell(core.Reached{ID: k.id, Number: number})
}

// Close returns the consumer's unsettled messages, and calls then once that is stored. With unsubscribe it
// also deletes a durable subscription, which can be refused.
func (k *Consumer) Close(unsubscribe bool, then func(refusal *broker.Error)) {
	c := k.client
	k.stopped = true
	c.reader.wakesWriter = true
	c.outbox.acknowledgeWriting(k)
	c.commands.ask(core.CloseConsumer{ID: k.id, Unsubscribe: unsubscribe}, func(answer *core.Answer) {
		delete(c.links.consumers, k.id)
		c.Unreserve(k.reserved)
		then(answer.Err)
	})
}

// depart stops the consumer of a client that is leaving.
func (k *Consumer) depart() {
	wasFed := k.download == nil
	k.returnAll()
	if k.presettled() && wasFed && k.receiver.Queued() > 0 {
		// The rest of this delivery may still go out, and then it must not come again.
		k.Reached()
	}
}

func (k *Consumer) presettled() bool { return k.final && !k.browses }

// tidy does what is due apart from sending, and reports whether the consumer can send.
func (k *Consumer) tidy() bool {
	k.passOnEviction()
	if k.stopped {
		k.returnAll()
	}
	if k.stopped || !k.opened {
		return false
	}
	if !k.browses {
		k.returnUncovered()
	}
	if k.credit.drained && (k.waiting.count == 0 || k.receiver.Credit() == 0) {
		k.credit.drained = false
		k.receiver.Drained(k.credit.drainTicket)
	}
	return true
}

// send passes on a delivery that has been loaded.
func (k *Consumer) send(d *Delivery) {
	switch {
	case d.hasLongHead():
		k.postpone(d)
	case d.isBeingMeasured():
		k.measureLater(d)
	case d.isGone():
		k.dropGone(d)
	case d.err != nil:
		k.dropUnreadable(d)
	case d.started:
		k.feed(d)
	case k.stopped || k.credit.skipping:
		k.returnUnsent(d)
	default:
		k.offer(d)
	}
}

func (k *Consumer) offer(d *Delivery) {
	// A receiver may release a delivery before it returns.
	number, streamed := d.about.Number, d.Streamed
	switch k.receiver.Send(d) {
	case Sent:
		k.sentTo = number
		if streamed {
			d.started = true
			d.unload()
			k.feed(d)
		}
	case Ended:
		k.stopped = true
		k.returnUnsent(d)
	case Unfit:
		k.leaveToOthers(d)
	case Settled:
		d.Release(0)
	}
}

// feed passes on a large message's pieces. That they move is progress, for the hold limit and the idle timeout.
func (k *Consumer) feed(d *Delivery) {
	c, s := k.client, d.stream
	k.download = d
	ended := s.exhausted
	for index, each := range s.pieces {
		last := s.exhausted && index == len(s.pieces)-1
		if !k.receiver.Feed(each.bytes, last, each) {
			each.Release(0)
			ended = true
		}
	}
	clear(s.pieces)
	s.pieces = s.pieces[:0]
	c.conn.Touch()
	if now := time.Now(); ended || now.Sub(s.touchedAt) >= touchInterval {
		s.touchedAt = now
		c.commands.tell(core.Touch{ID: k.id})
	}
	if ended {
		k.endDownload()
	}
}

func (k *Consumer) endDownload() {
	if k.download != nil {
		k.download.Release(0)
		k.download = nil
	}
}

// dropGone passes over a message that was removed while its delivery waited: one that a browser was to see,
// or one of a destination that has been deleted.
func (k *Consumer) dropGone(d *Delivery) {
	if d.started {
		k.Interrupt(broker.Refuse(broker.Forced, "the message that was being delivered was removed before the client had read it"))
	} else {
		k.GiveBack(d.Position)
		k.replace()
	}
	d.Release(0)
}

// dropUnreadable ends a consumer that has a part of the message, since clients cannot take back what they
// have begun to receive. A failure that may pass leaves the message in its queue.
func (k *Consumer) dropUnreadable(d *Delivery) {
	settlement, lasting := d.settlementOfError()
	if lasting {
		k.withdraw(d.Position, settlement)
	} else if !d.started {
		k.GiveBack(d.Position)
	}
	switch {
	case !lasting:
		k.Interrupt(broker.Refuse(broker.Internal, "the broker cannot read a message now: its log has the cause"))
	case d.started:
		k.Interrupt(broker.Refuse(broker.Internal, "the message that was being delivered is damaged, and has been set aside"))
	default:
		k.replace()
	}
	d.Release(0)
}

// leaveToOthers keeps a message that the peer cannot take from this consumer.
func (k *Consumer) leaveToOthers(d *Delivery) {
	if k.browses {
		k.credit.givenBack++
		k.replace()
	} else {
		k.startReturning()
		k.withdraw(d.Position, core.Settlement{Outcome: queue.Unseen, Bar: true})
		k.returnWaiting(0)
		k.credit.skipping = true
	}
	d.Release(0)
}
