package gateway

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// OnSent implements amqp.Handler. A pre-settled delivery is acknowledged by its last frame.
func (c *connection) OnSent(link *amqp.Link, position uint64) {
	if to, ok := link.Context.(*consumer); ok && to.presettled() {
		c.enqueue(command{kind: settleCommand, consumer: to, number: position, outcome: queue.Accept})
	}
}

func (k *consumer) presettled() bool { return k.final && !k.browses }

// followDefaultOutcome comes before an orderly end of the link, and has the deliveries that the peer leaves
// unsettled counted, unless its default outcome says that it has not acted on them. It never removes one,
// even for accepted or rejected, since the broker cannot tell which were only prefetched.
func (k *consumer) followDefaultOutcome(cause amqp.Cause) {
	if !k.final && k.outlet == nil && outcomeOf(&k.defaultOutcome) != queue.Release && !k.leavesOnlyUnseen(cause) {
		k.reportReached()
	}
}

// reportReached tells the engine which of the deliveries that are not given back may reach the application.
func (k *consumer) reportReached() {
	sentTo := k.sentTo
	k.connection.call(func(e *engine.Engine) {
		if k.at != nil {
			e.Reached(k.at, sentTo)
		}
	})
}

// leavesOnlyUnseen reports whether what is unsettled is known to be only prefetched. Qpid JMS puts off a
// detach until its application has settled all that it has seen, and releases the rest only after the
// broker's answer. In a transacted session it settles each message as the application gets it.
func (k *consumer) leavesOnlyUnseen(cause amqp.Cause) bool {
	return k.connection.product == "QpidJMS" && (cause == amqp.PeerDetached || sessionOf(k.link).transacted)
}

// depart stops the consumer of a connection that is leaving.
func (k *consumer) depart() {
	wasFed := k.download == nil
	k.stop()
	if k.presettled() && wasFed && k.link.Queued() > 0 {
		// The rest of this delivery may still go out, and then it must not come again.
		k.reportReached()
	}
}
