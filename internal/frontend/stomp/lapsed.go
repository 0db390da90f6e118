package stompfront

import "hash/maphash"

// lapse is how a message stopped waiting for its acknowledgement, without a frame that named it.
type lapse uint8

const (
	coveredByAck lapse = iota + 1
	returned           // to its queue, at an UNSUBSCRIBE
)

// lapsedHandles remembers at least the last keptLapses such messages, and at most twice as many, by the
// hashes of their handles.
type lapsedHandles struct{ newer, older map[uint64]lapse }

const keptLapses = 2 * defaultPrefetch

var handleSeed = maphash.MakeSeed()

func (l *lapsedHandles) add(named handle, how lapse) {
	if l.newer == nil || len(l.newer) == keptLapses {
		l.older = l.newer
		l.newer = map[uint64]lapse{}
	}
	l.newer[maphash.Comparable(handleSeed, named)] = how
}

// take returns 0 for a message that it does not remember.
func (l *lapsedHandles) take(named handle) lapse {
	hash := maphash.Comparable(handleSeed, named)
	how := l.newer[hash]
	if how == 0 {
		how = l.older[hash]
	}
	delete(l.newer, hash)
	delete(l.older, hash)
	return how
}
