package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/admin/api"
)

func newScheduleCommand() *cobra.Command {
	var asked listing
	list := newOperator("list", "List the messages that repeat or follow a cron expression", func(o *operator, _ []string) error {
		return printList(o, &asked, "/schedules", url.Values{}, "ID KIND DESTINATION WHEN FIRED NEXT JOB HINDRANCE", func(each api.Schedule) []any {
			return []any{each.ID, each.Kind, each.Destination, scheduleText(&each), each.Fired, momentText(each.Next), each.JobID, each.Hindrance}
		})
	})
	asked.addFlags(list.Command, 0, "keep those whose destination has this `TEXT`")
	return newFamily("schedule", "List and delete schedules", list,
		newOperator("delete ID", "Delete a schedule by its id, or all that have this job id; copies already sent stay", deleteSchedule).destructive())
}

func scheduleText(schedule *api.Schedule) string {
	var parts []string
	if schedule.Cron != "" {
		parts = append(parts, fmt.Sprintf("cron %q", schedule.Cron))
	}
	period := fmt.Sprintf("%d ms", schedule.PeriodMillis)
	switch {
	case schedule.Repeat < 0:
		parts = append(parts, "every "+period)
	case schedule.Repeat > 0:
		parts = append(parts, fmt.Sprintf("%d times, %s apart", schedule.Repeat+1, period))
	case schedule.Cron == "":
		parts = append(parts, "once")
	}
	return strings.Join(parts, ": ")
}

func deleteSchedule(o *operator, arguments []string) error {
	if !o.yes {
		if err := o.confirm("This deletes the schedule %s, which then sends no more messages.", arguments[0]); err != nil {
			return err
		}
	}
	deleted, err := ask[api.Deleted](o, http.MethodDelete, pathOf("schedules", arguments[0]), nil)
	if err != nil {
		return err
	}
	return o.say(deleted, "Deleted %s.", counted(deleted.Count, "schedule"))
}
