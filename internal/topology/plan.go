package topology

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

// Plan is what becomes of the messages that have one destination and one trail.
type Plan struct {
	Action Action
	// Via has the targets that each get a copy. A topic's plan may have none.
	Via []*Target
	// Next is the trail that the messages leave with.
	Next Trail
	// Reason says why they wait, or have nowhere to go.
	Reason string
}

// Action is the kind of a Plan.
type Action uint8

// The actions.
const (
	Forward Action = iota
	DeliverHere
	// Wait lasts until the network changes.
	Wait
	GiveUp
	// GiveUpLater is Wait for a short time and then GiveUp. The queue may have been
	// made just before the message was sent, and the news of it be on its way.
	GiveUpLater
)

// Reasons for a queue's message to wait, or to have nowhere to go.
const (
	ReasonUnheard  = "no target has reported the queue, and not every broker downstream has been heard from"
	ReasonAway     = "no target has reported the queue, and one that may have it by now is not connected"
	ReasonUnhosted = "no broker on its way hosts the queue"
)

// PlanTopic sends a topic's messages to every target that admits them and that they have not passed.
func (n *Network) PlanTopic(name string, from *Trail) Plan {
	next := n.Extend(from)
	return Plan{Via: n.candidates(broker.Address{Kind: broker.Topic, Name: name}, from, &next), Next: next}
}

// PlanReply has no Via, since a reply takes its requester's return path.
func (n *Network) PlanReply(from *Trail) Plan {
	next := n.Extend(from)
	if len(next.Path) >= MaxHops {
		return Plan{Action: GiveUp, Next: next, Reason: "it has passed too many brokers"}
	}
	return Plan{Next: next}
}

// PlanQueue sends a queue's messages to one host, by every target that leads
// there. hostedHere says that this broker has the queue and would take them.
func (n *Network) PlanQueue(name string, from *Trail, hostedHere bool) Plan {
	to, next := queueAddress(name), n.Extend(from)
	candidates := n.candidates(to, from, &next)
	ahead := n.Reach(to, from, candidates...)
	// With complete knowledge, no further advert can reveal a host.
	complete := ahead.Complete() && !slices.ContainsFunc(candidates, func(target *Target) bool { return !target.Heard() })

	next.Host = n.chooseHost(next.Host, ahead.Host(name), hostedHere, complete)
	if hostedHere && (next.Host == n.self || next.Host.IsZero()) {
		return Plan{Action: DeliverHere, Next: next}
	}
	hasHost := !next.Host.IsZero()
	toHost := keep(candidates, func(target *Target) bool { return n.Reach(to, from, target).Include(next.Host) })
	sole := len(candidates) == 1 && len(n.usable) == 1

	stop := func(action Action, reason string) Plan { return Plan{Action: action, Next: next, Reason: reason} }
	switch {
	case next.Host == n.self:
		return stop(GiveUp, "its host no longer has the queue")
	case len(toHost) > 0:
		return Plan{Via: toHost, Next: next}
	case sole && hasHost && !complete, sole && !hasHost && n.TakesUnhosted(candidates[0]):
		return Plan{Via: candidates, Next: next}
	case !complete, len(n.usable) == 0 && len(n.configured) > 0:
		return stop(Wait, ReasonUnheard)
	case hasHost:
		return stop(GiveUp, "no path leads on to its host, "+cmp.Or(n.nodes[next.Host].Name, next.Host.String()))
	case len(candidates) == 0:
		return stop(GiveUp, ReasonUnhosted)
	case slices.ContainsFunc(candidates, func(target *Target) bool { return !target.Connected }):
		return stop(Wait, ReasonAway)
	default:
		return stop(GiveUpLater, ReasonUnhosted)
	}
}

// chooseHost keeps the host that an earlier broker chose, while that is still
// one. Otherwise it chooses nearest, which may be nil, unless the queue is here.
func (n *Network) chooseHost(chosen BrokerID, nearest *Node, hostedHere, complete bool) BrokerID {
	gaveWay := chosen == n.self && !hostedHere && nearest != nil
	// The host was wiped, or taken out of the network.
	vanished := chosen != n.self && n.nodes[chosen] == nil && complete
	if gaveWay || vanished {
		chosen = BrokerID{}
	}
	if chosen.IsZero() && !hostedHere && nearest != nil {
		return nearest.ID
	}
	return chosen
}

// candidates returns the targets that a message may go to next.
func (n *Network) candidates(to broker.Address, from, next *Trail) []*Target {
	if len(next.Path) >= MaxHops {
		return nil
	}
	return keep(n.usable, func(target *Target) bool { return !from.Passed(target.ID()) && target.Patterns.Admit(to) })
}

func keep(targets []*Target, wanted func(*Target) bool) (kept []*Target) {
	for _, each := range targets {
		if wanted(each) {
			kept = append(kept, each)
		}
	}
	return kept
}
