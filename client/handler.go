package client

import (
	"cmp"
	"errors"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// handler takes the protocol's events, under the connection's mutex.
type handler struct {
	amqp.NopHandler
	carrier *carrier
}

func (h handler) OnOpen(open *amqp.Open) {
	// A broker that refuses opens first, and gives its reason in the close that follows.
	if _, refused := open.Properties[amqp.PropertyEstablishmentFailed]; !refused {
		h.carrier.opened = true
		h.carrier.connection.learn(open, h.carrier.target)
		h.carrier.connection.changed.notify()
	}
}

func (h handler) OnAttach(wire *amqp.Link, attach *amqp.Attach) {
	switch link, ours := wire.Context.(*link); {
	case !ours:
		wire.Refuse(amqp.Errorf(amqp.ConditionNotAllowed, "this client takes no links"))
	case !attach.Refused():
		if link.answer = cmp.Or(link.answer, attach); link.suspended {
			link.suspended = false
			link.role.onFlow()
		}
		link.changed.notify()
	}
}

func (h handler) OnFlow(wire *amqp.Link) {
	if link, ours := wire.Context.(*link); ours {
		link.role.onFlow()
		link.changed.notify()
	}
}

func (h handler) OnTransfer(wire *amqp.Link, piece *amqp.Incoming) {
	if link, ours := wire.Context.(*link); ours {
		link.role.onTransfer(piece)
		link.changed.notify()
	}
}

func (h handler) OnDisposition(wire *amqp.Link, update *amqp.Update) {
	if link, ours := wire.Context.(*link); ours {
		link.role.onDisposition(update)
		link.changed.notify()
	}
}

func (h handler) OnDetach(wire *amqp.Link, ending amqp.Ending) {
	link, ours := wire.Context.(*link)
	if !ours {
		return
	}
	if ending.Cause == amqp.PeerDetached {
		wire.Detach(ending.Closed, nil)
	}
	wire.Session().End(nil)
	switch failure := failureOf(ending, link.closing, "link"); {
	case !link.connection.survives(ending):
		link.end(failure)
	case link.resumable:
		link.suspend()
	default:
		link.end(ErrFailedOver)
	}
}

func (h handler) OnEnd(session *amqp.Session, _ amqp.Ending) { session.End(nil) }

func (h handler) OnClose(ending amqp.Ending) {
	k, c := h.carrier, h.carrier.connection
	k.protocol.Close(nil)
	k.ended, k.failure = true, failureOf(ending, c.closeSent, "connection")
	_ = k.socket.SetWriteDeadline(time.Now().Add(lingering))
	switch c.changed.notify(); {
	case !c.established || c.away:
	case c.survives(ending):
		c.away = true
		c.running.Go(func() { c.failOver(k.target, k.failure) })
	default:
		c.ended, c.failure = true, k.failure
	}
}

// failureOf says why something ended, or returns nil for the answer to its Close.
func failureOf(ending amqp.Ending, closing bool, what string) error {
	switch {
	case ending.Cause == amqp.Lost:
		// Only the text is kept: a wrapped io.EOF would pass for the end of a body or a queue.
		return errors.New(ending.Error.Description)
	case ending.Error == nil && closing:
		return nil
	case ending.Cause == amqp.PeerClosed:
		what = "connection"
	}
	condition := amqp.ConditionDetachForced
	if what == "connection" {
		condition = amqp.ConditionConnectionForced
	}
	return refusal(cmp.Or(ending.Error, amqp.Errorf(condition, "the broker closed the %s", what)))
}
