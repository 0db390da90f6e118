package engine

import (
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
)

// A reply is a message for another broker's temporary destination. It is stored
// and forwarded as a queue's message is, through a transit queue and a lane, once and
// in order. It differs in three ways: its lane is shared by that broker's temporary
// destinations, so the message itself names the one that it is for; it takes one
// path; and that path may lead back along a connection that another broker made.

// replyLifetime bounds the wait of a reply that has no expiry, if its broker does not come back.
const replyLifetime = 24 * time.Hour

// addressReply writes the temporary destination's name into a client's reply, and bounds its life.
func addressReply(send *submission, view *message.View, now int64) *broker.Error {
	if err := view.Reset(send.Wire); err != nil {
		return broker.Refuse(broker.Malformed, "%v", err)
	}
	addressed := view.AppendAddressed(nil, send.address)
	send.Size += int64(len(addressed) - len(send.Wire))
	send.Wire = addressed
	if latest := max(now, send.Due) + replyLifetime.Milliseconds(); send.Expires == 0 && latest > now {
		send.Expires = latest
	}
	return nil
}

// replyDestination returns where a reply from another broker goes: its temporary
// destination, a transit queue if that is further on, or nil if it is gone.
func (r *routeReceiver) replyDestination(send *submission) (*destination, *broker.Error) {
	lane := send.producer.address.Name
	var name string
	if r.view.Reset(send.Wire) == nil {
		name = string(r.view.ReplyAddress())
	}
	if replyLaneOf(name) != lane {
		return nil, broker.Refuse(broker.Malformed, "the reply does not name a temporary destination of its lane")
	}
	owner := ownerOf(lane)
	switch {
	case owner == tagOf(r.routes.self):
		if r.view.Expiry(r.clock.now) == 0 {
			send.Expires = 0 // it had only the lifetime of a reply on its way
		}
		return r.requesterAt(name), nil
	case r.returns.knows(owner):
		return r.resolver.queueTransit(lane)
	default:
		return nil, broker.Refuse(broker.LimitExceeded, "no path is known to the requester's broker")
	}
}

// requesterAt returns a temporary destination, or nil if it is gone. One whose client has left may still await its deletion.
func (r *routeReceiver) requesterAt(name string) *destination {
	found := r.catalog.existing(broker.Address{Name: name})
	if found != nil && found.owner != nil && found.owner.gone {
		return nil
	}
	return found
}
