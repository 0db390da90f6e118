package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
)

// InDoubt describes a prepared transaction for an operator.
type InDoubt struct {
	Name, User string
	// Since is when it was prepared, in epoch milliseconds.
	Since int64
	// Sends counts a message once, however many queues it enters.
	Sends, Consumed int64
	// Queues has the first maxQueuesShown of the QueueCount that it concerns.
	Queues     []QueueInDoubt
	QueueCount int
	// Topic is set for a half message, and Checks is how often this run has asked its producers.
	Topic  string
	Checks int
}

// QueueInDoubt is what a prepared transaction has for one queue, and from it.
type QueueInDoubt struct {
	Name            string
	Sends, Consumed int64
}

const maxQueuesShown = 20

// AppendInDoubt appends a slice of the prepared transactions, oldest first, from a cursor that starts at 0.
// It returns the next cursor, or 0 at the end.
func (e *Engine) AppendInDoubt(list []InDoubt, cursor uint64) (_ []InDoubt, next uint64) {
	end := e.meter.total + uint64(e.TurnSize)
	for serial, each := range e.inDoubt.all.From(cursor) {
		if e.meter.total >= end {
			return list, serial
		}
		list = append(list, each.describe(e.meter))
	}
	return list, 0
}

// DescribeInDoubt describes one prepared transaction.
func (e *Engine) DescribeInDoubt(name string) (InDoubt, *broker.Error) {
	found, err := e.branches.findPrepared(name)
	if err != nil {
		return InDoubt{}, err
	}
	return found.prepared.describe(e.meter), nil
}

func (p *prepared) describe(work *meter) InDoubt {
	described := InDoubt{Name: p.Name, User: p.Owner, Since: p.Time, Sends: int64(p.Sends), QueueCount: len(p.pins)}
	if p.checking != nil {
		described.Topic, described.Checks = p.Half.Topic, p.checking.count
	}
	shown := p.pins[:min(len(p.pins), maxQueuesShown)]
	for _, each := range shown {
		described.Queues = append(described.Queues, QueueInDoubt{Name: each.Name, Sends: p.transaction.staged[each].messages})
	}
	for _, removal := range p.Removals {
		count := int64(countPositions(removal.Positions))
		described.Consumed += count
		if index := slices.IndexFunc(shown, func(each *backlog) bool { return each.ID == removal.Queue }); index >= 0 {
			described.Queues[index].Consumed += count
		}
	}
	work.spend(statusCost + len(shown) + len(p.withheld)/takenPerUnit)
	return described
}

func (s *branches) findPrepared(name string) (*branch, *broker.Error) {
	found := s.byName[name]
	if found == nil || found.prepared == nil {
		return nil, broker.Refuse(broker.NotFound, "there is no prepared transaction %s", abridged(name))
	}
	return found, nil
}

// Decide commits or rolls back a prepared transaction in the place of its manager, which is told if it
// later decides otherwise. Unless it refuses, it answers the operator with Confirmed.
func (e *Engine) Decide(name string, commit bool, operator *Client) *broker.Error {
	found, err := e.branches.findPrepared(name)
	if err != nil {
		return err
	}
	if found.withholding {
		return broker.Refuse(broker.OutOfOrder, "the transaction %s is still being prepared; try again", name)
	}
	e.Logger.Warn("an operator decided a prepared transaction", "transaction", name, "user", found.owner, "committed", commit)
	e.branches.decide(found, found.prepared.operatorsOutcome(commit), answer{client: operator, kind: Confirmed})
	return nil
}

// operatorsOutcome is no heuristic one for a half message, since no manager would ever come to forget it.
func (p *prepared) operatorsOutcome(commit bool) record.Outcome {
	switch isHalf := p.checking != nil; {
	case isHalf && commit:
		return record.Committed
	case isHalf:
		return record.RolledBack
	case commit:
		return record.HeuristicCommit
	default:
		return record.HeuristicRollback
	}
}

// oldestSince returns when the oldest was prepared, or 0.
func (s *preparedSet) oldestSince() int64 {
	if _, oldest, found := s.all.Seek(0); found {
		return oldest.Time
	}
	return 0
}

// holderOf returns the transaction that has consumed a message, or with the position 0 the oldest that
// sends to the backlog. It is nil if there is none.
func (s *preparedSet) holderOf(in *backlog, position uint64) *prepared {
	isWanted := func(each withheldMessage) bool { return each.position == position && each.source == in }
	for _, each := range s.all.All() {
		s.meter.spend(1)
		if _, concerns := slices.BinarySearchFunc(each.pins, in, oldestFirst); !concerns {
			continue
		}
		s.meter.spend(len(each.withheld) / takenPerUnit)
		if (position == 0 && each.transaction.staged[in].messages > 0) || slices.ContainsFunc(each.withheld, isWanted) {
			return each
		}
	}
	return nil
}
