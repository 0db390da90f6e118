package core

import (
	"context"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
)

// Declare creates a queue or a topic, unless it exists.
func (o Operator) Declare(ctx context.Context, kind broker.Kind, name string) error {
	return o.store(ctx, func(e *engine.Engine) *broker.Error { return e.Declare(kind, name) })
}

// DeclareGroup creates a topic's consumer group, unless it exists. selector may be nil.
func (o Operator) DeclareGroup(ctx context.Context, address broker.Address, selector *filter.Filter) error {
	return o.store(ctx, func(e *engine.Engine) *broker.Error { return e.DeclareGroup(address, selector) })
}

// Delete removes a destination with its messages. A topic takes its subscriptions along.
func (o Operator) Delete(ctx context.Context, kind broker.Kind, name string) error {
	return o.store(ctx, func(e *engine.Engine) *broker.Error { return e.Delete(kind, name) })
}

// DeleteShown is Delete, unless that would take anything besides what Detail showed.
func (o Operator) DeleteShown(ctx context.Context, kind broker.Kind, name string, shown Contents) error {
	return o.store(ctx, func(e *engine.Engine) *broker.Error { return e.DeleteShown(kind, name, shown) })
}

// QueueRef names the queue or subscription that a change is meant for.
type QueueRef struct {
	Name string
	// ID is the Status.ID that the operator saw, so that a namesake is refused. 0 takes any.
	ID uint64
}

// Pause stops or resumes a queue's deliveries.
func (o Operator) Pause(ctx context.Context, target QueueRef, paused bool) error {
	return o.change(ctx, target, func(e *engine.Engine) *broker.Error { return e.Pause(target.Name, paused) })
}

// Refilter replaces a subscription's filter. nil takes every message.
func (o Operator) Refilter(ctx context.Context, target QueueRef, selector *filter.Filter) error {
	return o.change(ctx, target, func(e *engine.Engine) *broker.Error { return e.Refilter(target.Name, selector) })
}

// change checks the target and runs the command in the same hold of the lock.
func (o Operator) change(ctx context.Context, target QueueRef, command func(*engine.Engine) *broker.Error) error {
	return o.store(ctx, func(e *engine.Engine) *broker.Error {
		if target.ID != 0 {
			if refusal := e.Expect(broker.Queue, target.Name, target.ID); refusal != nil {
				return refusal
			}
		}
		return command(e)
	})
}
