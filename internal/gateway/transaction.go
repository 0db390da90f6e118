package gateway

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// Transaction is a client's local transaction, or its handle on a branch. A nil one stands for none.
type Transaction struct {
	client *Client
	id     core.ID
	// receiving counts its unfinished messages, for which a commit waits.
	receiving int

	// How it is to end, once the front end has said.
	then      func(failure *broker.Error)
	commits   bool
	submitted bool
	// ended is set in the handle on a branch, whose steps wait for its unfinished messages.
	ended func(BranchEnd)
	steps []func()
	// receiver is set by NoteAcks.
	receiver string
	receipt  *Receipt
}

// Begin opens a transaction. Its rollback concerns the consumers that have the same session.
func (c *Client) Begin(session uint64) (*Transaction, *broker.Error) {
	begun, refusal := c.addTransaction(transactionSize)
	if refusal == nil {
		c.commands.tell(core.Begin{ID: begun.id, Session: session})
	}
	return begun, refusal
}

func (c *Client) addTransaction(size int) (*Transaction, *broker.Error) {
	if c.links.openTransactions >= maxTransactions {
		return nil, broker.Refuse(broker.LimitExceeded, "the connection has its limit of %d open transactions", maxTransactions)
	}
	// Each link may have its two, so that a full broker stops no consumer that uses transactions.
	if len(c.links.transactions) >= 2*(len(c.links.consumers)+len(c.links.producers)) && !c.HasRoom(size) {
		return nil, errNoRoomForLinks
	}
	c.reserve(size)
	begun := &Transaction{client: c, id: c.links.newID()}
	c.links.transactions[begun.id] = begun
	c.links.openTransactions++
	return begun, nil
}

// Receipt is that of its first send, once it has committed, if the producer wants Receipts. It may be nil.
func (t *Transaction) Receipt() *Receipt { return t.receipt }

func (t *Transaction) coreID() core.ID {
	if t == nil {
		return 0
	}
	return t.id
}

// Fail makes the commit fail, for the first cause given.
func (t *Transaction) Fail(cause *broker.Error) {
	t.client.commands.tell(core.FailTransaction{ID: t.id, Cause: cause})
}

// FailTransactions fails all of the client's transactions that have not been asked to end.
func (c *Client) FailTransactions(cause *broker.Error) {
	for _, each := range c.links.transactions {
		if each.then == nil {
			each.Fail(cause)
		}
	}
}

// End commits or rolls back, once only. It calls then when that is stored, with the reason if a commit
// has failed and was rolled back.
func (t *Transaction) End(commit bool, then func(failure *broker.Error)) {
	t.client.links.openTransactions--
	t.commits = commit
	t.then = then
	t.proceed()
}

// proceed passes the end to the core, behind all of the transaction's sends. A rollback does not wait for
// a message to end; the core refuses that later.
func (t *Transaction) proceed() {
	c := t.client
	t.takeSteps()
	if t.then == nil || t.submitted || (t.receiving > 0 && t.commits) || c.life.leaving {
		return
	}
	t.submitted = true
	c.intake.afterUploads(func() { c.commands.tell(core.EndTransaction{ID: t.id, Commit: t.commits}) })
}

func (t *Transaction) finish(failure *broker.Error) {
	delete(t.client.links.transactions, t.id)
	t.client.Unreserve(transactionSize)
	t.then(failure)
}
