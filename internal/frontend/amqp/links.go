package amqpfront

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
)

// Endpoint is the Context of a link that was not refused at once.
type Endpoint interface {
	// Detached undoes the link in the gateway, and answers the peer's detach if it made one.
	Detached(ending amqp.Ending)
}

// Inbound is the Endpoint of a link on which the peer sends.
type Inbound interface {
	Endpoint
	Transfer(in *amqp.Incoming)
}

// Outbound is the Endpoint of a link on which the peer receives.
type Outbound interface {
	Endpoint
	Flow()
	Disposition(update *amqp.Update)
	// Unsent reports a delivery that the link ends without having started.
	Unsent(position uint64)
}

// Initiator is the Endpoint of a link that this side attached.
type Initiator interface {
	Endpoint
	Answered(answer *amqp.Attach)
}

// links is a connection's account of those that its peer attached.
type links struct {
	// attached has what is reserved for each.
	attached map[*amqp.Link]int
	// refused has those that were refused at once, until the peer answers.
	refused map[*amqp.Link]struct{}
	// named has the producers and consumers, which a later link with the same name takes over.
	named  map[linkName]Endpoint
	faulty []Endpoint
}

type linkName struct {
	name string
	role amqp.Role
}

func (l *links) add(link *amqp.Link, reserved int) {
	if l.attached == nil {
		l.attached = map[*amqp.Link]int{}
	}
	l.attached[link] = reserved
}

// holderOf returns the link that has this one's name, or nil.
func (l *links) holderOf(link *amqp.Link) Endpoint {
	return l.named[linkName{link.Name(), link.Role()}]
}

func (l *links) claimName(link *amqp.Link, claimant Endpoint) {
	if l.named == nil {
		l.named = map[linkName]Endpoint{}
	}
	l.named[linkName{link.Name(), link.Role()}] = claimant
}

func (l *links) releaseName(link *amqp.Link, holder Endpoint) {
	if name := (linkName{link.Name(), link.Role()}); l.named[name] == holder {
		delete(l.named, name)
	}
}

// Answer accepts an attach, unless there is a refusal, and reports whether the link is up.
func Answer(link *amqp.Link, answer amqp.Attach, refusal *broker.Error) bool {
	if refusal != nil {
		link.Refuse(WireError(refusal))
		return false
	}
	err := link.Accept(answer)
	if err != nil && answer.Source != nil && len(answer.Source.Filter) > 0 {
		// A peer can send a selector that is longer than the frames that it takes.
		answer.Source.Filter = nil
		err = link.Accept(answer)
	}
	if err != nil {
		link.Refuse(amqp.Errorf(amqp.ConditionFrameSizeTooSmall, "cannot answer the attach: %v", err))
	}
	return err == nil
}
