package gateway

import (
	"bytes"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/pool"
	"github.com/towline-mq/towline/internal/queue"
)

// Outcome is how a peer ends a delivery.
type Outcome = queue.Outcome

// The outcomes.
const (
	// Accept removes the message.
	Accept = queue.Accept
	// Release returns it, and Fail also counts a failed attempt.
	Release = queue.Release
	Fail    = queue.Fail
	// Unseen returns it as if it had never been delivered.
	Unseen = queue.Unseen
	// Reject gives it up as a dead letter.
	Reject = queue.Reject
	// Expire says that it has expired by the peer's clock. It expires as the policy says if the broker's
	// clock agrees to within a second, and is else left to other consumers, uncounted.
	Expire = queue.Expire
)

// Settlement is what a peer says of a delivery.
type Settlement struct {
	Outcome Outcome
	// Bar keeps the message from this consumer in future.
	Bar bool
	// With a Transaction, the outcome takes effect at its commit. Kept says that the peer still has the
	// delivery after a rollback; otherwise that counts as a failure.
	Transaction *Transaction
	Kept        bool
	// Annotations is an encoded map that a returned message gains.
	Annotations []byte
	// Condition and Description say why a message is rejected.
	Condition, Description string
}

// Settle ends a delivery. One that the consumer does not have is ignored.
func (k *Consumer) Settle(position uint64, settlement *Settlement) {
	var remarks *queue.Remarks
	if settlement.Outcome != Accept {
		rejection := queue.Rejection{Condition: settlement.Condition, Description: settlement.Description}
		remarks = queue.NewRemarks(bytes.Clone(settlement.Annotations), rejection)
	}
	k.client.commands.batch().Settle(k.id, position, core.Settlement{
		Outcome: settlement.Outcome, Bar: settlement.Bar, Kept: settlement.Kept, Transaction: settlement.Transaction.coreID(), Remarks: remarks,
	})
}

// Replayed counts one failed attempt of a delivery that the peer keeps and will try again. It follows the
// rollback, if there is one, and is progress for the hold limit. The consumer's end does not count that
// failure again, and max_deliveries and retry_delay act only then.
func (k *Consumer) Replayed(position uint64) { k.settleAs(queue.Replay, position) }

// Written says that the end of a delivery that gets no outcome goes into this round's Output.
func (k *Consumer) Written(position uint64) {
	switch {
	case !k.presettled():
	case k.automatic:
		k.client.outbox.writing = writtenPool.Append(k.client.outbox.writing, written{k, position})
	default:
		k.settleAs(Accept, position)
	}
}

func (k *Consumer) settleAs(outcome Outcome, position uint64) {
	k.client.commands.batch().Settle(k.id, position, core.Settlement{Outcome: outcome})
}

// written is an automatic delivery whose end is being written.
type written struct {
	consumer *Consumer
	position uint64
}

var writtenPool pool.Slices[written]

// settleWritten follows a write. The peer may have a part of one that failed.
func (o *outbox) settleWritten(failed bool) {
	outcome := Accept
	if failed {
		outcome = queue.Interrupted
	}
	for _, each := range o.writing {
		each.consumer.settleAs(outcome, each.position)
	}
	o.writing = writtenPool.Recycle(o.writing)
}

// acknowledgeWriting is for a consumer that closes during a write. Its peer will still get those messages.
func (o *outbox) acknowledgeWriting(closing *Consumer) {
	for _, each := range o.writing {
		if each.consumer == closing {
			closing.settleAs(Accept, each.position)
		}
	}
}

// Barrier has the receiver's Stored called with a token, once the settlements so far are stored. Unlike
// WhenStored it allocates nothing.
func (k *Consumer) Barrier(token uint64) { k.client.commands.batch().Barrier(k.id, token) }
