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

// ListInDoubt describes the prepared transactions, oldest first.
func (o Operator) ListInDoubt(ctx context.Context) (all []InDoubt, err error) {
	var cursor uint64
	hold := func(e *engine.Engine) (bool, *broker.Error) {
		all, cursor = e.AppendInDoubt(all, cursor)
		return cursor != 0, nil
	}
	err = o.inSlices(ctx, sliced{hold: hold})
	return all, err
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
