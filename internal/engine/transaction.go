package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// Transaction is a client's local transaction, or the work of a branch. Its sends are logged as
// they come, and its commit is one record that gives them their places and
// removes what it consumed.
type Transaction struct {
	id      uint64
	client  *Client
	session uint64
	// branch is set while it is the work of one that is open. Its client is then the first member.
	branch *branch
	// prepared is set once it has been in doubt.
	prepared *prepared
	// repeated says that it stands for work which is done already, so its sends are dropped.
	repeated bool
	// failure is why it can only be rolled back.
	failure *broker.Error
	ended   bool

	sends uint64
	// durable says that any of the sends is.
	durable bool
	staged  tally
	// entries counts the places that its sends will have.
	entries int
	claims  claims
	// attributed is about the memory of its sends, as its client's account shows it.
	attributed int64

	taken []takenMessage
	// sources has the backlogs of those, some perhaps more than once.
	sources []*backlog
	// freed is what it has accepted from the backlogs that have a limit.
	freed tally
	// remarkMemory is its part of the budget's remarks.
	remarkMemory int64

	// blocked has its sends that wait for room. While a commit waits for
	// them, committing is set, and confirmation is the answer that it owes.
	blocked      blockedList
	waits        transactionWaits
	committing   bool
	confirmation answer
	// receipt is for its first send that wants one, or nil.
	receipt *expectedReceipt
}

// tally counts messages by backlog.
type tally map[*backlog]amount

func (t *tally) add(of *backlog, size int64) {
	if *t == nil {
		*t = tally{}
	}
	(*t)[of] = (*t)[of].plus(amount{1, size})
}

// backlogs returns them oldest first.
func (t tally) backlogs() []*backlog {
	all := make([]*backlog, 0, len(t))
	for each := range t {
		all = append(all, each)
	}
	slices.SortFunc(all, oldestFirst)
	return all
}

// takenMessage is a settlement that waits for the commit.
type takenMessage struct {
	consumer *Consumer
	position uint64
	outcome  queue.Outcome
	bar      bool
	kept     bool
	remarks  *queue.Remarks
}

// isRemoved reports whether the commit removes the message.
func (t *takenMessage) isRemoved() bool {
	return t.outcome == queue.Accept && !t.consumer.source.deleted
}

// forget is for a message whose backlog was deleted. If its consumer had closed by then, no recall ends the delivery.
func (t *takenMessage) forget() { t.consumer.source.queue.Forget(t.consumer.at) }

// work returns the units that applying the commit takes.
func (t *Transaction) work() int { return t.entries + len(t.taken) }

// ID is never used again, by this run or a later one.
func (t *Transaction) ID() uint64 { return t.id }

// Fail makes the transaction's commit fail, for the first cause given that is not nil.
func (t *Transaction) Fail(cause *broker.Error) {
	if t.failure != nil || cause == nil {
		return
	}
	t.failure = cause
	if t.blocked.Len() > 0 {
		t.waits.owner.dismissLater(&t.blocked, t.client)
	}
}

func (t *Transaction) errFailed() *broker.Error {
	return broker.Refuse(t.failure.Code, "the transaction has failed: %s", t.failure)
}

func (t *Transaction) errRolledBack() *broker.Error {
	return broker.Refuse(broker.RolledBack, "the transaction was rolled back: %s", t.failure)
}

// awaitsBlocked reports whether the transaction's end must wait for sends, the last of which then takes it up again.
func (t *Transaction) awaitsBlocked() bool {
	t.committing = t.blocked.Len() > 0 && t.failure == nil
	return t.committing
}

// failIfDeleted takes the backlogs that its sends enter.
func (t *Transaction) failIfDeleted(entered []*backlog) {
	for _, each := range entered {
		// A subscriber or a requester may leave at any time, and that is no fault of the sender's.
		if each.deleted && each.Kind != broker.Subscription && each.Kind != broker.Log && each.owner == nil {
			t.Fail(broker.Refuse(broker.Deleted, "the %s was deleted", each))
		}
	}
}

// unattribute takes its sends off its client's account.
func (t *Transaction) unattribute() {
	t.client.Account.Attribute(budget.Staged, -t.attributed)
	t.attributed = 0
}

func (t *Transaction) checkSend(limit int) *broker.Error {
	switch {
	case t.failure != nil:
		return t.errFailed()
	case t.ended:
		return broker.Refuse(broker.NotAllowed, "the transaction has ended")
	case t.sends >= uint64(limit):
		return broker.Refuse(broker.LimitExceeded, "the transaction has its limit of %d messages (limits.max_transaction_messages)", limit)
	}
	return nil
}

// stagedSendBytes is about what a send takes besides its places: its body's entry in the store.
const stagedSendBytes = 20

// noteSend counts a send that is being staged, and returns its index.
func (t *Transaction) noteSend(to *destination, backlogs []*backlog, published *record.Publication, memory *memoryBudget) (index uint64) {
	index = t.sends
	t.sends++
	t.durable = t.durable || published.Message.Durable
	if published.Claim.Owner != 0 {
		t.claims.add(to, published.Claim.Key, index, memory)
	}
	size := stagedSendBytes + int64(len(backlogs))*queue.MessageMemory(&published.Message)
	t.attributed += size
	t.client.Account.Attribute(budget.Staged, size)
	for _, each := range backlogs {
		t.noteEntry(each, published.Message.Size)
	}
	return index
}

// noteEntry counts one of the places that a staged send will have.
func (t *Transaction) noteEntry(in *backlog, size int64) {
	t.entries++
	in.staging.add(1, size)
	t.staged.add(in, size)
	t.tookRoomIn(in)
}
