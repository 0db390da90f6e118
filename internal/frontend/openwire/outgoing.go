package openwirefront

import (
	"errors"

	"github.com/towline-mq/towline/internal/frontend/openwire/transcode"
	"github.com/towline-mq/towline/internal/gateway"
)

// outgoing is the room in which a connection's dispatches are made.
type outgoing struct {
	outbound transcode.Outbound
	// end is what follows the content of the large message whose frame is open.
	end []byte
}

func (out *outgoing) endRound() { out.outbound.Release() }

// Send implements gateway.Receiver, as does Feed.
func (k *consumer) Send(d *gateway.Delivery) gateway.Verdict {
	c := k.all.conn
	if c.client.Leaving() || c.output.IsOpen() {
		return gateway.Ended
	}
	out := &c.outgoing.outbound
	if err := out.Open(d.Head, d.Rest); err != nil {
		return k.refuseDelivery(d, err)
	}
	if replyTo := out.ReplyTo(); replyTo.IsTemporary() {
		c.advisories.introduce(kindOf(replyTo), c.storedName(replyTo))
	}
	made := k.labelOf(d)
	dispatch := transcode.Dispatch{Consumer: k.id, Destination: made.destination, RedeliveryCounter: made.redeliveries, ID: made.id}
	if err := k.write(d, &dispatch); err != nil {
		return k.refuseDelivery(d, err)
	}
	k.noteDispatch(d, &made, out.Ordered(), out.Priority())
	if !d.Streamed {
		d.Release(0)
	}
	return gateway.Sent
}

// write adds the open message's frame to the output, or opens it if its content is streamed.
func (k *consumer) write(d *gateway.Delivery, dispatch *transcode.Dispatch) (err error) {
	c := k.all.conn
	out := &c.outgoing
	if !d.Streamed {
		tail := c.output.Tail(int(d.Length) + 4*usualFrameSize)
		*tail, err = out.outbound.Append(*tail, dispatch)
		return err
	}
	start, end, err := out.outbound.AppendStart(nil, dispatch, d.Conversion())
	if err != nil {
		return err
	}
	tail := c.output.Begin(len(start))
	*tail = append(*tail, start...)
	out.end = end
	k.streaming = true
	return nil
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

func (k *consumer) Feed(data []byte, last bool, piece gateway.Releaser) bool {
	c := k.all.conn
	c.output.AddPiece(data, piece)
	if last {
		c.output.Copy(c.outgoing.end)
		c.outgoing.end = nil
		c.output.End()
		k.endFrame()
	}
	return true
}
