package core

import (
	"context"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// Operator is the core as the API and the metrics use it. Any goroutine may call it.
//
// Its arguments and results are plain data. The core keeps no argument that its
// caller could change, and no result changes when the engine does. A refusal is
// a *broker.Error.
//
// A method that takes a context and changes something returns once the change is
// stored. If the context or the core ends first, the change may still take effect.
type Operator struct{ core *Core }

// Operator returns the operator's side of the core.
func (c *Core) Operator() Operator { return Operator{c} }

// Sync returns once all that has been done so far is stored.
func (o Operator) Sync(ctx context.Context) error {
	return o.store(ctx, func(*engine.Engine) *broker.Error { return nil })
}

// do runs work in one hold of the lock.
func (o Operator) do(work func(*engine.Engine) *broker.Error) error {
	var refusal *broker.Error
	o.core.do(func(e *engine.Engine) { refusal = work(e) })
	if refusal != nil {
		return refusal
	}
	return nil
}

// store runs a command in one hold of the lock, and waits until it is stored.
func (o Operator) store(ctx context.Context, command func(*engine.Engine) *broker.Error) error {
	_, err := o.await(ctx, func(e *engine.Engine, client *engine.Client) *broker.Error {
		refusal := command(e)
		if refusal == nil {
			e.Barrier(client, nil, 0)
		}
		return refusal
	})
	return err
}

// await runs a command and returns the Count of its answer. Unless the command
// refuses, it must cause one event for the client that it is given.
func (o Operator) await(ctx context.Context, command func(*engine.Engine, *engine.Client) *broker.Error) (int, error) {
	answer := make(countSink, 1)
	client := &engine.Client{ClientOptions: engine.ClientOptions{Sink: answer}}
	if err := o.do(func(e *engine.Engine) *broker.Error { return command(e, client) }); err != nil {
		return 0, err
	}
	select {
	case count := <-answer:
		return count, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-o.core.failed:
	case <-o.core.stop:
	}
	return 0, ErrStopped
}

// countSink takes the answer to one command.
type countSink chan int

func (c countSink) Post(events []engine.Event) []engine.Event {
	select {
	case c <- events[0].Count:
	default:
	}
	return nil
}

// visit calls each under the lock for those of the names that exist, and lets
// go of the lock between slices. each must not keep the status.
func (o Operator) visit(kind broker.Kind, names []string, each func(*engine.Engine, *Status)) {
	var status Status
	_ = o.inSlices(context.Background(), sliced{hold: func(e *engine.Engine) (bool, *broker.Error) {
		for _, name := range takeSlice(&names) {
			var missing *broker.Error
			status, missing = e.Status(kind, name)
			if missing == nil {
				each(e, &status)
			}
		}
		return len(names) > 0, nil
	}})
}
