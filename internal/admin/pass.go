package admin

import (
	"context"
	"runtime"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// passInSlices gives use each slice that next appends, and lets the clients go first in between.
// use must not keep the slice.
func passInSlices[Item, Place any](ctx context.Context, next func([]Item, *Place) ([]Item, bool), place *Place, use func([]Item)) error {
	var slice []Item
	for ctx.Err() == nil {
		var more bool
		slice, more = next(slice[:0], place)
		use(slice)
		if !more {
			return nil
		}
		runtime.Gosched()
	}
	return ctx.Err()
}

func oneByOne[Item any](use func(*Item)) func([]Item) {
	return func(slice []Item) {
		for index := range slice {
			use(&slice[index])
		}
	}
}

// eachSlice passes over the topics, with the kind Queue over the queues and subscriptions, or with AnyKind over both.
func eachSlice(ctx context.Context, operator core.Operator, kind broker.Kind, use func([]core.Status)) error {
	return passInSlices(ctx, operator.AppendListed, &core.Listing{Kind: kind}, use)
}

func eachStatus(ctx context.Context, operator core.Operator, kind broker.Kind, use func(*core.Status)) error {
	return eachSlice(ctx, operator, kind, oneByOne(use))
}

// eachConsumer passes over the consumers and browsers of one queue, or with "" of all.
func eachConsumer(ctx context.Context, operator core.Operator, name string, use func(*core.ConsumerStatus)) (err error) {
	var listing core.ConsumerListing
	if name != "" {
		listing, err = operator.ListConsumersOf(name)
	}
	if err != nil {
		return err
	}
	return passInSlices(ctx, operator.AppendConsumers, &listing, oneByOne(use))
}
