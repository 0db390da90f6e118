package stompfront

// lapse is how a message stopped waiting for its acknowledgement, without a frame that named it.
type lapse uint8

const (
	coveredByAck lapse = iota + 1
	returned           // to its queue, at an UNSUBSCRIBE
)

// lapsedHandles remembers at least the last keptLapses such messages, and at most twice as many.
type lapsedHandles struct{ newer, older map[handle]lapse }

const keptLapses = 2 * defaultPrefetch

func (l *lapsedHandles) add(named handle, how lapse) {
	if l.newer == nil || len(l.newer) == keptLapses {
		l.older = l.newer
		l.newer = map[handle]lapse{}
	}
	l.newer[named] = how
}

// take returns 0 for a message that it does not remember.
func (l *lapsedHandles) take(named handle) lapse {
	how := l.newer[named]
	if how == 0 {
		how = l.older[named]
	}
	delete(l.newer, named)
	delete(l.older, named)
	return how
}
