package amqpfront

import (
	"encoding/binary"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

// transaction is known by its id on the connection that declared it, until its discharge.
type transaction struct {
	*gateway.Transaction
	id    transactionID
	owner *coordinator
	// kept has the deliveries that it gave outcomes and the peer has not settled.
	kept []keptDelivery
}

type keptDelivery struct {
	consumer *consumer
	id       amqp.DeliveryID
}

// transactionID is the client's id and then a number, eight bytes each. The first keeps an id from another
// connection, or from before a failover, from naming one of this connection's transactions.
type transactionID [16]byte

// transactions has a connection's open transactions, by their numbers.
type transactions struct {
	prefix uint64
	last   uint64
	open   map[uint64]*transaction
}

func (all *transactions) add(begun *gateway.Transaction, owner *coordinator) *transaction {
	all.last++
	added := &transaction{Transaction: begun, owner: owner}
	binary.BigEndian.PutUint64(added.id[:], all.prefix)
	binary.BigEndian.PutUint64(added.id[8:], all.last)
	if all.open == nil {
		all.open = map[uint64]*transaction{}
	}
	all.open[all.last] = added
	return added
}

func (all *transactions) remove(ended *transaction) { delete(all.open, all.number(ended.id[:])) }

// number returns 0 for an id that the connection did not give out.
func (all *transactions) number(id []byte) uint64 {
	if len(id) != len(transactionID{}) || binary.BigEndian.Uint64(id) != all.prefix {
		return 0
	}
	return binary.BigEndian.Uint64(id[8:])
}

func (all *transactions) find(id []byte) *transaction { return all.open[all.number(id)] }

// had reports whether the connection has ever given an id out.
func (all *transactions) had(id []byte) bool {
	number := all.number(id)
	return number > 0 && number <= all.last
}

// failSession is for a sender that the broker detaches: sends that are on their way are then discarded
// unseen, and must not be missing from a commit.
func (all *transactions) failSession(session *sessionState, cause *broker.Error) {
	for _, each := range all.open {
		if sessionOf(each.owner.link) == session {
			each.Fail(cause)
		}
	}
}

// OnLateOutcome implements amqp.Handler. The message has returned to its queue, so no commit can remove it.
func (c *Conn) OnLateOutcome(id []byte) {
	if within := c.transactions.find(id); within != nil {
		within.Fail(broker.Refuse(broker.OutOfOrder, "it settled a message whose link had ended, and which has returned to its queue"))
	}
}

func errUnknownTransaction(id []byte) *broker.Error {
	return broker.Refuse(broker.UnknownTransaction, "the connection has no open transaction %x", id)
}

// settleKept ends the decisions that the transaction held.
func (t *transaction) settleKept(committed bool) {
	for _, each := range t.kept {
		if committed {
			each.consumer.settleDecided(each.id)
		} else {
			each.consumer.undecide(each.id)
		}
	}
	t.kept = nil
}
