package openwirefront

import (
	"errors"

	"github.com/towline-mq/towline/internal/frontend/openwire/transcode"
	"github.com/towline-mq/towline/internal/gateway"
)

// outgoing is the room in which a connection's dispatches are made.
type outgoing struct {
	outbound transcode.Outbound
}

func (out *outgoing) endRound() { out.outbound.Release() }

// Send implements gateway.Receiver, as does Feed.
func (k *consumer) Send(d *gateway.Delivery) gateway.Verdict {
	c := k.all.conn
	if c.client.Leaving() || c.output.IsOpen() {
		return gateway.Ended
	}
	out := &c.outgoing.outbound
	if d.Streamed {
		return gateway.Unfit
	}
	if err := out.Open(d.Head, d.Rest); err != nil {
		return k.refuseDelivery(d, err)
	}
	if replyTo := out.ReplyTo(); replyTo.IsTemporary() {
		c.advisories.introduce(kindOf(replyTo), c.storedName(replyTo))
	}
	made := k.labelOf(d)
	tail := c.output.Tail(int(d.Length) + 4*usualFrameSize)
	var err error
	*tail, err = out.Append(*tail, &transcode.Dispatch{
		Consumer: k.id, Destination: made.destination, RedeliveryCounter: made.redeliveries, ID: made.id, MaxFrameSize: c.terms.maxFrameSize,
	})
	if err != nil {
		return k.refuseDelivery(d, err)
	}
	k.noteDispatch(d, &made, out.Ordered())
	d.Release(0)
	return gateway.Sent
}

// refuseDelivery dead-letters a message that has no JMS form, and leaves to other consumers one that only this client cannot take.
func (k *consumer) refuseDelivery(d *gateway.Delivery, cause error) gateway.Verdict {
	if errors.Is(cause, transcode.ErrUnfit) || k.browses {
		return gateway.Unfit
	}
	k.inGateway.Settle(d.Position, &gateway.Settlement{Outcome: gateway.Reject, Condition: "towline:unconvertible", Description: cause.Error()})
	k.sent++
	k.flow()
	return gateway.Settled
}

func (k *consumer) Feed([]byte, bool, gateway.Releaser) bool {
	k.endFrame()
	return false
}
