package operating

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestCountsAddUpToWhatCanBeDrained(t *testing.T) {
	d := start(t, policy("max_deliveries = 1", "on_poison = 'hold'"))
	d.send("work", numbered(5)...)
	Equal(t, "purged", d.Purge("work"), 5)
	// The harness's messages have no timestamp.
	before := time.Now()
	d.send("work", Small.Message("oldest"))
	after := time.Now()
	d.send("work", Small.Message("poison", Ordering("H")), Small.Message("expires", TimeToLive(time.Millisecond)))
	d.AwaitRemoved("work", "expired", 1)
	worker := d.Worker()
	worker.Send("work", Small.Message("undone"))
	worker.Rollback()
	worker.Send("work", Small.Message("committed"))
	worker.Commit()
	worker.Send("work", Small.Message("open"))
	d.send("work", Small.Message("o1", Ordering("O")), Small.Message("o2", Ordering("O")), Small.Message("later", Delay(time.Hour)))
	d.Restart()

	peer := d.Connect()
	receiver := peer.Receiver("work", NoCredit)
	receiver.Grant(2)
	oldest := receiver.Expect("oldest")
	receiver.Expect("poison").Fail()
	states := []string{"depth", "ready", "blocked", "delayed", "held", "in_flight"}
	queue := d.await("GET queues/work", "6 2 1 1 1 1", states...)
	Equal(t, "the broker's counts", d.do("GET status").text(states...), queue.text(states...))
	Equal(t, "the groups that could run", queue.text("runnable_groups"), "1")
	Equal(t, "the messages", d.all("GET queues/work/messages?limit=9", "subject", "state"),
		[]string{"oldest in-flight", "poison held", "committed ready", "o1 ready", "o2 blocked", "later delayed"})

	// The age runs from the first arrival, through the restart and while the message is in flight.
	Eventually(t, func() error {
		least := time.Now().Unix() - after.Unix()
		age, err := strconv.ParseInt(d.do("GET queues/work").text("oldest_seconds"), 10, 64)
		if most := time.Now().Unix() - before.Unix(); err != nil || age < least || age > most {
			t.Fatalf("the age is %d (%v), and should be from %d to %d", age, err, least, most)
		}
		if age < 3 {
			return fmt.Errorf("the age is %d", age)
		}
		return nil
	})

	oldest.Accept()
	d.Resume("work", "H", "retry")
	receiver.Grant(100)
	drained := receiver.Take(4)
	slices.Sort(drained)
	Equal(t, "the drained messages", drained, []string{"committed", "o1", "o2", "poison"})
	d.await("GET queues/work", "1 0 0 1 0 0", states...)
}

func TestListsArePagedAndSearchedAmongTenThousandQueues(t *testing.T) {
	var config strings.Builder
	var names []string
	for index := range 10_000 {
		names = append(names, fmt.Sprintf("Orders.%04d", index))
		fmt.Fprintf(&config, "[[queue]]\nname = %q\n", names[index])
	}
	d := start(t, config.String())
	d.send("Orders.9000", numbered(2)...)
	d.send("Orders.0500", numbered(1)...)
	Equal(t, "all the pages", d.all("GET queues?limit=1000", "name"), names)
	Equal(t, "a search", d.do("GET queues?search=orders.12&limit=2").text("total", "items.0.name", "items.1.name", "next"), "100 Orders.1200 Orders.1201 Orders.1201")
	Equal(t, "pages by depth", d.all("GET queues?sort=depth&limit=1&search=500", "name")[:2], []string{"Orders.0500", "Orders.1500"})
	Equal(t, "the deepest", d.do("GET queues?sort=depth&limit=3").each("items", "name"), []string{"Orders.9000", "Orders.0500", "Orders.0000"})
	Equal(t, "the command's lines", strings.Count(d.run("queue", "list", "--json"), "\n"), 10_000)

	// Not d.metrics, whose linter compares each series with each other one.
	_, metrics := d.fetch(http.StatusOK, "GET /metrics", "")
	Equal(t, "the queues in the metrics, with the sum of the rest", strings.Count(metrics, "\ntowline_queue_consumers{"), 501)
}

func TestDestinationsAreCreatedChangedAndDeleted(t *testing.T) {
	d := start(t, "")
	for _, name := range []string{"a/b c#d%?", "..", "é"} {
		Mentions(t, d.run("queue", "create", name), "exists")
		Equal(t, "the name", parse(t, d.run("queue", "show", name, "--json")).text("name"), name)
		d.run("queue", "delete", name, "--yes")
	}
	d.do("PUT queues/events::audit", `{"filter":"n = 1"}`)
	d.do("PUT queues/events::audit")
	d.refused(409, "PUT queues/events::audit", `{"filter":"n = 2"}`, "another filter")
	d.send("topic://events", numbered(2)...)
	Mentions(t, d.run("queue", "filter", "events::audit", "n = 2"), "keeps its 1 message", "jms:n = 2")
	Mentions(t, d.run("queue", "pause", "events::audit"), "Paused")
	Mentions(t, d.run("topic", "create", "quiet"), "exists")
	d.Restart()

	d.send("topic://events", numbered(2)...)
	Equal(t, "the subscriptions", d.all("GET queues?kind=subscription&topic=events", "name", "filter", "paused", "depth"), []string{"events::audit jms:n = 2 true 2"})
	Equal(t, "the queues", len(d.all("GET queues?kind=queue")), 0)
	Mentions(t, d.run("topic", "list"), "\nevents 1 1 0 ", "\nquiet 0 0 0 ")
	receiver := d.Connect().Receiver("topic://events::audit", Selector("n = 2"))
	receiver.ExpectNothing()
	d.run("queue", "resume", "events::audit")
	receiver.Hold("m1", "m2")

	Mentions(t, d.fails(2, "queue", "delete", "events::audit"), "2 messages", "1 consumer", "--yes")
	Mentions(t, d.fails(2, "topic", "delete", "events"), "1 subscription and 2 messages", "--yes")
	Equal(t, "the depth after refusals", d.Queue("events::audit").Depth, 2)
	d.run("topic", "delete", "events", "-y")
	d.Restart()
	Equal(t, "what remains", append(d.all("GET queues?limit=9", "name"), d.all("GET topics?limit=1", "name")...), []string{"quiet"})
}

func TestGroupsAreListedAndHeldOnesResumed(t *testing.T) {
	d := start(t, policy("max_deliveries = 1", "on_poison = 'hold'"))
	d.send("work", numbered(2, Ordering("a/b"))...)
	receiver := d.Connect().Receiver("work")
	receiver.Expect("m1").Fail()
	for _, name := range []string{"ab", "b", "b1", "b2", "c"} {
		d.send("work", Small.Message(name, Group(name)))
		receiver.Expect(name)
	}
	d.await("GET queues/work/groups?kind=ordering", "a/b true 2", "items.0.name", "items.0.held", "items.0.waiting")
	Equal(t, "the groups that start with b", d.all("GET queues/work/groups?search=b&limit=2", "name", "in_flight", "owner.groups"), []string{"b 1 5", "b1 1 5", "b2 1 5"})
	Equal(t, "the lines for all groups", strings.Count(d.run("group", "list", "work", "--json"), "\n"), 6)
	Equal(t, "the held group", parse(t, d.run("group", "list", "work", "--held", "--json")).text("name"), "a/b")

	d.run("group", "retry", "work", "a/b")
	receiver.Expect("m1").Fail()
	d.await("GET queues/work/why", "group-held", "cause")
	Mentions(t, d.fails(2, "group", "skip", "work", "a/b"), "--yes")
	d.run("group", "skip", "work", "a/b", "--yes")
	receiver.Expect("m2")
	Equal(t, "the dead letter", d.all("GET queues/DLQ/messages?limit=9", "subject", "origin.reason"), []string{"m1 skipped"})
	Mentions(t, d.fails(1, "group", "retry", "work", "a/b"), "no held ordering group")
}

func TestConnectionIsFoundByItsConsumerAndClosed(t *testing.T) {
	d := start(t, "")
	d.send("work", numbered(1)...)
	d.do("PUT queues/other")
	d.Connect().Receiver("other", Browser)
	receiver := d.Connect().Receiver("work", Selector("n > 0"), Prefetch(5))
	receiver.Expect("m1")
	Equal(t, "the consumers", d.all("GET consumers?limit=1", "queue", "browser", "unsettled", "selector"), []string{"other true 0 <nil>", "work false 1 jms:n > 0"})
	client := d.do("GET consumers?search=WORK").text("items.0.client_id")
	Mentions(t, d.run("consumer", "list", "work"), client+" 4 1 1 0 ")
	id := d.do("GET connections?search=" + url.QueryEscape(client)).text("items.0.id")
	Mentions(t, d.run("connection", "list"), id+" "+client+" anonymous 127.0.0.1:")
	d.run("connection", "close", id)
	_ = receiver.ExpectEnd()
	d.await("GET queues/work/messages", "ready 0", "items.0.state", "items.0.failures")
	d.await("GET connections", "1", "total")
	Mentions(t, d.fails(1, "connection", "close", id), "no connection")
}
