package admin

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/queue"
)

// timetables returns those that the user sees and the search finds, by name.
func (c *call) timetables(asked paging) (found []core.Status, err error) {
	err = eachStatus(c.ctx, c.operator, broker.Queue, func(status *core.Status) {
		if status.Kind == broker.Timetable && asked.finds(status.Topic) && c.sees(status.Name) {
			found = append(found, *status)
		}
	})
	slices.SortFunc(found, func(a, b core.Status) int { return strings.Compare(a.Name, b.Name) })
	return found, err
}

// unlessGone passes over a timetable that was deleted after it was listed.
func unlessGone(err error) error {
	if refusal, is := errors.AsType[*broker.Error](err); is && refusal.Code == broker.NotFound {
		return nil
	}
	return err
}

func listSchedules(c *call) (api.Page[api.Schedule], error) {
	page := api.Page[api.Schedule]{Items: []api.Schedule{}}
	asked, err := c.paging(maxPage)
	if err != nil {
		return page, err
	}
	timetables, err := c.timetables(asked)
	last := byNameAndID.parse(asked.after)
	for index := 0; index < len(timetables) && err == nil; index++ {
		from := &timetables[index]
		page.Total += int(from.Queue.Depth())
		if from.Name < last.name || page.Next != "" {
			continue
		}
		pass := walk{queue: from.Name, through: from.Queue.Last, each: func(each *stored) error {
			if len(page.Items) == asked.limit {
				page.Next = byNameAndID.format(last)
				return errEnough
			}
			last = key{name: from.Name, id: each.Position}
			page.Items = append(page.Items, describeSchedule(from, each))
			return nil
		}}
		if from.Name == last.name {
			pass.from = min(last.id, math.MaxUint64-1) + 1
		}
		err = unlessGone(c.walk(pass))
	}
	return page, err
}

func describeSchedule(from *core.Status, each *stored) api.Schedule {
	kind, name, _ := broker.ScheduledAt(from.Name)
	described := api.Schedule{
		ID: idText(each.Position), Kind: kind.String(), Destination: name,
		Fired: each.Attempts.Deliveries, Next: timeOf(each.Attempts.Due), Size: each.Size,
	}
	if err := each.load(); err != nil {
		described.Hindrance = err.Error()
		return described
	}
	// The properties were checked as the message was sent.
	schedule, _ := each.view.Schedule()
	described.JobID = each.view.JobID()
	described.Cron = schedule.Cron
	described.DelayMillis = schedule.Delay
	described.PeriodMillis = schedule.Period
	described.Repeat = schedule.Repeat
	if from.Queue.Paused {
		described.Hindrance = "an operator has paused " + from.Name
	} else if described.Next.Before(time.Now()) {
		described.Hindrance = from.Hindrance
	}
	return described
}

// deleteSchedule takes a schedule's id, or a job id, which its rounds have too.
func deleteSchedule(c *call) (deleted api.Deleted, err error) {
	id := c.request.PathValue("id")
	timetables, err := c.timetables(paging{})
	if err != nil {
		return deleted, err
	}
	var chosen []core.Selection
	for _, from := range timetables {
		selection := core.Selection{Queue: from.Name}
		err := c.walkIDs(newIDSet([]string{id}), walk{queue: from.Name, through: from.Queue.Last, each: func(each *stored) error {
			selection.Messages = append(selection.Messages, queue.Message{Position: each.Position, Durable: each.Durable})
			return c.need(auth.Manage, from.Name)
		}})
		if err := unlessGone(err); err != nil {
			return deleted, err
		}
		chosen = append(chosen, selection)
	}
	for _, each := range chosen {
		count, err := c.operator.Remove(each)
		deleted.Count += count
		if err := unlessGone(err); err != nil {
			return deleted, err
		}
	}
	if deleted.Count == 0 {
		return deleted, fail(http.StatusNotFound, "there is no schedule %.200q; it may have ended", id)
	}
	c.note("schedules", deleted.Count)
	return deleted, c.operator.Sync(c.ctx)
}
