package admin

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/queue"
)

const maxIDs = 1000

// intervention is a purge, a move or a retry in progress.
type intervention struct {
	*call
	selector *filter.Filter
	ids      *idSet
	through  uint64
	// plan is what the operator confirmed, or nil.
	plan *core.Plan
	// survey becomes a dry run's plan.
	survey  *core.Survey
	outcome api.Outcome

	// admit may change a chosen message, or say why it must stay. It may be nil.
	admit func(*stored) error
	apply func(core.Selection) (int, error)
	// left is why the first message had to stay.
	left   error
	chosen []queue.Message
}

// begin checks a selection, and fixes the last message that it can apply to.
func (c *call) begin(selection *api.Selection) (*intervention, *core.Status, error) {
	if c.isPullGroup(c.name) {
		return nil, nil, errTakingFromGroup(c.name)
	}
	work := &intervention{call: c}
	status, err := work.find(selection)
	if err != nil {
		return nil, nil, err
	}
	work.through = status.Queue.Last
	if selection.Through != "" {
		through, err := strconv.ParseUint(selection.Through, 10, 64)
		if err != nil {
			return nil, nil, invalid("through must be a message's position, and is %.50q", selection.Through)
		}
		work.through = min(work.through, through)
	}
	work.outcome = api.Outcome{Through: strconv.FormatUint(work.through, 10), DryRun: selection.DryRun}
	if selection.IDs != nil {
		if len(selection.IDs) == 0 || len(selection.IDs) > maxIDs {
			return nil, nil, invalid("ids must have from 1 to %d ids; leave it out to choose every message", maxIDs)
		}
		work.ids = newIDSet(selection.IDs)
		c.note("ids", fmt.Sprintf("%.1000s", fmt.Sprint(selection.IDs)))
	}
	if selection.Filter != nil {
		// What a filter matches tells what the messages hold.
		if err := c.need(auth.Browse, c.name); err != nil {
			return nil, nil, err
		}
		work.selector, err = c.compile(*selection.Filter)
		if err != nil {
			return nil, nil, err
		}
		if work.selector == nil {
			return nil, nil, invalid("the filter is blank; leave it out to choose every message")
		}
		c.noteFilter(work.selector)
	}
	return work, &status, nil
}

// find looks the queue up, and refuses a plan that is malformed or stale.
func (w *intervention) find(selection *api.Selection) (status core.Status, err error) {
	if selection.Plan != nil {
		w.plan, err = decodePlan(*selection.Plan)
		if err != nil {
			return status, err
		}
	}
	status, w.survey, err = w.operator.BeginSurvey(w.name, w.plan)
	return status, err
}

func (w *intervention) run() (api.Outcome, error) {
	pass := walk{queue: w.name, through: w.through, each: w.consider, afterSlice: w.flush}
	var err error
	if w.ids != nil {
		err = w.walkIDs(w.ids, pass)
	} else {
		err = w.walk(pass)
	}
	done := w.outcome.Matched > 0 && !w.outcome.DryRun
	if done {
		err = cmp.Or(err, w.operator.Sync(w.ctx))
	}
	w.finish()
	switch {
	case err != nil && done:
		err = fmt.Errorf("stopped after %d messages: %w", w.outcome.Matched, err)
	case err != nil || w.outcome.Matched > 0:
	case w.left != nil:
		err = w.left
	case w.ids != nil && w.outcome.InFlight > 0:
		err = fail(http.StatusConflict, "the chosen messages are in flight; close their consumers first")
	case w.ids != nil && w.selector == nil:
		err = fail(http.StatusNotFound, "%q has no message with any of these ids", w.name)
	}
	return w.outcome, err
}

func (w *intervention) finish() {
	if w.outcome.DryRun {
		w.outcome.Plan, w.outcome.Unplanned = encodePlan(&w.survey.Plan), w.survey.Unplanned
	}
	w.note("messages", w.outcome.Matched, "dry_run", w.outcome.DryRun)
}

func (w *intervention) consider(each *stored) error {
	chosen := w.chooses(each)
	if chosen && !w.outcome.DryRun {
		w.chosen = append(w.chosen, each.Message)
		return nil
	}
	// A walk by ids does not show the messages that it passes.
	if !chosen || w.ids != nil {
		w.survey.Skip()
	}
	if chosen {
		w.survey.Choose(each.Position)
		w.outcome.Matched++
	}
	return nil
}

func (w *intervention) chooses(each *stored) bool {
	inFlight := each.State == "in-flight"
	if !inFlight && w.plan != nil && !w.plan.Covers(each.Position) {
		return false
	}
	if !each.matches(w.selector) {
		return false
	}
	if inFlight {
		w.outcome.InFlight++
		return false
	}
	if w.admit == nil {
		return true
	}
	reason := w.admit(each)
	if reason == nil {
		return true
	}
	w.outcome.Left++
	if w.left == nil {
		w.left, w.outcome.LeftReason = reason, reason.Error()
	}
	return false
}

func (w *intervention) flush() error {
	count, err := w.apply(core.Selection{Queue: w.name, Messages: w.chosen, Plan: w.plan})
	w.outcome.Matched += count
	w.chosen = w.chosen[:0]
	return err
}

// restoreFields reads again what a route's backlog does not keep. Any message
// with an origin may have passed through one.
func (w *intervention) restoreFields(each *stored) error {
	if w.outcome.DryRun || (each.Origin == nil && !isBacklog(w.name)) || each.load() != nil {
		return nil
	}
	group, _ := each.view.GroupID()
	each.Priority, each.Group, each.ClosesGroup = each.view.Priority(), bytes.Clone(group), len(group) > 0 && each.view.ClosesGroup()
	// Without one of its own, it keeps the ordering group that a policy gave it.
	if ordering, _ := each.view.OrderingGroup(); len(ordering) > 0 {
		each.Ordering = bytes.Clone(ordering)
	}
	return nil
}

func purgeMessages(c *call, selection *api.Selection) (outcome api.Outcome, err error) {
	if c.isPullGroup(c.name) {
		return c.purgeGroup(selection)
	}
	work, status, err := c.begin(selection)
	if err != nil {
		return outcome, err
	}
	whole := work.selector == nil && work.ids == nil && selection.Through == ""
	switch {
	case whole && !selection.DryRun:
		outcome, err = work.purgeAll(status)
	case whole && work.plan == nil:
		outcome, err = work.surveyAll()
	default:
		work.apply = c.operator.Remove
		outcome, err = work.run()
	}
	if !selection.DryRun {
		outcome.Purged = new(outcome.Matched)
	}
	return outcome, err
}

// surveyAll is the dry run of purgeAll. Neither reads a message.
func (w *intervention) surveyAll() (api.Outcome, error) {
	err := w.operator.SurveyWaiting(w.ctx, w.name, w.survey)
	w.outcome.Matched, w.outcome.InFlight = w.survey.Planned+w.survey.Unplanned, w.survey.InFlight
	w.finish()
	return w.outcome, err
}

func (w *intervention) purgeAll(status *core.Status) (api.Outcome, error) {
	count, err := w.operator.Purge(w.ctx, w.name, w.plan)
	w.outcome.Matched, w.outcome.InFlight = count, int(status.Queue.InFlight)
	w.finish()
	return w.outcome, err
}

func moveMessages(c *call, move *api.Move) (api.Outcome, error) {
	c.note("to", fmt.Sprintf("%.1024s", move.To))
	if err := c.checkTarget(move.To); err != nil {
		return api.Outcome{}, err
	}
	work, _, err := c.begin(&move.Selection)
	if err != nil {
		return api.Outcome{}, err
	}
	work.admit = work.restoreFields
	work.apply = func(chosen core.Selection) (int, error) { return c.operator.Move(chosen, move.To) }
	return work.run()
}

// checkTarget keeps a mistyped name from becoming a queue. With routes, a name
// that is unknown here may be another broker's queue.
func (c *call) checkTarget(name string) error {
	switch {
	case name == "":
		return invalid(`the field "to" must name a queue or a subscription`)
	case name == c.name:
		return invalid("the messages are in %q already", name)
	case isBacklog(name):
		return invalid("messages cannot be moved into a route's backlog; name the queue that they are for")
	}
	if err := c.need(auth.Send, name); err != nil {
		return err
	}
	status, missing := c.operator.Status(broker.Queue, name)
	if status.Kind == broker.PullGroup {
		return errMovingIntoGroup(name)
	} else if missing == nil && !status.Durable {
		return fail(http.StatusConflict, "the %s %q is temporary, and would take the messages with it", status.Kind, name)
	} else if missing == nil {
		return nil
	}
	if !c.operator.Forwards() {
		return fmt.Errorf("%w; create it first", missing)
	}
	return c.need(auth.Create, name)
}

func retryMessages(c *call, selection *api.Selection) (api.Outcome, error) {
	work, status, err := c.begin(selection)
	if err != nil {
		return api.Outcome{}, err
	}
	verdicts := map[string]error{}
	work.admit = func(each *stored) error {
		if status.Kind == broker.Outbox {
			return work.restoreFields(each)
		}
		if !each.IsDeadLetter() {
			return fail(http.StatusConflict, "message %d is no dead letter", each.Position)
		}
		verdict, known := verdicts[each.Origin.Queue]
		if !known {
			verdict = c.checkOrigin(each)
			verdicts[each.Origin.Queue] = verdict
		}
		if verdict != nil {
			return verdict
		}
		return work.restoreFields(each)
	}
	work.apply = c.operator.Retry
	return work.run()
}

func (c *call) checkOrigin(letter *stored) error {
	if err := c.need(auth.Send, letter.Origin.Address); err != nil {
		return err
	}
	if err := c.checkNotSetAside(letter); err != nil {
		return err
	}
	if _, err := c.operator.Status(broker.Queue, letter.Origin.Queue); err != nil {
		return fail(http.StatusConflict, "message %d came from %q, which is gone: move it instead", letter.Position, letter.Origin.Queue)
	}
	return nil
}
