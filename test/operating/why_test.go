package operating

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// explains waits for a cause, and checks the command's account of it.
func (d desk) explains(since time.Time, cause string, arguments []string, words ...string) object {
	d.t.Helper()
	request := "GET queues/" + url.PathEscape(arguments[0]) + "/why"
	if len(arguments) > 1 {
		request += "?message=" + arguments[1]
	}
	var why object
	var printed string
	// The summary can change between the two questions, as a route's cause does with each attempt.
	Eventually(d.t, func() error {
		why, printed = d.await(request, cause, "cause"), d.run(append([]string{"why"}, arguments...)...)
		if line := "Cause: " + cause + ": " + why.text("summary"); !strings.Contains(printed, line) {
			return fmt.Errorf("want a mention of %q in: %s", line, printed)
		}
		return nil
	})
	began, err := time.Parse(time.RFC3339, why.text("since"))
	if Check(d.t, err); began.Before(since.Truncate(time.Second)) || began.After(time.Now()) {
		d.t.Fatalf("the wait began at %v, and the test at %v", began, since)
	}
	Mentions(d.t, printed, append(words, "Message: "+why.text("message"), "Since: 2", "Remedy: "+why.text("remedy"))...)
	return why
}

func TestWhyNamesEachCause(t *testing.T) {
	// Each arrangement gets a queue with two messages, and says which one waits for what.
	for cause, scene := range map[string]struct {
		config  string
		options []Option
		arrange func(d desk)
		waiting int
		// blocked is set where the first message blocks, and consumer where a consumer does.
		blocked, consumer bool
		words             []string
	}{
		"no-consumer": {words: []string{"Start a consumer"}},
		"no-credit":   {arrange: func(d desk) { d.Connect().Receiver("work", NoCredit) }, consumer: true, words: []string{"a credit of 0", "prefetch"}},
		"no-matching-selector": {
			arrange: func(d desk) { d.Connect().Receiver("work", Selector("n = 9")) }, words: []string{"towline consumer list work"},
		},
		"group-owner-busy": {
			options: []Option{Group("g")}, waiting: 1, consumer: true, words: []string{"Group: g", "1 unsettled"},
			arrange: func(d desk) {
				d.Connect().Receiver("work", Prefetch(1)).Expect("m1")
				d.Connect().Receiver("work")
			},
		},
		"predecessor-waiting": {options: []Option{Ordering("o")}, waiting: 1, blocked: true, words: []string{"Next: towline why work 1"}},
		"predecessor-in-flight": {
			options: []Option{Ordering("o")}, arrange: func(d desk) { d.Connect().Receiver("work").Expect("m1") }, waiting: 1, blocked: true, consumer: true,
		},
		"group-held": {
			config: policy("max_deliveries = 1", "on_poison = 'hold'"), options: []Option{Ordering("it's")}, blocked: true,
			arrange: func(d desk) { d.Connect().Receiver("work").Expect("m1").Fail() }, words: []string{`towline group retry work 'it'\''s'`},
		},
		"retry-delay": {
			config: policy("retry_delay = '1h'"), arrange: func(d desk) { d.Connect().Receiver("work").Expect("m1").Fail() }, words: []string{"Until: 2", "(in "},
		},
		"scheduled":        {options: []Option{Delay(time.Hour)}, words: []string{"Until: 2"}},
		"open-transaction": {arrange: func(d desk) { d.Worker().Inbox("work").Take("m1") }, consumer: true, words: []string{"commit"}},
		"in-flight":        {arrange: func(d desk) { d.Connect().Receiver("work").Hold("m1", "m2") }, consumer: true, words: []string{"towline connection list"}},
		"paused":           {arrange: func(d desk) { d.do("POST queues/work/pause") }, words: []string{"towline queue resume work"}},
	} {
		t.Run(cause, func(t *testing.T) {
			d, began := start(t, scene.config), time.Now()
			d.send("work", numbered(2, scene.options...)...)
			ids := d.all("GET queues/work/messages?limit=2", "id")
			if scene.arrange != nil {
				scene.arrange(d)
			}
			if scene.blocked {
				scene.words = append(scene.words, "Blocked by: message "+ids[0])
			}
			if scene.consumer {
				consumer := d.do("GET queues/work/consumers")
				scene.words = append(scene.words, fmt.Sprintf("Consumer: %s of the client %q", consumer.text("items.0.id"), consumer.text("items.0.client_id")))
			}
			d.explains(began, cause, []string{"work", ids[scene.waiting]}, scene.words...)
		})
	}
}

func TestWhyWithoutAMessage(t *testing.T) {
	d := start(t, "")
	d.do("PUT queues/work")
	Mentions(t, d.run("why", "work"), "none: No message waits")
	d.Worker().Send("work", Small.Message("staged"))
	Mentions(t, d.run("why", "work"), "open-transaction", "senders commit")
	id := d.do("POST queues/work/messages").text("message_id")
	Equal(t, "the answer by JMSMessageID", d.run("why", "work", id, "--json"), d.run("why", "work", "--json"))
	Mentions(t, d.fails(1, "why", "work", "12"), "no message 12")
	Mentions(t, d.fails(1, "why", "work", "ID:other"), `no message "ID:other"`)
	Mentions(t, d.fails(1, "why", "absent"), `no queue "absent"`)
}

func TestWhyFollowsAMessageAlongItsRoute(t *testing.T) {
	hub, began := start(t, "name = 'hub'\n[[queue]]\nname = 'work'\n"+policy("max_messages = 1")), time.Now()
	edge := desk{Broker: Start(t, fmt.Sprintf("[routing]\ntargets = [%q]\n", hub.Address)), t: t}
	edge.await("GET routes", "true hub hub 1", "routes.0.connected", "routes.0.broker", "network.0.name", "network.0.queues")
	edge.send("work", Small.Message("fits"), Small.Message("low", Priority(1)), Small.Message("high", Priority(9), Group("g"), Ordering("o")))
	hub.AwaitDepth("work", 1)
	edge.await("GET routes", "2", "routes.0.messages")
	edge.explains(began, "remote-queue-full", []string{"work"}, "max_messages", "towline route list")

	hub.Kill()
	edge.explains(began, "route-down", []string{"work"}, hub.Address)
	backlog := edge.do("GET routes").text("routes.0.backlogs.0.queue")
	Mentions(t, edge.run("route", "list"), hub.Address+" hub down", backlog+" 2 ", "DOWNSTREAM")
	Equal(t, "the route's metrics", edge.metrics()[fmt.Sprintf("towline_route_backlog_messages{target=%q}", hub.Address)], "2")

	// The backlog keeps neither priorities nor groups, and a move restores them.
	edge.do("PUT queues/local")
	Mentions(t, edge.run("message", "retry", backlog, "--all", "--yes"), "Retried 2 messages")
	edge.await("GET routes", "2", "routes.0.messages")
	edge.run("message", "move", backlog, "--all", "--to", "local", "--yes")
	Equal(t, "the groups", edge.do("GET queues/local").text("groups", "ordering_groups"), "1 1")
	edge.Connect().Receiver("local").Consume("high", "low")
}

func TestWhyKnowsThatNoHostIsKnown(t *testing.T) {
	// With one target there would be no host to choose.
	d, began := start(t, fmt.Sprintf("[routing]\ntargets = [%q, %q]\n", silentTarget(t), silentTarget(t))), time.Now()
	d.send("work", Small.Message("m"))
	d.explains(began, "no-host-known", []string{"work"}, "towline route list")
}
