package queue

import (
	"slices"

	"github.com/towline-mq/towline/internal/ordered"
)

// history is what has become of a message's deliveries, apart from its due time
// and the remarks. It is zero for most messages.
type history struct {
	deliveries, failures, releases, losses uint32
	// failedAt is the serial of the consumer that last gave it back as failed.
	failedAt uint32
	// excused counts the releases that were taken for a close.
	excused uint32
	// blamed is the part of failures that lost connections have caused in this run.
	blamed uint16
	held   bool
}

// byBrokerAlone reports whether restarts and recalls can have made a history, with no client's outcome.
func (h history) byBrokerAlone() bool {
	return h == history{deliveries: h.deliveries, losses: h.losses}
}

// historyCode says where a message's history is. It lies in spare bits of its entry.
type historyCode uint8

// The codes between these two are indexes of histories.shared, from 1.
const (
	noHistory  historyCode = 0
	ownHistory historyCode = 1<<(8-stateBits) - 1
)

const (
	maxSharedHistories = int(ownHistory) - 1
	sharedHistoryBytes = 32
)

// histories has those of one queue's messages.
//
// A restart or a recall gives very many messages the same few histories. Those
// are shared, so they cost no memory for each message. Clients' outcomes can
// make any number of different ones, so they are kept from half of the codes.
type histories struct {
	shared []sharedHistory
	own    ordered.Table[history]
}

type sharedHistory struct {
	history
	users uint32
}

func (h *histories) get(position uint64, code historyCode) (found history) {
	switch code {
	case noHistory:
	case ownHistory:
		found, _ = h.own.Get(position)
	default:
		found = h.shared[code-1].history
	}
	return found
}

// add stores the history of a message that has none.
func (h *histories) add(position uint64, added history) historyCode {
	if added == (history{}) {
		return noHistory
	}
	free, byClients := len(h.shared), 0
	for index := range h.shared {
		switch each := &h.shared[index]; {
		case each.users == 0:
			free = min(free, index)
		case each.history == added:
			each.users++
			return historyCode(index + 1)
		case !each.byBrokerAlone():
			byClients++
		}
	}
	if free == maxSharedHistories || (!added.byBrokerAlone() && byClients >= maxSharedHistories/2) {
		h.own.Put(position, added)
		return ownHistory
	}
	if free == len(h.shared) {
		h.shared = append(h.shared, sharedHistory{})
	}
	h.shared[free] = sharedHistory{added, 1}
	return historyCode(free + 1)
}

func (h *histories) remove(position uint64, code historyCode) {
	switch code {
	case noHistory:
	case ownHistory:
		h.own.Delete(position)
	default:
		h.shared[code-1].users--
		for len(h.shared) > 0 && h.shared[len(h.shared)-1].users == 0 {
			h.shared = h.shared[:len(h.shared)-1]
		}
	}
}

func (h *histories) empty() bool { return len(h.shared) == 0 && h.own.Len() == 0 }

func (h *histories) memory() int64 {
	return int64(cap(h.shared))*sharedHistoryBytes + h.own.Memory() + h.own.Spare()
}

func (h *histories) snapshot() histories {
	return histories{shared: slices.Clone(h.shared), own: *h.own.Snapshot()}
}
