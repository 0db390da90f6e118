package admin

import (
	"net/http"
	"strings"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

func (c *call) isPullGroup(name string) bool {
	status, _ := c.operator.Status(broker.Queue, name)
	return status.Kind == broker.PullGroup
}

// purgeGroup is purgeMessages for a pull group, which passes what its consumers have pulled too.
func (c *call) purgeGroup(selection *api.Selection) (api.Outcome, error) {
	outcome := api.Outcome{Passed: true, Through: "0", DryRun: selection.DryRun}
	if selection.Filter != nil || selection.IDs != nil || selection.Through != "" {
		return outcome, invalid("the pull-group %q has a cursor in each partition, which cannot pass some messages and not others; "+
			"let its consumer skip them, or pass all with towline queue purge", c.name)
	}
	shown, err := decodeOffsets(selection.Plan)
	if err != nil {
		return outcome, err
	}
	if status, missing := c.operator.Status(broker.Queue, c.name); missing == nil && status.Queue.Last != 0 {
		outcome.Through = idText(status.Queue.Last)
	}
	if selection.DryRun {
		var plan *core.OffsetPlan
		plan, err = c.operator.PlanGroupPurge(c.name, shown)
		if err == nil {
			outcome.Matched, outcome.Plan = plan.Count(), encodeOffsets(plan)
		}
	} else {
		outcome.Matched, err = c.operator.PurgeGroup(c.ctx, c.name, shown)
		outcome.Purged = new(outcome.Matched)
	}
	c.note("messages", outcome.Matched, "dry_run", outcome.DryRun)
	return outcome, err
}

func errTakingFromGroup(name string) error {
	topic, _, _ := strings.Cut(name, broker.GroupSeparator)
	return invalid("the messages of the pull-group %q are its topic's, and cannot be moved or retried; rewind the group to have them again, "+
		"or take copies with towline queue create %s::NAME --from earliest", name, topic)
}

func errMovingIntoGroup(name string) error {
	topic, _, _ := strings.Cut(name, broker.GroupSeparator)
	return invalid("the pull-group %q has no queue to move messages into; send them to topic://%s, where every group gets them", name, topic)
}

// checkNotSetAside refuses to retry a letter that a pull could not carry. Its topic's other groups have had it, so it cannot go there.
func (c *call) checkNotSetAside(letter *stored) error {
	origin := letter.Origin
	if origin.Queue != origin.Address+broker.GroupSeparator && !c.isPullGroup(origin.Queue) {
		return nil
	}
	return fail(http.StatusConflict, "message %d is a copy of one that a pull from the topic %q could not carry, and has no queue to go back to: "+
		"move it to a queue that another protocol reads, or mend the cause and rewind the group to before it was sent", letter.Position, origin.Address)
}
