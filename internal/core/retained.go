package core

import (
	"context"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// An operator's plain data about logs and pull groups.

type (
	Retention       = engine.Retention
	PartitionStatus = engine.PartitionStatus
	Window          = engine.Window
	OffsetPlan      = engine.OffsetPlan
	OffsetRange     = engine.OffsetRange
	TrimCause       = engine.TrimCause
)

// Partitions describes those of a topic, or with the kind Queue of a pull group. Anything else has none.
func (o Operator) Partitions(kind broker.Kind, name string) (partitions []PartitionStatus) {
	o.core.do(func(e *engine.Engine) { partitions = e.PartitionsOf(kind, name) })
	return partitions
}

// Retained is Messages for a topic.
func (o Operator) Retained(topic string, window Window, from uint64, limit int) (messages []Inspected, err error) {
	err = o.do(func(e *engine.Engine) (missing *broker.Error) {
		messages, missing = e.InspectRetained(topic, window, from, min(limit, sliceSize))
		return missing
	})
	return messages, err
}

// PlanLogPurge returns what PurgeLog would drop, and how many messages it would leave for pull groups.
func (o Operator) PlanLogPurge(topic string, before int64, shown *OffsetPlan) (plan *OffsetPlan, kept int, err error) {
	err = o.do(func(e *engine.Engine) (refusal *broker.Error) {
		plan, kept, refusal = e.PlanLogPurge(topic, before, shown)
		return refusal
	})
	return plan, kept, err
}

// PurgeLog drops a topic's retained messages that no pull group needs, and that became visible before a
// time in epoch milliseconds, or with 0 at any. With a plan, it drops only those that the plan has.
func (o Operator) PurgeLog(ctx context.Context, topic string, before int64, shown *OffsetPlan) (purged, kept int, err error) {
	purged, err = o.await(ctx, func(e *engine.Engine, client *engine.Client) (refusal *broker.Error) {
		kept, refusal = e.PurgeLog(topic, before, shown, client)
		return refusal
	})
	return purged, kept, err
}

// PlanGroupPurge returns what PurgeGroup would pass.
func (o Operator) PlanGroupPurge(name string, shown *OffsetPlan) (plan *OffsetPlan, err error) {
	err = o.do(func(e *engine.Engine) (refusal *broker.Error) {
		plan, refusal = e.PlanGroupPurge(name, shown)
		return refusal
	})
	return plan, err
}

// PurgeGroup moves a pull group to the end of each partition, or of a plan, and returns how many messages it has passed.
func (o Operator) PurgeGroup(ctx context.Context, name string, shown *OffsetPlan) (count int, err error) {
	err = o.store(ctx, func(e *engine.Engine) (refusal *broker.Error) {
		count, refusal = e.PurgeGroup(name, shown)
		return refusal
	})
	return count, err
}

// PlanGroupRewind is PlanRewind for a pull group, of which the result is known beforehand too.
func (o Operator) PlanGroupRewind(name string, to int64) (plan RewindPlan, result RewindResult, err error) {
	err = o.do(func(e *engine.Engine) (refusal *broker.Error) {
		plan, result, refusal = e.PlanGroupRewind(name, to)
		return refusal
	})
	return plan, result, err
}

// RewindGroup is Rewind for a pull group.
func (o Operator) RewindGroup(ctx context.Context, name string, to int64, shown *RewindPlan) (result RewindResult, err error) {
	err = o.store(ctx, func(e *engine.Engine) (refusal *broker.Error) {
		result, refusal = e.RewindGroup(name, to, shown)
		return refusal
	})
	return result, err
}
