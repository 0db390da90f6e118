package openwirefront

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/openwire"
)

var errCarriedCopy = broker.Refuse(broker.OutOfOrder,
	"its client repeated a message that another branch has or had; let each of a consumer's branches end before it receives in the next")

// carriedCopies keeps a branch from committing work for a message that is not its own.
//
// A client keeps one list of what a consumer has received, whatever the branch, until it sees a commit or a
// rollback. So an acknowledgement may carry messages of a branch that is still undecided, or that someone else
// has decided. That is harmless until a rollback, after which the client gives them to its application again.
type carriedCopies struct {
	// seenTo is the last number of the latest acknowledgement that carried such messages, and repeatedTo
	// that of the latest such range that the client has gone back over.
	seenTo, repeatedTo int64
}

func (s *carriedCopies) noteRollback() { s.repeatedTo = s.seenTo }

// checkCarried takes an acknowledgement in a branch, or with nil a report of redeliveries, which is all
// that tells of a manager's rollback after an operator's.
func (k *consumer) checkCarried(ack *openwire.MessageAck, dispatches []dispatch, within *transaction) *broker.Error {
	first := k.numberOf(ack.First)
	carries := first != 0 && !isNotice(ack.First) && k.ledger.numbered(first) == nil
	for index := range dispatches {
		in := dispatches[index].in
		carries = carries || (in != nil && in != within)
	}
	if !carries {
		return nil
	}
	last := k.numberOf(ack.Last)
	k.carried.seenTo = max(k.carried.seenTo, last)
	if first == 0 {
		first = last
	}
	if within == nil {
		k.carried.noteRollback()
	} else if first <= k.carried.repeatedTo {
		return errCarriedCopy
	}
	return nil
}
