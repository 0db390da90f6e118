package operating

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// total sums the series whose names and labels have all the words.
func (d desk) total(words ...string) (sum int) {
	d.t.Helper()
	for name, text := range d.metrics() {
		found := true
		for _, word := range words {
			found = found && strings.Contains(name, word)
		}
		if found {
			value, err := strconv.Atoi(text)
			Check(d.t, err)
			sum += value
		}
	}
	return sum
}

func TestExpiryOnARouteThatIsDownIsCounted(t *testing.T) {
	target := silentTarget(t)
	d := start(t, fmt.Sprintf("[routing]\ntargets = [%q]\n", target))
	Equal(t, "the series before any message", d.metrics()[fmt.Sprintf(`towline_route_removed_total{reason="expired",target=%q}`, d.do("GET routes").text("routes.0.target"))], "0")
	d.send("work", numbered(30, TimeToLive(time.Second))...)
	d.send("topic://news", numbered(20, TimeToLive(time.Second))...)
	d.await("GET status", "50 50 0 0", "enqueued", "removed.expired", "removed.forwarded", "depth")
	Mentions(t, d.run("status"), "In: 50 enqueued\nOut: 50 expired\n")
	for _, name := range []string{"towline_removed_total", "towline_route_removed_total", "towline_queue_removed_total"} {
		Equal(t, name+" by expiry", d.total(name, `"expired"`), 50)
		Equal(t, name+" in all", d.total(name), 50)
	}
}

func TestWhatNoBrokerTakesIsCounted(t *testing.T) {
	hub := start(t, policy("auto_create = false")+"[[topic]]\nname = 'unread'")
	edge := desk{Broker: Start(t, fmt.Sprintf("[routing]\ntargets = [%q]\n", hub.Address)), t: t}
	edge.send("nowhere", numbered(100)...)
	edge.send("topic://unknown", numbered(3)...)
	edge.send("topic://unread", numbered(2)...)

	hub.await("GET status", "5 3", "unrouted", "without_topic")
	Mentions(t, hub.run("status"), "Not kept: 2 without a subscription, 3 without a topic")
	Equal(t, "those without a topic", hub.total("towline_without_topic_total"), 3)
	Equal(t, "the unrouted", hub.total("towline_topic_unrouted_total"), 5)

	hub.await("GET status", "100 100", "removed.unroutable", "depth")
	Equal(t, "the error queue", hub.Queue("routing.errors").Depth, 100)
	Mentions(t, hub.run("status"), "Out: 100 unroutable")
	for _, name := range []string{"towline_removed_total", "towline_route_removed_total", "towline_queue_removed_total"} {
		Equal(t, name, hub.total(name, `"unroutable"`), 100)
	}
	edge.await("GET routes", "105", "routes.0.removed.acknowledged")
	Mentions(t, edge.run("route", "list"), "TARGET REMOVED\n", " 105 acknowledged")
}

func TestQueuesThatComeAndGoBetweenScrapesAreCounted(t *testing.T) {
	d := start(t, "")
	d.send("labelled", numbered(2)...)
	Equal(t, "the first scrape", d.metrics()[`towline_queue_enqueued_total{queue="labelled"}`], "2")

	d.Purge("labelled")
	d.Delete("labelled")
	d.send("labelled", numbered(1)...)
	peer := d.Connect()
	temporary := peer.Receiver("", Prefetch(1), func(options *amqp.ReceiverOptions) { options.DynamicAddress = true })
	private := peer.Receiver("topic://news", Prefetch(1))
	peer.Sender(temporary.Link.Address()).Send(numbered(4)...)
	peer.Sender("topic://news").Send(numbered(8)...)
	temporary.Consume("m1")
	private.Consume("m1", "m2")
	peer.Close()

	d.await("GET status", "15 2 3 9 1", "enqueued", "removed.purged", "removed.acknowledged", "deleted_messages", "depth")
	Mentions(t, d.run("status"), "Out: 3 acknowledged, 2 purged, 9 deleted with their queue")
	series := d.metrics()
	for name, want := range map[string]string{
		`towline_queue_enqueued_total{queue="labelled"}`:               "1",
		`towline_queue_enqueued_total{queue="#"}`:                      "12",
		`towline_queue_removed_total{queue="#",reason="purged"}`:       "2",
		`towline_queue_removed_total{queue="#",reason="acknowledged"}`: "3",
		`towline_deleted_messages_total`:                               "9",
	} {
		Equal(t, name, series[name], want)
	}
}

func TestQueuesPastTheLabelledAreCounted(t *testing.T) {
	var config strings.Builder
	for index := range 500 {
		fmt.Fprintf(&config, "[[queue]]\nname = 'q%d'\n", index)
	}
	d := start(t, config.String())
	d.scrape() // Gives out every label.
	for _, name := range []string{"kept", "deleted"} {
		d.send(name, numbered(2)...)
		d.Purge(name)
	}
	d.Delete("deleted")
	// promlint compares every pair of series, which takes minutes for this many.
	series := parseSeries(t, d.scrape())
	Equal(t, "the purged", series[`towline_queue_removed_total{queue="#",reason="purged"}`], "4")
}

func TestARejectionsConditionAndDescriptionAreShownAsText(t *testing.T) {
	const description = "no such \x1b[2Jaccount\nforged"
	d := start(t, "")
	d.send("work", numbered(1)...)
	link := d.Connect().Receiver("work").Link
	message, err := link.Receive(Context(t), nil)
	Check(t, err)
	Check(t, link.RejectMessage(Context(t), message, &amqp.Error{Condition: "app:invalid", Description: description}))
	d.AwaitDepth("DLQ", 1)
	letter := d.do("GET queues/DLQ/messages")
	Equal(t, "the origin", letter.text("items.0.origin.condition", "items.0.origin.description"), "app:invalid "+description)
	listed, shown := d.run("message", "list", "DLQ"), d.run("message", "show", "DLQ", letter.text("items.0.id"))
	Mentions(t, listed, "work (rejected) app:invalid: no such ", "forged")
	Mentions(t, shown, "Condition: app:invalid\nDescription: no such ", "forged")
	if both := listed + shown; strings.Contains(both, "\x1b") || strings.Contains(both, "\nforged") {
		t.Errorf("the description reached the terminal as it is: %q", both)
	}
}
