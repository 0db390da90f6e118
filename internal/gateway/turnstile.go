package gateway

import "runtime"

// turnstile keeps a crowd of busy goroutines out of the scheduler's queues. Go serves those in order, and
// looks at the network only when they are empty, so each step of an unrelated send would wait for the whole
// crowd. Here all but a few of it sleep.
//
// Nothing is held once a goroutine has passed, so one that then blocks delays no other.
type turnstile chan struct{}

func newTurnstile() turnstile { return make(turnstile, max(runtime.GOMAXPROCS(0)/2, 1)) }

// pass returns once those that came earlier have passed, and whatever else was ready has run.
func (t turnstile) pass() {
	t <- struct{}{}
	runtime.Gosched()
	<-t
}
