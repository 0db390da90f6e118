package operating

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// state describes the destinations, with their messages and counters.
func (d desk) state() (lines []string) {
	d.t.Helper()
	d.do("PUT queues/work") // it exists, so this only waits until all is stored
	for _, name := range d.all("GET queues?limit=99", "name") {
		path := "GET queues/" + url.PathEscape(name)
		lines = append(lines, d.do(path).text("name", "id", "filter", "paused", "consumers", "enqueued", "removed", "refused", "filter_failures"))
		lines = append(lines, d.all(path+"/messages?limit=99", "id", "state", "deliveries", "failures")...)
	}
	lines = append(lines, d.all("GET topics?limit=99", "name", "id", "published", "unrouted")...)
	return lines
}

// nextID makes and deletes a queue. Whatever else is made or moved takes an id from the same counter.
func (d desk) nextID() uint64 {
	d.t.Helper()
	id, err := strconv.ParseUint(d.do("PUT queues/probe").text("id"), 10, 64)
	Check(d.t, err)
	d.Delete("probe")
	return id
}

// furnish makes a destination of every kind, each with messages.
func (d desk) furnish() {
	peer := d.Connect()
	d.do("PUT queues/work")
	d.do("PUT queues/news::audit", `{"filter":"n > 0"}`)
	d.do("PUT queues/" + url.PathEscape("#::all"))
	peer.Receiver("topic://news", NoCredit)
	peer.Receiver("topic://news", NoCredit, func(options *amqp.ReceiverOptions) {
		options.Name, options.SourceDurability, options.SourceExpiryPolicy = "durable", amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
	})
	temporary := peer.Receiver("", NoCredit, func(options *amqp.ReceiverOptions) { options.DynamicAddress = true })
	for _, address := range []string{"work", "topic://news", "remote", temporary.Link.Address()} {
		peer.Sender(address).Send(numbered(4, Group("g"))...)
	}
	receiver := peer.Receiver("work", NoCredit)
	receiver.Grant(2)
	receiver.Expect("m1").Reject()
	receiver.Expect("m2")
	d.AwaitDepth("DLQ", 1)
	d.await("GET routes", "8", "routes.0.messages")
}

func TestLookingAndRefusedCommandsChangeNothing(t *testing.T) {
	for name, rules := range map[string]string{"forwarding": "", "creating": "[[policy]]\nmatch = 'missing.#'\nauto_create = true\n"} {
		t.Run(name, func(t *testing.T) {
			d := start(t, fmt.Sprintf("[routing]\ntargets = [%q]\n%s", silentTarget(t), rules))
			d.furnish()
			kinds := slices.Compact(slices.Sorted(slices.Values(d.all("GET queues?limit=99", "kind", "durable"))))
			for _, kind := range []string{"outbox true", "queue false", "queue true", "subscription false", "subscription true"} {
				Equal(t, "whether there is a "+kind, slices.Contains(kinds, kind), true)
			}
			before, id := d.state(), d.nextID()
			others := []string{"news", "news::missing", "missing.a", "missing.a::b", "queue://missing.b", "topic://missing.c", "missing.*", "remote", "$temp.0", "$route::queue://x"}
			for _, name := range append(d.all("GET queues?limit=99", "name"), others...) {
				d.lookAt(name)
			}
			for _, line := range []string{"status", "queue list", "topic list", "consumer list", "connection list", "route list", "__complete why m"} {
				d.run(strings.Fields(line)...)
			}
			d.metrics()
			Equal(t, "the state", d.state(), before)
			Equal(t, "the next id", d.nextID(), id+1)
		})
	}
}

// lookAt tries all that only reads, and commands that must be refused, on a name that need not exist.
func (d desk) lookAt(name string) {
	d.t.Helper()
	queue, topic, id := "queues/"+url.PathEscape(name), "topics/"+url.PathEscape(name), "1"
	if d.HasQueue(name) {
		id = d.do("GET " + queue + "/messages").text("items.0.id")
	}
	request := func(line, body string) int {
		response, content, err := d.try(line, body)
		Check(d.t, err)
		if response.StatusCode >= http.StatusInternalServerError {
			d.t.Errorf("%s %s: %s", line, body, content)
		}
		return response.StatusCode
	}
	request("GET "+topic, "")
	for _, part := range []string{
		"", "/history", "/why", "/why?message=" + id, "/why?message=ID:x", "/consumers", "/groups", "/groups?kind=ordering",
		"/messages?filter=n%3E1", "/messages/" + id, "/messages/" + id + "/body",
	} {
		request("GET "+queue+part, "")
	}
	request("POST filter/test", fmt.Sprintf(`{"filter":"n / 0 = 1","queue":%q,"message":%q}`, name, id))
	for _, selection := range []string{"", `"filter":"n > 1",`, fmt.Sprintf(`"ids":[%q],`, id)} {
		request("POST "+queue+"/purge", "{"+selection+`"dry_run":true}`)
		request("POST "+queue+"/retry", "{"+selection+`"dry_run":true}`)
		request("POST "+queue+"/move", "{"+selection+`"to":"missing.target","dry_run":true}`)
	}
	request("POST "+queue+"/move", `{"to":"missing.target","filter":"n > 99"}`)
	for _, refused := range [][2]string{
		{"POST " + queue + "/move", `{"to":"missing.target","ids":["1"]}`},
		{"POST " + queue + "/move", `{"to":"missing.target","filter":"n >"}`},
		{"POST " + queue + "/move", `{"to":"missing.target","plan":"AQEB"}`},
		{"POST " + queue + "/groups/g/skip", ""},
		{"POST " + queue + "/pause", `{"queue_id":"1"}`},
		{"POST " + queue + "/messages", `{"priority":10}`},
		{"POST " + topic + "/messages", `{"priority":10}`},
		{"PUT " + queue, `{"filter":"n >"}`},
		{"PUT " + queue + "/filter", `{"filter":"n >"}`},
		{"DELETE " + queue, `{"plan":"AgEBAQEBAQ"}`},
		{"DELETE " + topic, `{"plan":"AgEBAQEBAQ"}`},
	} {
		if request(refused[0], refused[1]) == http.StatusOK {
			d.t.Errorf("%s was not refused", refused)
		}
	}
	// Without a terminal, a command stops at its question.
	for _, line := range []string{"queue show", "why", "message list", "group list", "queue purge", "queue delete", "topic delete", "message move --all --to missing.target"} {
		command := d.command(append(strings.Fields(line), name)...)
		_ = command.Run() // most names are missing for one command or another
		if status := command.ProcessState.ExitCode(); status < 0 || status > 2 {
			d.t.Errorf("%s %s ended with the status %d", line, name, status)
		}
	}
}
