package operating

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func field(name, value string) string { return fmt.Sprintf("{%q:%q}", name, value) }

func TestWhatWasShownIsRefusedAfterARestartOrANewLeader(t *testing.T) {
	for name, arrange := range map[string]func(*testing.T) (broker *Broker, change func() *Broker){
		"restart": func(t *testing.T) (*Broker, func() *Broker) {
			broker := Start(t, "")
			return broker, func() *Broker {
				broker.Restart()
				return broker
			}
		},
		"new leader": func(t *testing.T) (*Broker, func() *Broker) {
			leader, followers := StartCluster(t, "").Roles()
			return leader.Broker, func() *Broker {
				followers[0].Lead()
				return followers[0].Broker
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, change := arrange(t)
			d := desk{Broker: broker, t: t}
			d.Connect().Sender("work").Send(numbered(2)...)
			connection := d.do("GET connections").text("items.0.id")
			purge := field("plan", d.do("POST queues/work/purge", `{"dry_run":true}`).text("plan"))
			deletion := field("plan", d.do("GET queues/work").text("contents.plan"))

			d.Broker = change()
			d.await("GET /readyz", "ready", "state")
			bystander := d.Connect().Sender("work")
			d.refused(404, "DELETE connections/"+connection, "", "no connection")
			d.refused(409, "POST queues/work/purge", purge, "restarted, or its leader has changed")
			d.refused(409, "DELETE queues/work", deletion, "restarted, or its leader has changed")
			bystander.Send(Small.Message("m3"))
			Equal(t, "the messages", d.labels("work"), Labels("m", 3))
		})
	}
}

func TestAPlanByIdsOrFilterCoversNoNeighbour(t *testing.T) {
	d := start(t, "")
	d.send("work", numbered(5)...)
	ids := d.all("GET queues/work/messages?limit=9", "id")
	for _, selection := range []string{fmt.Sprintf(`"ids":[%q,%q]`, ids[0], ids[4]), `"filter":"n = 2 OR n = 4"`} {
		plan := d.do("POST queues/work/purge", `{"dry_run":true,`+selection+`}`).text("plan")
		Equal(t, "purged by "+selection, d.do("POST queues/work/purge", field("plan", plan)).text("purged"), "2")
		Equal(t, "purged again", d.do("POST queues/work/purge", field("plan", plan)).text("purged"), "0")
	}
	Equal(t, "the messages", d.labels("work"), []string{"m3"})
}

func TestAMalformedPlanIsNotTakenForNone(t *testing.T) {
	d := start(t, "")
	d.send("work", numbered(1)...)
	ofMessages, ofContents := d.do("POST queues/work/purge", `{"dry_run":true}`).text("plan"), d.do("GET queues/work").text("contents.plan")
	for _, plan := range []string{"", "?", ofContents} {
		d.refused(400, "POST queues/work/purge", field("plan", plan), "plan")
	}
	for _, plan := range []string{"", "?", ofMessages} {
		d.refused(400, "DELETE queues/work", field("plan", plan), "plan")
	}
	d.refused(400, "DELETE queues/work", `{"plan":null}`, "null")
	d.refused(400, "POST queues/work/groups/g/skip", field("head", ""), "head")
	d.refused(400, "POST queues/work/pause", field("queue_id", ""), "queue_id")
	Equal(t, "the queue", d.do("GET queues/work").text("depth", "paused"), "1 false")
}

func TestPauseAndFilterAreRefusedOnANamesake(t *testing.T) {
	d := start(t, "")
	id := d.do("PUT queues/news::audit").text("id")
	Equal(t, "the queue that was shown", d.do("POST queues/news::audit/pause", field("queue_id", id)).text("paused"), "true")
	d.Delete("news::audit")
	d.do("PUT queues/news::audit")
	d.refused(409, "POST queues/news::audit/pause", field("queue_id", id), "not the one that was shown")
	d.refused(409, "PUT queues/news::audit/filter", fmt.Sprintf(`{"filter":"n = 1","queue_id":%q}`, id), "not the one that was shown")
	Equal(t, "its namesake", d.do("GET queues/news::audit").text("paused", "filter"), "false <nil>")
}

func TestARestoredBackupGivesOutNoIdAgain(t *testing.T) {
	d := start(t, "")
	d.send("work", Small.Message("saved"))
	backup, data := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
	_, content := d.fetch(http.StatusOK, "GET backup", "")
	Check(t, os.WriteFile(backup, []byte(content), 0o600))
	d.run("restore", backup, "--data", data)
	d.Restart()
	restored := desk{Broker: New(t, data, ""), t: t}
	restored.Start()

	var messages, consumers []string
	for _, each := range []desk{d, restored} {
		each.send("work", Small.Message("later"))
		each.Connect().Receiver("work", NoCredit)
		messages = append(messages, each.do("GET queues/work/messages").text("items.1.id"))
		consumers = append(consumers, each.do("GET consumers").text("items.0.id"))
		Mentions(t, each.run("status"), "In: 1 enqueued, 1 recovered at the start")
		Equal(t, "the recovered", each.metrics()[`towline_queue_recovered_total{queue="work"}`], "1")
	}
	Equal(t, "whether the consumers have one id", consumers[0] == consumers[1], false)
	Mentions(t, restored.fails(1, "message", "delete", "work", messages[0], "--yes"), "no message")
	Equal(t, "the messages", restored.labels("work"), []string{"saved", "later"})
}
