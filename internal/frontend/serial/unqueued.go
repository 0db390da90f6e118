package serial

// Unqueued is the part of a gateway.Receiver that is idle if each delivery goes into the next Output.
type Unqueued struct{}

func (Unqueued) Queued() int                  { return 0 }
func (Unqueued) QueuedSize() int              { return 0 }
func (Unqueued) WaitsForWindow() bool         { return false }
func (Unqueued) Recall(func(uint64))          {}
func (Unqueued) RecallUncovered(func(uint64)) {}
func (Unqueued) Stored(uint64)                {}
