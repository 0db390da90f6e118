package amqpfront

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

// decision is an outcome that the peer gave without settling. The broker settles the delivery once the
// outcome is stored, or committed. Until then, nothing more that the peer says of it reaches the gateway.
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

func outcomeOf(state *amqp.State) gateway.Outcome {
	switch {
	case state.Outcome == amqp.Accepted:
		return gateway.Accept
	case state.Outcome == amqp.Rejected:
		return gateway.Reject
	case state.Outcome == amqp.Modified && state.DeliveryFailed:
		return gateway.Fail
	default:
		return gateway.Release
	}
}

// Disposition implements Outbound.
func (k *consumer) Disposition(update *amqp.Update) {
	if earlier, found := k.decisions[update.ID]; found {
		k.refuseSecondOutcome(&earlier, &update.State)
		earlier.settled = update.Settled
		k.decisions[update.ID] = earlier
		return
	}
	state := &update.State
	if !isOutcome(state) {
		if !update.Settled {
			return
		}
		state = &k.defaultOutcome
	}
	if k.Consumer.Final() {
		k.Settle(update.ID, amqp.State{Outcome: state.Outcome})
		return
	}
	settlement := gateway.Settlement{Outcome: outcomeOf(state), Bar: state.UndeliverableHere, Kept: !update.Settled, Annotations: state.Annotations}
	if state.Error != nil {
		settlement.Condition = string(state.Error.Condition)
		settlement.Description = state.Error.Description
	}
	var within *transaction
	if update.State.Transactional() {
		within = k.conn.transactions.find(update.State.TxnID)
		if within == nil {
			k.settleOutsideTransaction(update)
			return
		}
		settlement.Transaction = within.Transaction
	}
	k.Consumer.Settle(update.Token, &settlement)
	if !update.Settled {
		k.decide(update, state, within)
	}
}

func (k *consumer) decide(update *amqp.Update, state *amqp.State, within *transaction) {
	if k.decisions == nil {
		k.decisions = map[amqp.DeliveryID]decision{}
	}
	k.decisions[update.ID] = decision{
		position: update.Token, within: within, outcome: state.Outcome, failed: state.DeliveryFailed, undeliverable: state.UndeliverableHere,
	}
	if within != nil {
		within.kept = append(within.kept, keptDelivery{k, update.ID})
	} else {
		k.Consumer.Barrier(uint64(update.ID))
	}
}

// refuseSecondOutcome fails a transaction that is given a delivery whose outcome is already decided otherwise.
func (k *consumer) refuseSecondOutcome(earlier *decision, state *amqp.State) {
	if !state.Transactional() || !isOutcome(state) {
		return
	}
	within := k.conn.transactions.find(state.TxnID)
	if within != nil && (within != earlier.within || state.Outcome != earlier.outcome) {
		within.Fail(broker.Refuse(broker.OutOfOrder, "it settled a message that already had the outcome %v", earlier.outcome))
	}
}

// settleOutsideTransaction handles an outcome in a transaction that is not open. A client that settles a
// delivery after a rollback may leave the old state on it, which is no fault.
func (k *consumer) settleOutsideTransaction(update *amqp.Update) {
	if id := update.State.TxnID; update.Settled && k.conn.transactions.had(id) {
		k.fail(update.Token)
	} else {
		k.Consumer.Interrupt(errUnknownTransaction(id))
	}
}

func (k *consumer) fail(position uint64) {
	k.Consumer.Settle(position, &gateway.Settlement{Outcome: gateway.Fail})
}

// Stored implements gateway.Receiver.
func (k *consumer) Stored(token uint64) { k.settleDecided(amqp.DeliveryID(token)) }

func (k *consumer) settleDecided(id amqp.DeliveryID) {
	decided := k.decisions[id]
	delete(k.decisions, id)
	k.Settle(id, amqp.State{Outcome: decided.outcome, DeliveryFailed: decided.failed, UndeliverableHere: decided.undeliverable})
}

// undecide leaves a delivery with the peer after a rollback, unless the peer has let go of it.
func (k *consumer) undecide(id amqp.DeliveryID) {
	if decided := k.decisions[id]; decided.settled {
		k.fail(decided.position)
	}
	delete(k.decisions, id)
}
