package amqpfront

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

// consumer is a link on which a client receives.
type consumer struct {
	Outlet
	conn           *Conn
	maxMessageSize uint64
	defaultOutcome amqp.State
	decisions      map[amqp.DeliveryID]decision
}

func (c *Conn) attachConsumer(link *amqp.Link, attach *amqp.Attach) (refusal *broker.Error) {
	k := &consumer{Outlet: Outlet{Link: link}, conn: c, maxMessageSize: attach.MaxMessageSize, defaultOutcome: amqp.State{Outcome: amqp.Released}}
	answer := attach.Answer()
	options := gateway.ConsumerOptions{
		Name: attach.Name, Session: sessionOf(link).id, Subscription: subscriptionOf(attach),
		Presettled: attach.SenderSettleMode == amqp.SendSettled, Resume: answer.Source == nil,
	}
	options.Priority, refusal = priorityOf(attach)
	if refusal != nil {
		return refusal
	}
	if source := answer.Source; source != nil {
		if refusal = readSource(source, &options); refusal != nil {
			return refusal
		}
		if isOutcome(&source.DefaultOutcome) {
			k.defaultOutcome = source.DefaultOutcome
		}
		source.DefaultOutcome = k.defaultOutcome
		if earlier, ok := c.links.holderOf(link).(*consumer); ok {
			options.Replaces = earlier.Consumer
		}
	}
	k.Consumer, refusal = c.Client.OpenConsumer(options, k, func(opened gateway.Opened) { k.answer(answer, &options, &opened) })
	if refusal != nil {
		return refusal
	}
	if !options.Resume {
		c.links.claimName(link, k)
	}
	link.Context = k
	return nil
}

func (k *consumer) answer(answer amqp.Attach, asked *gateway.ConsumerOptions, opened *gateway.Opened) {
	if opened.Refusal == nil {
		answer.Source = sourceOf(answer.Source, asked, opened)
	}
	if !Answer(k.Link, answer, opened.Refusal) {
		k.Consumer.Interrupt(broker.Refuse(broker.Internal, "the attach was refused"))
	}
}

// Send implements gateway.Receiver.
func (k *consumer) Send(d *gateway.Delivery) gateway.Verdict {
	if k.maxMessageSize != 0 && uint64(d.Length) > k.maxMessageSize {
		return gateway.Unfit
	}
	return k.Transmit(d, d.Head, 0)
}

// Evicted implements gateway.Receiver. Qpid JMS stalls on an aborted transfer, so even a message that
// cannot be finished ends in a detach.
func (k *consumer) Evicted(cause *broker.Error) { k.Detach(true, WireError(cause)) }

// Detached implements Endpoint.
func (k *consumer) Detached(ending amqp.Ending) {
	k.conn.links.releaseName(k.Link, k)
	if ending.Cause == amqp.Failed {
		cause := broker.Refuse(broker.NotAllowed, "a receiver broke the protocol")
		k.Consumer.Interrupt(cause)
		// If the fault ended the session, outcomes for any of the connection's transactions are discarded unseen.
		k.conn.Client.FailTransactions(cause)
	} else {
		k.followDefaultOutcome(ending.Cause)
	}
	k.Consumer.Close(ending.Closed, func(refusal *broker.Error) {
		if ending.Cause == amqp.PeerDetached {
			k.Detach(false, WireError(refusal))
		}
	})
}

// followDefaultOutcome comes before an orderly end of the link, and has the deliveries that the peer leaves
// unsettled counted, unless its default outcome says that it has not acted on them. It never removes one,
// even for accepted or rejected, since the broker cannot tell which were only prefetched.
func (k *consumer) followDefaultOutcome(cause amqp.Cause) {
	if !k.Consumer.Final() && outcomeOf(&k.defaultOutcome) != gateway.Release && !k.leavesOnlyUnseen(cause) {
		k.Consumer.Reached()
	}
}

// leavesOnlyUnseen reports whether what is unsettled is known to be only prefetched. Qpid JMS puts off a
// detach until its application has settled all that it has seen, and releases the rest only after the
// broker's answer. In a transacted session it settles each message as the application gets it.
func (k *consumer) leavesOnlyUnseen(cause amqp.Cause) bool {
	return k.conn.product == "QpidJMS" && (cause == amqp.PeerDetached || sessionOf(k.Link).transacted)
}
