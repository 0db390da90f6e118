package core

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/ordered"
)

// AppendListed appends a slice of a listing's statuses, and reports whether more remain. A route's
// backlog is listed while it has messages.
func (o Operator) AppendListed(statuses []Status, listing *Listing) (_ []Status, more bool) {
	o.core.do(func(e *engine.Engine) { statuses, more = e.AppendListed(statuses, listing) })
	return statuses, more
}

// ListConsumersOf returns a listing for one queue. The zero listing is for all of them.
func (o Operator) ListConsumersOf(name string) (listing ConsumerListing, err error) {
	err = o.do(func(e *engine.Engine) (missing *broker.Error) {
		listing, missing = e.ListConsumersOf(name)
		return missing
	})
	return listing, err
}

// AppendConsumers appends a slice of a listing's consumers and browsers, and reports whether more remain.
func (o Operator) AppendConsumers(consumers []ConsumerStatus, listing *ConsumerListing) (_ []ConsumerStatus, more bool) {
	o.core.do(func(e *engine.Engine) { consumers, more = e.AppendConsumers(consumers, listing) })
	return consumers, more
}

// Listing is its caller's place in a pass over destinations. The core keeps nothing between slices.
type Listing = engine.Listing

// ConsumerListing is that for consumers.
type ConsumerListing = engine.ConsumerListing

// Groups describes a page of groups, in the order of their names. next is the After of the
// following page, or "" if there is none.
func (o Operator) Groups(ctx context.Context, query GroupQuery) (groups []GroupStatus, next string, err error) {
	names, err := o.firstGroups(ctx, query)
	if err != nil {
		return nil, "", err
	}
	if len(names) > query.Limit {
		names, next = names[:query.Limit], names[query.Limit-1]
	}
	err = o.inSlices(ctx, sliced{hold: func(e *engine.Engine) (bool, *broker.Error) {
		found, missing := e.Groups(query.Queue, query.Ordering, takeSlice(&names))
		// The engine's type also points at the live consumer, which must stay under the lock.
		for _, each := range found {
			groups = append(groups, GroupStatus{
				Name: each.Name, Waiting: each.Waiting, InFlight: each.InFlight, Head: each.Head, Held: each.Held, Owner: each.Owner,
			})
		}
		return len(names) > 0, missing
	}})
	return groups, next, err
}

// GroupQuery asks for a page of a queue's message groups, or of its ordering groups.
type GroupQuery struct {
	Queue    string
	Ordering bool
	// The names start with Prefix, and come after After.
	Prefix, After string
	Limit         int
}

// firstGroups returns one name more than the limit, if there is one. The names are copied under the lock, and compared outside it.
func (o Operator) firstGroups(ctx context.Context, query GroupQuery) ([]string, error) {
	var all iter.Seq[[]string]
	err := o.do(func(e *engine.Engine) (missing *broker.Error) {
		all, missing = e.GroupNames(query.Queue, query.Ordering)
		return missing
	})
	if err != nil {
		return nil, err
	}
	nextSlice, stop := iter.Pull(all)
	defer stop()
	var slice []string
	first := ordered.NewLeast(query.Limit+1, cmp.Compare[string])
	hold := func(*engine.Engine) (more bool, _ *broker.Error) {
		slice, more = nextSlice()
		return more, nil
	}
	err = o.inSlices(ctx, sliced{hold: hold, after: func() {
		for _, name := range slice {
			if name > query.After && strings.HasPrefix(name, query.Prefix) {
				first.Offer(name)
			}
		}
	}})
	return first.Sorted(), err
}
