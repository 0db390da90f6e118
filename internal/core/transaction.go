package core

import (
	"math"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// Begin opens a transaction. A rollback concerns the consumers of its Session.
type Begin struct {
	ID      ID
	Session uint64
}

func (r Begin) run(c *client) Answer {
	c.transactions[r.ID] = c.engine.Begin(c.at, r.Session)
	return Answer{}
}

// FailTransaction makes a transaction's commit fail, for the first cause that it is given.
type FailTransaction struct {
	ID    ID
	Cause *broker.Error
}

func (r FailTransaction) run(c *client) Answer {
	if failed := c.transactions[r.ID]; failed != nil {
		failed.Fail(r.Cause)
	}
	return Answer{}
}

// EndTransaction commits or rolls back. A Confirmed or Refused event for the ID says how it ended.
type EndTransaction struct {
	ID     ID
	Commit bool
}

func (r EndTransaction) run(c *client) Answer {
	ended := c.transactions[r.ID]
	delete(c.transactions, r.ID)
	switch {
	case ended == nil:
	case r.Commit:
		c.engine.Commit(ended, r.ID, 0)
	default:
		c.engine.Rollback(ended, r.ID, 0)
	}
	return Answer{}
}

// transaction returns nil for the id 0. A large send can outlast its transaction's rollback, so an
// unknown id gives a transaction that has ended, in which the engine refuses everything.
func (c *client) transaction(id ID) *engine.Transaction {
	if id == 0 {
		return nil
	}
	if open := c.transactions[id]; open != nil {
		return open
	}
	const noSession = math.MaxUint64
	ended := c.engine.Begin(c.at, noSession)
	c.engine.Rollback(ended, nil, 0)
	return ended
}
