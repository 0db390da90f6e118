package engine

import "github.com/towline-mq/towline/internal/broker"

// PlanGroupRewind says what a rewind of a pull group to a time would cover and do, and changes nothing.
func (e *Engine) PlanGroupRewind(name string, to int64) (plan RewindPlan, result RewindResult, err *broker.Error) {
	group, err := e.catalog.namedPullGroup(name)
	if err != nil {
		return plan, result, err
	}
	log := group.log
	e.meter.spend(len(log.index))
	if log.retainMillis() == 0 && log.retained().messages == 0 {
		return plan, result, broker.Refuse(broker.NotAllowed,
			"the topic %q retains nothing, so the %s cannot be rewound; set the policy key retain, as in retain = \"72h\"", log.Topic, &group.destination)
	}
	plan.Subject = e.subjectOf(&group.destination)
	plan.add(log, to)
	result.Waiting = log.amountFrom(func(partition int) uint64 { return max(log.firstSince(partition, to), group.place(partition)) }).messages
	result.Replayed = plan.Retained - result.Waiting
	return plan, result, nil
}

// RewindGroup puts a pull group's cursors back to a time, in one record. One that is before that stays.
// With a plan, it is refused unless the group is the one that was shown, in the same run.
func (e *Engine) RewindGroup(name string, to int64, shown *RewindPlan) (RewindResult, *broker.Error) {
	if shown != nil {
		if _, err := e.shown(broker.Queue, name, shown.Subject); err != nil {
			return RewindResult{}, err
		}
	}
	plan, result, err := e.PlanGroupRewind(name, to)
	if err != nil || plan.Retained == 0 {
		return result, err
	}
	group := e.catalog.pullGroups[name]
	e.cursors.reset(group, func(partition int) uint64 { return min(group.log.firstSince(partition, to), group.place(partition)) })
	for index := range group.cursors {
		// The consumer will forget what it has been given.
		group.cursors[index].pulledTo = 0
	}
	e.pulls.reviewGroup(group)
	return result, nil
}
