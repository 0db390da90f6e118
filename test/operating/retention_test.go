package operating

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

var retains = policy(`retain = "1h"`, "partitions = 2")

// billing is the pull group orders::billing at one partition.
func billing(partition int) RocketQueue {
	return RocketQueue{Topic: "orders", Group: "billing", Number: partition}
}

// commitAt makes the pull group orders::billing, or moves it, with an offset for each partition.
func (d desk) commitAt(offsets ...int) {
	d.t.Helper()
	peer := d.Rocket("committer")
	for partition, offset := range offsets {
		peer.Do(billing(partition).Commit(offset))
	}
	peer.Close()
}

func (d desk) retained(query string) []string {
	d.t.Helper()
	return d.all("GET topics/orders/messages?limit=2&"+query, "subject")
}

// nextMoment returns a time that is after all that has happened, and not after what follows.
func nextMoment() time.Time {
	time.Sleep(2 * time.Millisecond)
	defer time.Sleep(2 * time.Millisecond)
	return time.Now()
}

func TestATopicShowsAndListsWhatItRetains(t *testing.T) {
	d := start(t, policy(`retain = "1h"`, "partitions = 2", "retain_messages = 6"))
	messages := numbered(7)
	d.send("topic://orders", messages[:4]...)
	middle := nextMoment()
	d.send("topic://orders", append(messages[4:], Small.Message("later", Delay(time.Hour)))...)
	d.await("GET topics/orders", "6 1 1", "retention.messages", "retention.delayed", "retention.dropped.bounds")
	Mentions(t, d.run("topic", "show", "orders"),
		"Retained: 6 messages", "Delayed: 1", "Policy: retain 1h0m0s, retain_messages 6, 2 partitions", "Dropped: 1 over a bound", "\n0 1 4 3 ", "\n1 0 3 3 ")
	Mentions(t, d.run("status"), "Retained: 6 messages", "dropped: 1 over a bound")
	Mentions(t, d.run("topic", "list"), "RETAINED", " 6 ")

	stamp := url.QueryEscape(middle.Format(time.RFC3339Nano))
	Equal(t, "all", d.retained(""), []string{"m2", "m3", "m4", "m5", "m6", "m7"})
	Equal(t, "since", d.retained("since="+stamp), []string{"m5", "m6", "m7"})
	Equal(t, "until, with a filter", d.retained("since=1h&filter=n<>3&until="+stamp), []string{"m2", "m4"})
	Equal(t, "delayed", d.retained("state=delayed"), []string{"later"})
	d.refused(400, "GET topics/orders/messages?since=1h&until=2h", "", "is after until")
	d.refused(400, "GET topics/orders/messages?since=soon", "", "since", "neither")
	d.refused(404, "GET topics/absent/messages", "", "no topic")
	d.refused(404, "GET topics/orders/messages/5", "", "retains no message")

	listed := d.run("message", "list", "topic://orders", "--since", "10 minutes ago", "--filter", "n = 4")
	id := strings.Fields(strings.Split(listed, "\n")[1])[0]
	Mentions(t, d.run("message", "show", "topic://orders", id), "State: retained", "offset 1 of partition 1", "Subject: m4")
	body, _ := d.exit(0, d.command("message", "body", "topic://orders", id))
	Equal(t, "the body", body, string(messages[3].GetData()))
	id = d.do("GET topics/orders/messages?state=delayed").text("items.0.id")
	Mentions(t, d.run("message", "list", "topic://orders", "--delayed"), id)
	Mentions(t, d.run("message", "show", "topic://orders", id), "State: delayed", "Deliveries: 0,")
	Mentions(t, d.fails(1, "message", "list", "orders"), "topic://orders")
	Mentions(t, d.fails(2, "message", "delete", "topic://orders", "--all"), "topic purge orders")
	Mentions(t, d.fails(2, "message", "list", "orders::g", "--since", "1h"), "topic://orders")

	series := d.metrics()
	for name, want := range map[string]string{
		`topic_retained_messages{topic="orders"}`: "6", `topic_delayed_messages{topic="orders"}`: "1", `retained_dropped_total{cause="bounds"}`: "1",
		`topic_retained_dropped_total{cause="bounds",topic="orders"}`: "1", `partition_first_offset{partition="0",topic="orders"}`: "1",
	} {
		Equal(t, name, series["towline_"+name], want)
	}
}

func TestAPullGroupAppearsWhereSubscriptionsDo(t *testing.T) {
	d := start(t, retains)
	d.commitAt(0, 0)
	d.send("topic://orders", numbered(6)...)
	d.commitAt(1, 0)
	Mentions(t, d.run("why", "orders::billing"), "not-pulled: Nobody pulls the partitions 0, 1", "Next: towline queue show orders::billing")
	Mentions(t, d.run("status"), "1 pull group", "Lag: 5 messages", "Messages: 0 (", "PULL-GROUP HOLDS", "orders::billing 5 ", "not since the start")

	worker := d.Rocket("worker-1").Join("billing", "orders", "*")
	worker.Take(billing(1).Peek(0), 3)
	Mentions(t, d.run("queue", "list", "--topic", "orders"), "orders::billing 5 2 0 0 0 3 1 ", "pull-group")
	Mentions(t, d.run("queue", "show", "orders::billing"), "Lag: 5 (2 to pull, 3 pulled and not committed)", "\n0 1 3 2 ", "\n1 0 3 3 ", "ago worker-1\n")
	Equal(t, "its messages", d.labels("orders::billing"), []string{"m2", "m3", "m4", "m5", "m6"})
	id := d.do("GET queues/orders::billing/messages").text("items.0.id")
	Mentions(t, d.run("why", "orders::billing"), "uncommitted:", `"worker-1"`, "Next: towline message show orders::billing "+id)
	Mentions(t, d.run("message", "show", "orders::billing", id), "State: in-flight")
	series := d.metrics()
	for name, want := range map[string]string{
		`pull_group_lag_messages{group="orders::billing"}`: "5", `pull_group_consumers{group="orders::billing"}`: "1",
		`cursor_offset{group="orders::billing",partition="0"}`: "1", `cursor_lag_messages{group="orders::billing",partition="1"}`: "3",
		`pull_group_passed_total{group="orders::billing",reason="acknowledged"}`: "1", `topic_unfinished_messages{topic="orders"}`: "5",
		`queue_bytes{queue="orders::billing"}`: "", `queue_bytes{queue="#"}`: "0",
	} {
		Equal(t, name, series["towline_"+name], want)
	}

	Mentions(t, d.run("queue", "pause", "orders::billing"), "Paused the pull-group")
	held := worker.Start(billing(0).Pull(1))
	Mentions(t, d.run("why", "orders::billing"), "paused:")
	Equal(t, "whether a paused group's pull is answered", held.IsAnswered(), false)
	d.run("queue", "resume", "orders::billing")
	Equal(t, "the messages of the held pull", len(worker.Messages(held.Expect(0))), 2)
	worker.Close()
	d.await("GET queues/orders::billing", "0 5 false", "consumers", "ready", "cursors.1.active")
	Mentions(t, d.run("queue", "show", "orders::billing"), "worker-1 (stopped)")

	Mentions(t, d.run("queue", "purge", "orders::billing", "--yes"), "5 messages", "goes on retaining")
	d.Kill()
	d.Start()
	Equal(t, "the lag", d.do("GET queues/orders::billing").text("depth", "cursors.0.offset"), "0 3")
	Mentions(t, d.run("queue", "delete", "orders::billing", "--yes"), "with its offsets")
	Equal(t, "what the topic retains", len(d.retained("")), 6)
}

func TestCommandsThatNeedAQueueSayWhatToDoWithAPullGroup(t *testing.T) {
	d := start(t, retains)
	d.commitAt(0, 0)
	d.send("topic://orders", numbered(1)...)
	d.send("work", numbered(1)...)
	for line, advice := range map[string]string{
		"queue filter orders::billing n=1":                   "its consumers give theirs",
		"queue create orders::billing":                       "another group name",
		"message delete orders::billing --filter n=1 --yes":  "queue purge",
		"message move orders::billing --all --to work --yes": "--from earliest",
		"message retry orders::billing --all --yes":          "rewind",
		"message move work --all --to orders::billing --yes": "topic://orders",
		"consumer list orders::billing":                      "queue show",
		"group list orders::billing":                         "queue show",
	} {
		Mentions(t, d.fails(1, strings.Fields(line)...), advice)
	}
	d.refused(409, "POST queues/orders::billing/messages", "", "RocketMQ")
	Equal(t, "the depths", d.all("GET queues?limit=10", "name", "depth"), []string{"orders::billing 1", "work 1"})
}

func TestAPullGroupIsRewoundToATimeInTheOperatorsZone(t *testing.T) {
	d := start(t, retains)
	messages := numbered(6)
	d.send("topic://orders", messages[:2]...)
	middle := nextMoment()
	d.send("topic://orders", messages[2:]...)
	d.commitAt(3, 2)
	rewind := func(to string, flags ...string) []string {
		return append([]string{"queue", "rewind", "orders::billing", "--to", to}, flags...)
	}
	Mentions(t, d.fails(2, rewind("2h")...), "retains nothing from before", "5 messages again", "--yes")
	Mentions(t, d.run(rewind("-1d", "--dry-run")...), "Nothing was done")
	Mentions(t, d.run(rewind("now")...), "none comes again")
	Mentions(t, d.fails(1, rewind("2999-01-01", "--yes")...), "in the future")
	Mentions(t, d.fails(2, rewind("2", "--yes")...), "--to", "no unit")
	d.refused(400, "POST queues/orders::billing/rewind", "", `"to"`)
	d.refused(400, "POST queues/orders::billing/rewind", `{"to":"start","plan":"x"}`, "plan")
	Equal(t, "the lag after the questions", d.labels("orders::billing"), []string{"m6"})

	// Tokyo has had this offset, and no summer time, since 1952.
	tokyo := middle.In(time.FixedZone("", 9*60*60))
	command := d.command(rewind(tokyo.Format("2006-01-02 15:04:05.000"), "--yes")...)
	command.Env = append(command.Env, "TZ=Asia/Tokyo")
	said, _ := d.exit(0, command)
	Mentions(t, said, middle.UTC().Format(time.RFC3339), "zone (UTC+09:00)", "3 messages again", "besides 1 ")
	d.Kill()
	d.Start()
	Equal(t, "the lag", d.labels("orders::billing"), []string{"m3", "m4", "m5", "m6"})
	Equal(t, "where a consumer starts", d.Rocket("worker").Offset(billing(0).Request(14)), 1)
}

func TestRetentionFollowsTheTopicsPermissions(t *testing.T) {
	d := start(t, retains)
	d.commitAt(0, 0)
	d.send("topic://orders", numbered(1)...)
	id := d.do("GET topics/orders/messages").text("items.0.id")
	d.RestartWith(retains + account(t, "reader", `browse = ["orders"]`) + account(t, "manager", `manage = ["orders"]`))
	reader, manager := d.as("reader"), d.as("manager")
	for _, path := range []string{"topics/orders/messages", "topics/orders/messages/" + id, "topics/orders/messages/" + id + "/body", "queues/orders::billing/messages"} {
		reader.fetch(200, "GET "+path, "")
		manager.refused(403, "GET "+path, "", "browse")
	}
	for path, body := range map[string]string{"topics/orders/purge": "", "queues/orders::billing/rewind": `{"to":"start"}`} {
		reader.refused(403, "POST "+path, body, "manage")
		manager.do("POST "+path, body)
	}
}

func TestStatusNamesTheGroupThatFillsTheDisk(t *testing.T) {
	d := start(t, retains)
	d.commitAt(0, 0)
	d.send("topic://orders", Size(1<<20).Messages(Labels("m", 8))...)
	d.RestartWith(retains + "[limits]\ndisk = '6MiB'")
	d.await("GET /readyz", "refusing", "state")
	Mentions(t, d.run("status"), "refusing sends", "orders::billing 8 8.0 MiB", "towline queue delete")
	d.run("queue", "delete", "orders::billing", "--yes")
	d.await("GET /readyz", "ready", "state")
	Equal(t, "the holders", fmt.Sprint(d.do("GET status").at("retained.holders")), "[]")
}

func TestALetterThatAPullCouldNotCarryIsMovedAndNotRetried(t *testing.T) {
	d := start(t, policy(`retain = "1h"`, "partitions = 1"))
	d.commitAt(0)
	d.send("topic://orders", Size(17<<20).Message("huge"), Small.Message("small"))
	d.Rocket("worker").Take(billing(0).Peek(0), 1)
	d.await("GET queues/DLQ/messages", "orders::billing", "items.0.origin.queue")
	Mentions(t, d.fails(1, "message", "retry", "DLQ", "--all", "--yes"), "could not carry", "move it", "rewind")
	d.run("queue", "create", "large")
	d.run("message", "move", "DLQ", "--all", "--to", "large", "--yes")
	Equal(t, "what was moved", d.labels("large"), []string{"huge"})
	Equal(t, "what the topic retains", d.retained(""), []string{"huge", "small"})
}

func TestASubscriptionIsRewoundAndANewOneStartsFromTheEarliest(t *testing.T) {
	d := start(t, Policy("orders", `retain = "1h"`))
	d.run("queue", "create", "orders::audit", "--filter", "n <> 2")
	d.send("topic://orders", numbered(4)...)
	receiver := d.Connect().Receiver("orders::audit", NoCredit)
	receiver.Grant(2)
	receiver.Consume("m1", "m3")
	receiver.Close()
	Mentions(t, d.fails(2, "queue", "rewind", "orders::audit", "--to", "start"), "Of 4 retained messages", "its filter matches")
	plan := d.do("POST queues/orders::audit/rewind", `{"to":"1h","dry_run":true}`)
	done := d.do("POST queues/orders::audit/rewind", fmt.Sprintf(`{"to":"1h","plan":%q}`, plan.text("plan")))
	Equal(t, "the result", done.text("to", "replayed", "waiting"), plan.text("to")+" 2 1")
	Equal(t, "its messages", d.labels("orders::audit"), []string{"m1", "m3", "m4"})

	Mentions(t, d.run("queue", "create", "orders::late", "--from", "earliest", "--filter", "n > 1"), "with 3 messages")
	Equal(t, "the new group's messages", d.labels("orders::late"), []string{"m2", "m3", "m4"})
	Mentions(t, d.fails(1, "queue", "create", "work", "--from", "earliest"), "only a subscription")
	Mentions(t, d.fails(1, "queue", "create", "orders::other", "--from", "2h"), "rewind")
	d.run("queue", "create", "plain::audit")
	Mentions(t, d.fails(1, "queue", "rewind", "plain::audit", "--to", "start", "--yes"), "policy", "retain")
	Mentions(t, d.run("topic", "show", "plain"), "no policy sets retain")
	d.run("queue", "create", "work")
	Mentions(t, d.fails(1, "queue", "rewind", "work", "--to", "start", "--yes"), "subscription")
}

func TestRewindingAVirtualTopicsQueueNeedsTheTopicToo(t *testing.T) {
	const queue = "Consumer.a.VirtualTopic.orders"
	d := start(t, retains+account(t, "owner", `manage = ["#"]`, `create = ["#"]`, `send = ["#"]`)+account(t, "team", `manage = ["Consumer.a.#"]`))
	owner := d.as("owner")
	owner.do("POST topics/VirtualTopic.orders/messages", `{"text":"early"}`)
	Equal(t, "its topic and depth", owner.do("PUT queues/"+queue).text("topic", "depth"), "VirtualTopic.orders 0")
	d.as("team").refused(403, "POST queues/"+queue+"/rewind", `{"to":"start"}`, "needs manage")
	Mentions(t, owner.run("queue", "rewind", queue, "--to", "start", "--yes"), "Rewound the queue", "1 message again")
}
