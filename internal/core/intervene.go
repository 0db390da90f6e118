package core

import (
	"context"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// BeginSurvey returns a queue's status and an empty survey of it, both of one
// moment. confirmed may be nil. If it is stale it is refused here, even if no
// message is left for it to apply to.
func (o Operator) BeginSurvey(name string, confirmed *Plan) (status Status, survey *Survey, err error) {
	err = o.do(func(e *engine.Engine) (refusal *broker.Error) {
		status, refusal = e.Status(broker.Queue, name)
		if refusal != nil {
			return refusal
		}
		survey, refusal = e.BeginSurvey(name)
		if refusal != nil || confirmed == nil {
			return refusal
		}
		_, refusal = e.Narrow(name, confirmed, nil)
		return refusal
	})
	return status, survey, err
}

// SurveyWaiting fills a survey with all that Purge would have removed when the
// survey began, and that still waits. It reads no message.
func (o Operator) SurveyWaiting(ctx context.Context, name string, survey *Survey) error {
	return o.inSlices(ctx, sliced{hold: func(e *engine.Engine) (bool, *broker.Error) { return e.SurveyWaiting(name, survey) }})
}

// Purge removes the messages that wait in a queue now, and returns how many.
// With a plan, it removes only those that the plan has.
func (o Operator) Purge(ctx context.Context, name string, plan *Plan) (int, error) {
	if plan == nil {
		return o.await(ctx, func(e *engine.Engine, client *engine.Client) *broker.Error { return e.Purge(name, client) })
	}
	// The engine reads the spans until the purge ends, which may be after ctx does.
	kept := &Plan{Subject: plan.Subject, Spans: slices.Clone(plan.Spans)}
	return o.await(ctx, func(e *engine.Engine, client *engine.Client) *broker.Error { return e.PurgePlanned(name, kept, client) })
}

// Selection is the messages that Remove, Move or Retry applies to. Each of those
// returns how many it has dealt with, even with an error, and does not wait for
// the disk: Sync does.
type Selection struct {
	Queue string
	// Messages are as Operator.Messages gave them. Those that are in flight or gone
	// by now are passed over. A route's backlog does not keep priorities and groups,
	// so for a message that is or was in one the caller reads them from the body.
	Messages []queue.Message
	// Plan, unless nil, is what the operator confirmed. Messages outside it are passed over.
	Plan *Plan
}

// Remove deletes messages.
func (o Operator) Remove(selection Selection) (int, error) {
	return o.intervene(selection, (*engine.Engine).Remove)
}

// Move puts messages at the back of another queue or subscription, in order, each atomically.
func (o Operator) Move(selection Selection, to string) (int, error) {
	return o.intervene(selection, func(e *engine.Engine, from string, chosen []queue.Message) (int, *broker.Error) {
		return e.Move(from, chosen, to)
	})
}

// Retry sends dead letters back to where each came from, and has the messages of
// a route's backlog routed afresh. It stops at one that has no place to go.
func (o Operator) Retry(selection Selection) (int, error) {
	return o.intervene(selection, (*engine.Engine).Retry)
}

// intervene acts a slice at a time, and checks the plan in each hold of the lock that acts.
func (o Operator) intervene(selection Selection, act func(*engine.Engine, string, []queue.Message) (int, *broker.Error)) (int, error) {
	total, left := 0, selection.Messages
	if len(left) == 0 {
		return 0, nil
	}
	hold := func(e *engine.Engine) (more bool, refusal *broker.Error) {
		slice := takeSlice(&left)
		if selection.Plan != nil {
			// Narrow overwrites the slice that it is given.
			slice, refusal = e.Narrow(selection.Queue, selection.Plan, slices.Clone(slice))
			if refusal != nil {
				return false, refusal
			}
		}
		count, refusal := act(e, selection.Queue, slice)
		total += count
		return len(left) > 0, refusal
	}
	err := o.inSlices(context.Background(), sliced{hold: hold, after: o.core.WaitForRoom})
	return total, err
}

// HeldGroup names an ordering group that is held, because its head failed too often.
type HeldGroup struct {
	Queue, Name string
	// Head is the message that the operator saw holding it, so that another is refused. 0 takes any.
	Head uint64
}

// ResumeGroup lets a held group go on. With skip, its head becomes a dead letter.
func (o Operator) ResumeGroup(ctx context.Context, group HeldGroup, skip bool) error {
	return o.store(ctx, func(e *engine.Engine) *broker.Error {
		if group.Head == 0 {
			return e.Resume(group.Queue, group.Name, skip)
		}
		return e.ResumeHead(group.Queue, group.Name, group.Head, skip)
	})
}
