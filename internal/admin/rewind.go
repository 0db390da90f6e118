package admin

import (
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

func rewindQueue(c *call, given *api.Rewind) (api.Rewound, error) {
	to, shown, err := readRewind(given)
	if err != nil {
		return api.Rewound{}, err
	}
	c.note("to", timeOf(to), "dry_run", given.DryRun)
	status, err := c.operator.Status(broker.Queue, c.name)
	if err != nil {
		return api.Rewound{}, err
	}
	kind, perform := status.Kind, c.operator.Rewind
	var plan core.RewindPlan
	var result core.RewindResult
	if kind == broker.PullGroup {
		perform = c.operator.RewindGroup
		plan, result, err = c.operator.PlanGroupRewind(c.name, to)
	} else {
		plan, err = c.operator.PlanRewind(c.ctx, c.name, to)
	}
	if err == nil && !given.DryRun {
		result, err = perform(c.ctx, c.name, to, shown)
		c.note("messages", result.Replayed)
	}
	rewound := api.Rewound{Kind: kind.String(), To: timeOf(to), Oldest: timeOf(plan.Oldest), Retained: plan.Retained, Bytes: plan.Bytes, DryRun: given.DryRun}
	if given.DryRun {
		rewound.Plan = encodeRewind(plan.Subject, to)
	}
	if !given.DryRun || kind == broker.PullGroup {
		rewound.Replayed, rewound.Waiting = &result.Replayed, &result.Waiting
	}
	return rewound, err
}

// readRewind takes a plan's time if there is one, since a duration would have moved on while the question was open.
func readRewind(given *api.Rewind) (to int64, shown *core.RewindPlan, err error) {
	if given.To == "" {
		return 0, nil, invalid(`the field "to" must be %s`, api.MomentForms)
	}
	to, err = parseMoment("to", given.To)
	if err == nil && given.Plan != nil {
		return decodeRewind(*given.Plan)
	}
	if now := time.Now().UnixMilli(); to > now {
		err = invalid("%s is in the future, since the broker's time is %s; a rewind only goes back, and a purge skips what waits", stampOf(to), stampOf(now))
	}
	return to, nil, err
}
