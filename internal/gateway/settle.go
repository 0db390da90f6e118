package gateway

import (
	"bytes"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// decision is an outcome that the peer gave without settling. The broker settles the delivery once the
// outcome is stored, or committed. Until then, nothing more that the peer says of it reaches the engine.
type decision struct {
	position              uint64
	within                *transaction // or nil
	outcome               amqp.Outcome
	failed, undeliverable bool
	settled               bool // by the peer, meanwhile
}

func isOutcome(state *amqp.State) bool {
	return state.Outcome.Terminal() && state.Outcome != amqp.Declared
}

func outcomeOf(state *amqp.State) queue.Outcome {
	switch {
	case state.Outcome == amqp.Accepted:
		return queue.Accept
	case state.Outcome == amqp.Rejected:
		return queue.Reject
	case state.Outcome == amqp.Modified && state.DeliveryFailed:
		return queue.Fail
	default:
		return queue.Release
	}
}

// remarksOf returns what the peer said beside an outcome, or nil. It does not point into the input.
func remarksOf(state *amqp.State) *queue.Remarks {
	var rejection queue.Rejection
	if state.Error != nil {
		rejection = queue.Rejection{Condition: string(state.Error.Condition), Description: state.Error.Description}
	}
	return queue.NewRemarks(bytes.Clone(state.Annotations), rejection)
}

func (k *consumer) disposition(update *amqp.Update) {
	if earlier, found := k.decisions[update.ID]; found {
		k.refuseSecondOutcome(&earlier, &update.State)
		earlier.settled = update.Settled
		k.decisions[update.ID] = earlier
		return
	}
	c, state := k.connection, &update.State
	if !isOutcome(state) {
		if !update.Settled {
			return
		}
		state = &k.defaultOutcome
	}
	if k.final {
		k.link.Settle(update.ID, amqp.State{Outcome: state.Outcome})
		return
	}
	settle := command{
		kind: settleCommand, consumer: k, number: update.Token,
		outcome: outcomeOf(state), bar: state.UndeliverableHere, kept: !update.Settled, remarks: remarksOf(state),
	}
	if update.State.Transactional() {
		if settle.transaction = c.transactionFor(update.State.TxnID); settle.transaction == nil {
			k.settleOutsideTransaction(update)
			return
		}
	}
	c.enqueue(settle)
	if update.Settled {
		return
	}
	if k.decisions == nil {
		k.decisions = map[amqp.DeliveryID]decision{}
	}
	k.decisions[update.ID] = decision{
		position: update.Token, within: settle.transaction, outcome: state.Outcome, failed: state.DeliveryFailed, undeliverable: state.UndeliverableHere,
	}
	if within := settle.transaction; within != nil {
		within.kept = append(within.kept, keptDelivery{k, update.ID})
	} else {
		c.enqueue(command{kind: barrierCommand, consumer: k, number: uint64(update.ID)})
	}
}

// refuseSecondOutcome fails a transaction that is given a delivery whose outcome is already decided otherwise.
func (k *consumer) refuseSecondOutcome(earlier *decision, state *amqp.State) {
	if !state.Transactional() || !isOutcome(state) {
		return
	}
	within := k.connection.transactionFor(state.TxnID)
	if within != nil && (within != earlier.within || state.Outcome != earlier.outcome) {
		k.connection.failTransaction(within, refuse(broker.OutOfOrder, "it settled a message that already had the outcome %v", earlier.outcome))
	}
}

// settleOutsideTransaction handles an outcome in a transaction that is not open. A client that settles a
// delivery after a rollback may leave the old state on it, which is no fault.
func (k *consumer) settleOutsideTransaction(update *amqp.Update) {
	if id := update.State.TxnID; update.Settled && k.connection.hadTransaction(id) {
		k.fail(update.Token)
	} else {
		k.interrupt(errUnknownTransaction(id))
	}
}

func (k *consumer) fail(position uint64) {
	k.connection.enqueue(command{kind: settleCommand, consumer: k, number: position, outcome: queue.Fail})
}

func (k *consumer) settleDecided(id amqp.DeliveryID) {
	decided := k.decisions[id]
	delete(k.decisions, id)
	k.link.Settle(id, amqp.State{Outcome: decided.outcome, DeliveryFailed: decided.failed, UndeliverableHere: decided.undeliverable})
}

// undecide leaves a delivery with the peer after a rollback, unless the peer has let go of it.
func (k *consumer) undecide(id amqp.DeliveryID) {
	if decided := k.decisions[id]; decided.settled {
		k.fail(decided.position)
	}
	delete(k.decisions, id)
}
