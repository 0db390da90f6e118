// Package budget divides limits.memory among all that clients can grow. It only counts and answers:
// whoever owns a piece of state charges it, asks before growing it, and slows or refuses its client.
//
// An eighth of the limit, up to 32 MiB, caches bodies, and as much again holds non-persistent ones. An
// eighth is reserved, so that consumers and shallow destinations go on when the broker is full. The rest is
// the capacity, which the stored kinds may fill. While they do not, the held kinds may borrow some of it.
//
// Any goroutine may use a Budget or an Account.
package budget

import "sync/atomic"

const (
	heldKinds = int64(Kinds - firstHeld)
	maxBodies = 32 << 20
	// Allowance is what any holder may have of a held kind, so that no client is stopped by others.
	Allowance = 8 << 10
	// A holder is modest, or slight, while it has less than these parts of a share.
	modestDivisor, slightDivisor = 16, 256
	// A destination is shallow while it takes less than this part of a reserve.
	shallowDivisor = 16
)

// Budget is one broker's memory, in bytes.
type Budget struct {
	// These do not change once the budget is in use.
	Limit int64
	// Bodies is the size of the cache, and also that of the non-persistent bodies.
	Bodies int64
	// Capacity bounds the stored kinds, with what the held kinds have borrowed.
	Capacity int64
	// Reserve is what each held kind has without borrowing. As much again is for Admits.
	Reserve int64

	used [Kinds]atomic.Int64
	// stored and borrowed are sums, since each send asks for them.
	stored, borrowed atomic.Int64
}

// New divides a limit.
func New(limit int64) *Budget {
	bodies := min(limit/8, maxBodies)
	reserves := limit / 8
	return &Budget{Limit: limit, Bodies: bodies, Capacity: limit - reserves - 2*bodies, Reserve: reserves / (heldKinds + 1)}
}

// Add charges a change, which is negative for memory that is freed.
func (b *Budget) Add(kind Kind, change int64) {
	if change == 0 {
		return
	}
	after := b.used[kind].Add(change)
	if kind < firstHeld {
		b.stored.Add(change)
	} else if lent := b.loanAt(kind, after) - b.loanAt(kind, after-change); lent != 0 {
		b.borrowed.Add(lent)
	}
}

// Used returns what one kind takes.
func (b *Budget) Used(kind Kind) int64 { return b.used[kind].Load() }

// Stored returns what the stored kinds take.
func (b *Budget) Stored() int64 { return b.stored.Load() }

// Borrowed returns what the held kinds take beyond their reserves.
func (b *Budget) Borrowed() int64 { return b.borrowed.Load() }

func (b *Budget) loan(kind Kind) int64 { return b.loanAt(kind, b.Used(kind)) }

// loanAt leaves out what a kind has beyond all that it may borrow. That is its holders' allowances, which
// grow with the connections and must not stop sends.
func (b *Budget) loanAt(kind Kind, used int64) int64 {
	if used <= b.Reserve {
		return 0
	}
	return min(used-b.Reserve, b.Capacity/loanDivisors[kind])
}

// Free returns how much the stored kinds may grow. It is 0 or less once they must not.
func (b *Budget) Free() int64 { return b.Capacity - b.Stored() - b.Borrowed() }

// Largest returns the kind that takes the most of the capacity. A held kind takes only what it has borrowed.
func (b *Budget) Largest() (largest Kind) {
	var most int64
	for kind := range Kinds {
		taken := b.Used(kind)
		if kind >= firstHeld {
			taken = b.loan(kind)
		}
		if taken > most {
			largest, most = kind, taken
		}
	}
	return largest
}

// Admits reports whether a message may be stored in destinations that already take so much. Those that
// take little may go a reserve beyond the capacity, so that a backlog which fills it stops only its own senders.
func (b *Budget) Admits(taken int64) bool {
	free := b.Free()
	return free > 0 || (free > -b.Reserve && taken < b.Reserve/shallowDivisor)
}

// Share returns how much a held kind may take now, over all its holders.
func (b *Budget) Share(kind Kind) int64 {
	unused := b.Capacity - b.Stored()
	notLent := unused - b.Borrowed() + b.loan(kind)
	return b.Reserve + max(min(unused/loanDivisors[kind], notLent), 0)
}

// Room returns how much more of a held kind may go to a holder that has so much of it. A holder is
// whatever can be slowed alone: a consumer, a producer or a client.
//
// Anyone may take from the first three quarters of the share. Half of the rest is for modest holders, such
// as a consumer that needs a batch before it commits, and half for slight ones. So the holders that filled
// the share are the ones that wait. Beyond it, each still has the Allowance.
func (b *Budget) Room(kind Kind, held int64) int64 {
	share, used := b.Share(kind), b.Used(kind)
	open := share - share/4 - used
	modest := min(share/modestDivisor-held, share-share/8-used)
	slight := min(share/slightDivisor-held, share-used)
	return max(open, modest, slight, Allowance-held, 0)
}
