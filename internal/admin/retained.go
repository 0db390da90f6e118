package admin

import (
	"cmp"
	"math"
	"net/http"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/core"
)

// parseMoment returns epoch milliseconds, or 0 for the start.
func parseMoment(field, text string) (int64, error) {
	moment, err := api.ParseMoment(text, time.Now().UTC())
	if err != nil {
		return 0, invalid("%s: %v", field, err)
	}
	if moment.Time.IsZero() {
		return 0, nil
	}
	return moment.Time.UnixMilli(), nil
}

// parseEnd is parseMoment for an upper bound, where 0 would mean none.
func parseEnd(field, text string) (int64, error) {
	end, err := parseMoment(field, text)
	if err == nil && end == 0 {
		return 0, invalid("%s is the start, and no message comes before that; give a time or a duration, or leave it out", field)
	}
	return end, err
}

// window reads the parameters that choose among a topic's messages.
func (c *call) window() (window core.Window, err error) {
	state, stateErr := c.choice("state", "retained", "delayed")
	var sinceErr, untilErr error
	if text := c.query.Get("since"); text != "" {
		window.Since, sinceErr = parseMoment("since", text)
	}
	if text := c.query.Get("until"); text != "" {
		window.Until, untilErr = parseEnd("until", text)
	}
	window.Delayed = state == "delayed"
	switch err = cmp.Or(stateErr, sinceErr, untilErr); {
	case err != nil:
	case window.Delayed && window.Since+window.Until > 0:
		err = invalid("since and until are times at which messages became visible, which delayed ones have not; leave them out")
	case window.Until != 0 && window.Since > window.Until:
		err = invalid("since, %s, is after until, %s; a duration counts back from now", stampOf(window.Since), stampOf(window.Until))
	}
	return window, err
}

func stampOf(milliseconds int64) string { return timeOf(milliseconds).Format(time.RFC3339) }

// walkOfTopic is over all that a window has. A page's limit and time end it, if messages keep coming.
func walkOfTopic(name string, window core.Window) walk {
	return walk{queue: name, window: &window, through: math.MaxUint64 - 1}
}

func browseRetained(c *call) (api.Page[api.Message], error) {
	window, err := c.window()
	if err != nil {
		return api.Page[api.Message]{}, err
	}
	return c.browse(func() (walk, error) { return walkOfTopic(c.name, window), nil })
}

// withRetained is withMessage for the call's topic.
func (c *call) withRetained(use func(*stored) error) error {
	id := c.request.PathValue("id")
	for _, delayed := range []bool{false, true} {
		found, err := c.useFirst(walkOfTopic(c.name, core.Window{Delayed: delayed}), id, use)
		if found || err != nil {
			return err
		}
	}
	return fail(http.StatusNotFound, "the topic %q retains no message %.200q", c.name, id)
}

func showRetained(c *call) (described api.Message, err error) {
	err = c.withRetained(func(found *stored) error {
		described = describeMessage(found, longPreview)
		return nil
	})
	return described, err
}

func downloadRetained(c *call, w http.ResponseWriter) error {
	return c.withRetained(func(found *stored) error { return c.download(w, found) })
}

func purgeRetained(c *call, given *api.RetainedSelection) (api.RetainedOutcome, error) {
	var before int64
	shown, err := decodeOffsets(given.Plan)
	if err == nil && given.Before != nil {
		before, err = parseEnd("before", *given.Before)
	}
	outcome := api.RetainedOutcome{Before: timeOf(before), DryRun: given.DryRun}
	if err != nil {
		return outcome, err
	}
	if !given.DryRun {
		outcome.Matched, outcome.Unfinished, err = c.operator.PurgeLog(c.ctx, c.name, before, shown)
		c.note("messages", outcome.Matched, "dry_run", false)
		return outcome, err
	}
	plan, kept, err := c.operator.PlanLogPurge(c.name, before, shown)
	if err == nil {
		outcome.Matched, outcome.Unfinished, outcome.Plan = plan.Count(), kept, encodeOffsets(plan)
	}
	c.note("messages", outcome.Matched, "dry_run", true)
	return outcome, err
}
