package gateway

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// consumer is a link on which the peer receives.
type consumer struct {
	connection     *connection
	link           *amqp.Link
	maxMessageSize uint64
	defaultOutcome amqp.State
	filterMemory   int // counted in the connection's
	// outlet is set if the peer is a target, and the link one of its lanes.
	outlet *outlet
	// final is set for a browser and a pre-settled link, whose deliveries get no outcome from the peer.
	final    bool
	browses  bool
	answered bool // its attach
	stopped  bool // nothing more is sent
	// eviction is why the link is detached, as soon as its final deliveries are out.
	eviction *broker.Error

	// Deliveries whose bodies are not yet read, and the large one that is being sent.
	waiting  parcelQueue
	download *parcel
	listed   bool // in the connection's busy list

	// sentTo is the Number of the last delivery that was passed to the link.
	sentTo  uint64
	outflow outflow
	// The engine counts deliveries that never started, and the link does not.
	givenBack uint64
	window    uint64
	// returning is set from when a delivery is given back until all behind it are too, to keep their order.
	returning bool
	// skipping extends that to the rest of the round that is staged.
	skipping bool
	// drained says that the engine has ended the drain with drainTicket.
	drained     bool
	drainTicket uint32
	decisions   map[amqp.DeliveryID]decision

	// The writer's alone: the cost of the deliveries that it has finished with.
	written    uint64
	renewalDue bool

	// Guarded by the engine's lock.
	at        *engine.Consumer
	permit    permit
	temporary string
}

// newConsumer reads from an attach how the peer wants its deliveries.
func (c *connection) newConsumer(link *amqp.Link, attach *amqp.Attach) (*consumer, engine.ConsumerOptions) {
	k := &consumer{
		connection: c, link: link, maxMessageSize: attach.MaxMessageSize, window: consumerWindow,
		defaultOutcome: amqp.State{Outcome: amqp.Released},
	}
	if source := attach.Source; source != nil && isOutcome(&source.DefaultOutcome) {
		k.defaultOutcome = source.DefaultOutcome
	}
	return k, engine.ConsumerOptions{Link: k, Session: sessionOf(link).id, Presettled: attach.SenderSettleMode == amqp.SendSettled}
}

// interrupt has the engine evict the consumer, which in turn detaches the link.
func (k *consumer) interrupt(cause *broker.Error) {
	if k.outlet != nil {
		k.outlet.halt(cause.Text)
		return
	}
	k.stopped = true
	k.connection.call(func(e *engine.Engine) {
		if k.at != nil {
			e.Interrupt(k.at, cause)
		}
	})
}

func (k *consumer) close(ending amqp.Ending) {
	c := k.connection
	c.releaseName(k.link, k)
	c.filterMemory, k.filterMemory = c.filterMemory-k.filterMemory, 0
	if ending.Cause == amqp.Failed {
		cause := refuse(broker.NotAllowed, "a receiver broke the protocol")
		k.interrupt(cause)
		// If the fault ended the session, outcomes for any of the connection's transactions are discarded unseen.
		for _, each := range c.transactions {
			c.failTransaction(each, cause)
		}
	}
	if ending.Cause == amqp.PeerEnded || ending.Cause == amqp.PeerDetached {
		k.followDefaultOutcome(ending.Cause)
	}
	k.stopped, c.wakeWriter = true, true
	var refusal *broker.Error
	c.call(func(e *engine.Engine) {
		if k.unclaim(); k.at != nil {
			refusal = e.CloseConsumer(k.at, ending.Closed)
		}
		if k.temporary != "" {
			e.DeleteTemporary(c.client, k.temporary)
		}
	})
	if ending.Cause == amqp.PeerDetached {
		c.whenStored(func() { k.link.Detach(false, wireError(refusal)) })
	}
}

func (k *consumer) handle(event *engine.Event) {
	if k.outlet != nil && k.outlet.handle(event) {
		return
	}
	switch event.Kind {
	case engine.Delivered:
		arrived := newParcel(k, event)
		if k.stopped || k.returning || k.connection.disconnected {
			k.returnParcel(arrived)
			return
		}
		k.waiting.push(arrived)
		k.list()
	case engine.Drained:
		k.drained, k.drainTicket = !k.returning, uint32(event.Token)
		k.list()
	case engine.Evicted:
		k.eviction = event.Err
		k.list()
		k.detachIfEvicted()
	default:
		k.settleDecided(amqp.DeliveryID(event.Token))
	}
}

func (k *consumer) detachIfEvicted() {
	if k.eviction == nil || !k.answered {
		return
	}
	canSend := k.download != nil || k.link.Queued() > 0 || (k.waiting.count > 0 && k.link.Credit() > 0)
	if k.stopped || !k.final || !canSend {
		k.link.Detach(true, wireError(k.eviction))
		k.stopped, k.eviction = true, nil
	}
}

func (k *consumer) flow() {
	c := k.connection
	if k.link.Draining() {
		c.unseenDrains++
	}
	c.wakeWriter = c.wakeWriter || k.listed
	k.grant()
}

// grant tells the engine what the link can take.
func (k *consumer) grant() {
	if !k.stopped && !k.returning {
		k.allow(min(k.link.Limit()+k.givenBack, k.outlet.ceiling()))
	}
}

func (k *consumer) allow(messages uint64) {
	k.connection.enqueue(command{
		kind: flowCommand, consumer: k, number: uint64(k.link.DrainTicket()),
		grant: queue.Grant{Messages: messages, Window: k.window, Drain: k.link.Draining()},
	})
}

func (w *writer) renewWindows() {
	for _, k := range w.renewals {
		k.window, k.renewalDue = k.written+consumerWindow, false
		k.grant()
	}
	clear(w.renewals)
	w.renewals = w.renewals[:0]
}

func unseen() engine.Settlement { return engine.Settlement{Outcome: queue.Unseen} }

// giveBack returns a delivery that never started.
func (k *consumer) giveBack(position uint64) { k.withdraw(position, queue.Unseen, false) }

func (k *consumer) withdraw(position uint64, outcome queue.Outcome, bar bool) {
	k.givenBack++
	k.connection.enqueue(command{kind: settleCommand, consumer: k, number: position, outcome: outcome, bar: bar})
}

func (k *consumer) returnParcel(unsent *parcel) {
	k.giveBack(unsent.Position)
	unsent.Release(0)
}

// startReturning stops the engine's deliveries. All that is on its way arrives before the Barrier's answer.
func (k *consumer) startReturning() {
	if k.returning {
		return
	}
	k.returning, k.drained = true, false
	k.allow(0)
	k.connection.whenStored(func() {
		k.returning, k.skipping = false, false
		k.grant()
	})
}

// returnUncovered gives back the deliveries for which the peer has withdrawn its credit.
func (k *consumer) returnUncovered() {
	k.link.RecallUncovered(func(position uint64) {
		k.startReturning()
		if k.giveBack(position); k.download != nil && k.download.Position == position {
			k.endDownload()
		}
	})
	if credit := uint64(k.link.Credit()); uint64(k.waiting.count) > credit {
		k.startReturning()
		k.returnWaiting(int(credit))
	}
}

// returnWaiting gives back all waiting deliveries but the first few.
func (k *consumer) returnWaiting(keep int) {
	for index := range k.waiting.count {
		if next := k.waiting.pop(); index < keep {
			k.waiting.push(next)
		} else {
			k.returnParcel(next)
		}
	}
}

// stop lets go of every delivery that is not wholly in an Output.
func (k *consumer) stop() {
	k.stopped, k.drained = true, false
	k.returnWaiting(0)
	k.endDownload()
	k.link.Recall(k.giveBack)
}
