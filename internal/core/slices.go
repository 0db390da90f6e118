package core

import (
	"context"
	"runtime"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// sliceSize bounds the destinations or messages that an Operator handles in one hold of the lock.
const sliceSize = 256

// sliced is work that is too long for one hold of the lock.
type sliced struct {
	// hold does one slice as the engine's owner.
	hold func(*engine.Engine) (more bool, refusal *broker.Error)
	// after follows each slice that was not refused, without the lock. It may be nil.
	after func()
}

// inSlices runs work until it is done or refused, or the context or the core ends. Every long call
// of an Operator goes through here, and lets the clients go first between its slices.
func (o Operator) inSlices(ctx context.Context, work sliced) error {
	for {
		var more bool
		err := o.do(func(e *engine.Engine) (refusal *broker.Error) {
			more, refusal = work.hold(e)
			return refusal
		})
		if err != nil {
			return err
		}
		if work.after != nil {
			work.after()
		}
		if !more {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-o.core.failed:
			return ErrStopped
		default:
			runtime.Gosched()
		}
	}
}

// takeSlice removes and returns the front of a list.
func takeSlice[T any](items *[]T) []T {
	count := min(len(*items), sliceSize)
	front := (*items)[:count]
	*items = (*items)[count:]
	return front
}
