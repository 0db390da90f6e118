//go:build interop

package console

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAScheduleIsFoundFromItsQueueAndDeleted(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	broker.Connect().Sender("reports").Send(Small.Message("daily", Property("AMQ_SCHEDULED_PERIOD", "86400000"), Property("AMQ_SCHEDULED_REPEAT", "2")))
	w := open(t, broker, "", "#/queues/reports")
	w.sees(why, "Scheduled", "sends its next message")
	w.click("See the schedules")
	w.sees("tbody tr", "reports", "3 times, 86400000 ms apart")
	w.click("Delete the schedule for reports")
	w.sees(dialog, "will send nothing more", "reports")
	w.click("Delete the schedule")
	w.sees("main", "No schedules")
}
