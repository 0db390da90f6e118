package core

import (
	"context"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
)

type (
	// RewindPlan is what an operator is shown before a rewind.
	RewindPlan = engine.RewindPlan
	// RewindResult is what a rewind has done.
	RewindResult = engine.RewindResult
)

// PlanRewind says what a rewind of a subscription to a time would cover, and changes nothing. The time is in
// epoch milliseconds, and 0 is the start.
func (o Operator) PlanRewind(ctx context.Context, name string, to int64) (RewindPlan, error) {
	var survey engine.RewindSurvey
	err := o.inSlices(ctx, sliced{hold: func(e *engine.Engine) (bool, *broker.Error) { return e.SurveyRewind(name, to, &survey) }})
	return survey.RewindPlan, err
}

// Rewind gives a subscription the retained messages from a time on again, and returns once that is stored.
// With a plan, it is refused unless the subscription is the one that was shown, in the same run.
func (o Operator) Rewind(ctx context.Context, name string, to int64, plan *RewindPlan) (RewindResult, error) {
	return o.rewind(ctx, func(e *engine.Engine, client *engine.Client) (*engine.Rewind, *broker.Error) {
		return e.Rewind(name, to, plan, client)
	})
}

// DeclareGroupFromEarliest is DeclareGroup for a group that starts with the retained messages. One that exists is left as it is.
func (o Operator) DeclareGroupFromEarliest(ctx context.Context, address broker.Address, selector *filter.Filter) error {
	_, err := o.rewind(ctx, func(e *engine.Engine, client *engine.Client) (*engine.Rewind, *broker.Error) {
		return e.DeclareGroupFromEarliest(address, selector, client)
	})
	return err
}

// rewind waits for the end of the rewind that a command begins.
func (o Operator) rewind(ctx context.Context, command func(*engine.Engine, *engine.Client) (*engine.Rewind, *broker.Error)) (RewindResult, error) {
	var begun *engine.Rewind
	_, err := o.await(ctx, func(e *engine.Engine, client *engine.Client) (refusal *broker.Error) {
		begun, refusal = command(e, client)
		return refusal
	})
	if err != nil {
		return RewindResult{}, err
	}
	result, refusal := begun.Outcome()
	if refusal != nil {
		return RewindResult{}, refusal
	}
	return result, nil
}
