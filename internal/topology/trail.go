package topology

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

// MaxHops is the most brokers that a message passes.
const MaxHops = 32

// maxWaiters bounds Trail.Waiters.
const maxWaiters = 1024

// Trail is the way that a forwarded message has come. Many messages share one,
// so it is never changed. A message that has not left its origin has a nil trail.
type Trail struct {
	// Host is the broker that delivers a queue's message. It is zero until one is chosen.
	Host BrokerID
	// Path is the brokers that have forwarded the message, its origin first, and Names has their names.
	Path  []BrokerID
	Names []string
	// The origin's earlier messages, up to the number After, took another path,
	// which leads to the Waiters. Each of those holds this message back for them.
	After   uint64
	Waiters []BrokerID

	// Encoded saves encoding the trail again for each message. record.Seal sets it.
	Encoded []byte
}

// Origin returns the broker that a client sent the message to.
func (t *Trail) Origin() BrokerID { return t.Path[0] }

// Passed reports whether a broker has forwarded the message.
func (t *Trail) Passed(id BrokerID) bool { return t != nil && slices.Contains(t.Path, id) }

// Extend returns the trail with which a message leaves this broker.
func (n *Network) Extend(from *Trail) (next Trail) {
	if from != nil {
		next = *from
		next.Encoded = nil
	}
	if !from.Passed(n.self) {
		next.Path = append(slices.Clip(next.Path), n.self)
		next.Names = append(slices.Clip(next.Names), n.name)
	}
	if slices.Contains(next.Waiters, n.self) {
		next.Waiters = slices.DeleteFunc(slices.Clone(next.Waiters), func(id BrokerID) bool { return id == n.self })
	}
	return next
}

// Behind returns the trail of the first message to a target that the messages
// before it did not take. Those, up to the number last, went to the targets named
// in earlier, and it must not overtake them where the paths join.
func (n *Network) Behind(to broker.Address, trail *Trail, last uint64, earlier []string) Trail {
	behind := *trail
	behind.Encoded = nil
	behind.After = last
	behind.Waiters = slices.Clip(trail.Waiters)
	via := keep(n.usable, func(target *Target) bool { return slices.Contains(earlier, target.Name) })
	for _, each := range n.Reach(to, trail, via...) {
		if !slices.Contains(behind.Waiters, each.ID) && len(behind.Waiters) < maxWaiters {
			behind.Waiters = append(behind.Waiters, each.ID)
		}
	}
	return behind
}
