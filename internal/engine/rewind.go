package engine

import "github.com/towline-mq/towline/internal/broker"

// RewindPlan is what an operator is shown before a rewind.
type RewindPlan struct {
	Subject
	// Retained counts the retained messages at or after the time, whatever the filter says, and Bytes sums their sizes.
	Retained, Bytes int64
	// Oldest is when the oldest retained message became visible, in epoch milliseconds, or 0 if there is none.
	Oldest int64
}

// RewindResult is what a rewind has done.
type RewindResult struct {
	// Replayed counts the messages that it gave again, and Waiting those that it left since they had not been consumed.
	Replayed, Waiting int64
}

// Rewind is one rewind of a subscription.
type Rewind struct {
	result  RewindResult
	refusal *broker.Error
}

// Outcome may be called from any goroutine once the rewind's client has had its event.
func (r *Rewind) Outcome() (RewindResult, *broker.Error) { return r.result, r.refusal }

// PlanRewind changes nothing.
func (e *Engine) PlanRewind(name string, to int64) (RewindPlan, *broker.Error) {
	return RewindPlan{}, broker.Refuse(broker.NotAllowed, "a subscription cannot be rewound")
}

// Rewind begins a rewind. The client gets a Confirmed when that is stored or refused.
func (e *Engine) Rewind(name string, to int64, plan *RewindPlan, client *Client) (*Rewind, *broker.Error) {
	return nil, broker.Refuse(broker.NotAllowed, "a subscription cannot be rewound")
}
