package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// OffsetPlan is the very messages of a log that an operator was shown. An offset is never used twice.
type OffsetPlan struct {
	// Subject is the pull group, or the log.
	Subject
	// Ranges is by partition.
	Ranges []OffsetRange
}

// OffsetRange is the offsets from From on and below To.
type OffsetRange struct{ From, To uint64 }

// Count returns how many messages it has.
func (p *OffsetPlan) Count() (count int) {
	for _, each := range p.Ranges {
		count += int(each.To - each.From)
	}
	return count
}

func (e *Engine) planOffsets(subject *destination, log *topicLog, from, to func(partition int) uint64) *OffsetPlan {
	e.meter.spend(len(log.index))
	plan := &OffsetPlan{Subject: e.subjectOf(subject), Ranges: make([]OffsetRange, len(log.index))}
	for index := range plan.Ranges {
		plan.Ranges[index] = OffsetRange{from(index), max(from(index), to(index))}
	}
	return plan
}

// narrow keeps of a plan what an earlier one has too. That may be nil. A partition is only ever passed
// from its start, so a plan that now starts earlier cannot leave out what was not shown.
func (p *OffsetPlan) narrow(shown *OffsetPlan, what *destination) *broker.Error {
	if shown == nil {
		return nil
	}
	if p.Subject != shown.Subject || len(p.Ranges) != len(shown.Ranges) {
		return broker.Refuse(broker.OutOfOrder, "the %s has been replaced since it was shown, or the broker has restarted, or its leader has changed; look again", what)
	}
	for index, before := range shown.Ranges {
		each := &p.Ranges[index]
		each.To = max(each.From, min(each.To, before.To))
		if each.From < min(before.From, each.To) {
			return broker.Refuse(broker.OutOfOrder, "the %s has gone back since it was shown, so nothing was purged; look again", what)
		}
	}
	return nil
}

// PlanGroupPurge returns what a pull group has yet to finish, within a plan that was shown unless that is nil.
func (e *Engine) PlanGroupPurge(name string, shown *OffsetPlan) (*OffsetPlan, *broker.Error) {
	group, err := e.catalog.namedPullGroup(name)
	if err != nil {
		return nil, err
	}
	plan := e.planOffsets(&group.destination, group.log, group.place, group.log.before(0))
	return plan, plan.narrow(shown, &group.destination)
}

// PurgeGroup moves a pull group's cursors past what PlanGroupPurge gives, in one record, and returns how many messages that is.
func (e *Engine) PurgeGroup(name string, shown *OffsetPlan) (int, *broker.Error) {
	plan, err := e.PlanGroupPurge(name, shown)
	if err != nil {
		return 0, err
	}
	group := e.catalog.pullGroups[name]
	for index, each := range plan.Ranges {
		switch at := &group.cursors[index]; {
		case each.From == each.To:
		case at.holds():
			at.purgedTo = each.To
			e.cursors.move(group, index, record.CursorReset, each.To)
		default:
			// A reset would have the log keep messages for a group that may never commit.
			at.droppedTo = each.To
			e.cursors.move(group, index, at.state, each.To)
		}
	}
	e.cursors.log(group)
	group.counters.addPassed(queue.Purged, uint64(plan.Count()))
	e.pulls.reviewGroup(group)
	return plan.Count(), nil
}

// PlanLogPurge returns a topic's retained messages that no cursor needs and that became visible before a
// time, or with 0 at any. They are within a plan that was shown, unless that is nil. kept counts those that a cursor does need.
func (e *Engine) PlanLogPurge(topic string, before int64, shown *OffsetPlan) (plan *OffsetPlan, kept int, err *broker.Error) {
	found, err := e.catalog.named(broker.Topic, topic)
	if err != nil {
		return nil, 0, err
	}
	log := e.catalog.logs[topic]
	if log == nil {
		return nil, 0, broker.Refuse(broker.NotFound, "the %s retains no messages; the policy key retain has a topic do so", found)
	}
	end := log.before(before)
	plan = e.planOffsets(log.base(), log, log.first, func(partition int) uint64 { return min(end(partition), log.finishedTo(partition)) })
	kept = e.planOffsets(log.base(), log, log.finishedTo, end).Count()
	return plan, kept, plan.narrow(shown, found)
}

// PurgeLog drops what PlanLogPurge gives, a slice each Step. Once that is stored, client gets a Confirmed whose Count says how many.
func (e *Engine) PurgeLog(topic string, before int64, shown *OffsetPlan, client *Client) (kept int, err *broker.Error) {
	plan, kept, err := e.PlanLogPurge(topic, before, shown)
	if err == nil {
		e.jobs.add(&logPurge{keeper: e.logKeeper, log: e.catalog.logs[topic], ranges: plan.Ranges, client: client})
	}
	return kept, err
}

// logPurge is the job of PurgeLog.
type logPurge struct {
	keeper *logKeeper
	log    *topicLog
	ranges []OffsetRange
	count  int
	client *Client
}

func (p *logPurge) advance(limit int) (more bool) {
	if !p.log.deleted && p.trim(limit) {
		return true
	}
	p.log.host.notifier.answerWhenApplied(answer{client: p.client, kind: Confirmed, link: p, count: p.count})
	return false
}

// trim drops up to limit messages. It asks for the floors each time, since a group may be rewound meanwhile.
func (p *logPurge) trim(limit int) (more bool) {
	log, count := p.log, 0
	p.keeper.meter.spend(len(p.ranges))
	for index, each := range p.ranges {
		first := log.first(index)
		end := max(first, min(each.To, log.finishedTo(index), first+uint64(limit-count)))
		log.partitions[index].trimmedTo = end
		count += int(end - first)
	}
	if count > 0 {
		p.keeper.trimmed.Cause = record.Purged
		p.keeper.appendTrim(log, count)
	}
	p.count += count
	return count == limit
}
