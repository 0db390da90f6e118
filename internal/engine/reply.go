package engine

import (
	"time"

	"github.com/towline-mq/towline/internal/broker"
)

// A reply is a message for another broker's temporary destination. It is stored
// and forwarded as a queue's message is, through a relay and a lane, once and in
// order. It differs in three ways: its lane is shared by that broker's temporary
// destinations, so the message itself names the one that it is for; it takes one
// path; and that path may lead back along a connection that another broker made.

// replyLifetime bounds the wait of a reply that has no expiry, if its broker does not come back.
const replyLifetime = 24 * time.Hour

// isReplyCarrier reports whether a destination is a relay or a lane for replies.
func (d *definition) isReplyCarrier() bool { return d.carries == broker.Queue && IsReplyLane(d.topic) }

// replyRelay returns the relay that leads to a temporary destination, or nil if
// that would be this broker's own or no known broker's.
func (e *Engine) replyRelay(name string) (*destination, *broker.Error) {
	lane := replyLaneOf(name)
	if lane == "" || !e.knows(ownerOf(lane)) {
		return nil, nil
	}
	return e.carrierRelay(lane)
}

// carrierRelay returns the relay of a lane for replies. Only memory limits those,
// since no client chooses to make one and each broker has few.
func (e *Engine) carrierRelay(lane string) (*destination, *broker.Error) {
	if err := e.memoryRoom(); err != nil && e.queues[relayName(broker.Queue, lane)] == nil {
		return nil, err
	}
	return e.relayFor(broker.Queue, lane), nil
}

// addressReply prepares a client's send for a reply's relay.
func (e *Engine) addressReply(send *Send) *broker.Error {
	if err := e.view.Reset(send.Wire); err != nil {
		return broker.Refuse(broker.Malformed, "%v", err)
	}
	addressed := e.view.AppendAddressed(nil, send.address)
	send.Size += int64(len(addressed) - len(send.Wire))
	send.Wire = addressed
	if latest := max(e.now, send.Due) + replyLifetime.Milliseconds(); send.Expires == 0 && latest > e.now {
		send.Expires = latest
	}
	return nil
}

// replyTarget returns where a reply from another broker goes: its temporary
// destination, a relay if that is further on, or nil if it is gone.
func (e *Engine) replyTarget(lane string, send *Send) (*destination, *broker.Error) {
	var name string
	if e.view.Reset(send.Wire) == nil {
		name = string(e.view.ReplyAddress())
	}
	switch owner := ownerOf(lane); {
	case replyLaneOf(name) != lane:
		return nil, broker.Refuse(broker.Malformed, "the reply does not name a temporary destination of its lane")
	case owner == tagOf(e.self):
		if e.view.Expiry(e.now) == 0 {
			send.Expires = 0 // it had only the lifetime of a reply on its way
		}
		return e.existing(broker.Address{Name: name}), nil
	case e.knows(owner):
		return e.carrierRelay(lane)
	default:
		return nil, broker.Refuse(broker.LimitExceeded, "no path is known to the requester's broker")
	}
}

// planReply is planFor for a reply's relay.
func (e *Engine) planReply(lane string, next *trail) *plan {
	if len(next.path) >= MaxHops {
		return &plan{action: giveUp, reason: "it has passed too many brokers"}
	}
	return &plan{routes: []*route{e.replyRoute(ownerOf(lane))}}
}
