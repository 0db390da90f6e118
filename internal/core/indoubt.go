package core

import (
	"context"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// What an Operator reports of a prepared transaction.

type (
	InDoubt      = engine.InDoubt
	QueueInDoubt = engine.QueueInDoubt
)

// EachInDoubt visits the prepared transactions, oldest first, without the lock.
func (o Operator) EachInDoubt(ctx context.Context, visit func(*InDoubt)) error {
	var slice []InDoubt
	var cursor uint64
	hold := func(e *engine.Engine) (bool, *broker.Error) {
		slice, cursor = e.AppendInDoubt(slice[:0], cursor)
		return cursor != 0, nil
	}
	return o.inSlices(ctx, sliced{hold: hold, after: func() {
		for index := range slice {
			visit(&slice[index])
		}
	}})
}

// InDoubt describes one prepared transaction.
func (o Operator) InDoubt(name string) (found InDoubt, err error) {
	err = o.do(func(e *engine.Engine) (missing *broker.Error) {
		found, missing = e.DescribeInDoubt(name)
		return missing
	})
	return found, err
}

// Decide commits or rolls back a prepared transaction in the place of its manager.
func (o Operator) Decide(ctx context.Context, name string, commit bool) error {
	_, err := o.await(ctx, func(e *engine.Engine, client *engine.Client) *broker.Error { return e.Decide(name, commit, client) })
	return err
}
