package operating

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestCommandsShowABroker(t *testing.T) {
	d := start(t, "name = 'edge-1'")
	messages, size := numbered(60), 0
	for _, each := range messages {
		wire, err := each.MarshalBinary()
		Check(t, err)
		size += len(wire)
	}
	d.send("work", messages...)
	d.do("PUT queues/worn")
	d.do("PUT queues/network::audit")
	Mentions(t, d.run("status"), "Broker: edge-1\nState: ready\n", "2 queues, 1 topic, 1 subscription", "Messages: 60 (60 ready, 0 blocked")
	Mentions(t, d.run("queue", "list", "--sort", "depth"), " SIZE STATE\nwork 60 60 0 0 0 0 0 ", fmt.Sprintf(" %.1f KiB -\nnetwork::audit 0 ", float64(size)/1024))
	Mentions(t, d.run("queue", "show", "work"), "Kind: queue", "Enqueued: 60")
	Equal(t, "a topic's subscription", parse(t, d.run("queue", "list", "--topic", "network", "--json")).text("name"), "network::audit")
	stdout, stderr := d.exit(0, d.command("message", "list", "work"))
	Equal(t, "the lines of a page", strings.Count(stdout, "\n"), 51)
	Mentions(t, stderr, "--limit 0")
	Equal(t, "the lines of all", strings.Count(d.run("message", "list", "work", "-n", "0", "--json"), "\n"), 60)
	id := parse(t, d.run("message", "list", "work", "--filter", "n = 7", "--json")).text("id")
	Mentions(t, d.run("message", "show", "work", id), "Subject: m7", "Property: n:int=7", "Body: bytes\n0x")

	Equal(t, "completed queues", d.run("__complete", "why", "wor"), "work\nworn\n:4\n")
	Equal(t, "completed targets", d.run("__complete", "message", "move", "work", "--to", "n"), "network::audit\n:4\n")
	Equal(t, "completed topics", d.run("__complete", "topic", "delete", ""), "network\n:4\n")
	Equal(t, "completed subscriptions", d.run("__complete", "queue", "filter", ""), "network::audit\n:4\n")
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\u009b\u202e\x7f\r\nforged\t"
	d := start(t, "")
	d.send("work", &amqp.Message{
		Value: hostile, ApplicationProperties: map[string]any{hostile: hostile},
		Properties: &amqp.MessageProperties{MessageID: "ID:1", Subject: new(hostile), GroupID: new(hostile)},
	})
	Connect(t, d.Address, &amqp.ConnOptions{ContainerID: hostile}).Receiver("work").Next()
	for _, line := range []string{"message list work", "message show work ID:1", "group list work", "consumer list", "connection list", "why work"} {
		for _, flag := range []string{"--json=false", "--json"} {
			stdout, _ := d.exit(0, d.command(append(strings.Fields(line), flag)...))
			if !strings.Contains(stdout, "forged") || strings.Contains(stdout, "\nforged") || strings.ContainsAny(stdout, "\x1b\u009b\u202e\x7f\r\t") {
				t.Errorf("%s %s printed %q", line, flag, stdout)
			}
		}
	}
	Equal(t, "the text in JSON", parse(t, d.run("message", "show", "work", "ID:1", "--json")).text("subject"), hostile)
}

func TestDestructiveCommandsSayWhatTheyRemove(t *testing.T) {
	d := start(t, "")
	d.send("work", numbered(5)...)
	d.do("PUT queues/other")
	Mentions(t, d.fails(2, "queue", "purge", "work"), `deletes 5 messages from "work"`, "--yes")
	Mentions(t, d.fails(2, "message", "move", "work", "--filter", "n > 3", "--to", "other"), `moves 2 messages from "work" to "other"`, "--yes")
	Mentions(t, d.run("message", "delete", "work", "--filter", "n > 3", "--dry-run", "--yes"), "deletes 2 messages", "Nothing was done")
	Mentions(t, d.fails(2, "message", "delete", "work", "--yes"), "--all")
	Mentions(t, d.fails(2, "message", "delete", "work", "--all", "--filter", "n = 1", "--yes"), "either")
	Mentions(t, d.fails(2, "message", "delete", "work", "", "--yes"), "ID is empty")
	Mentions(t, d.fails(1, "message", "delete", "work", "--filter", "", "--yes"), "blank")
	Equal(t, "the messages so far", d.labels("work"), Labels("m", 5))

	Mentions(t, d.run("message", "delete", "work", d.do("GET queues/work/messages").text("items.1.id"), "--yes"), "Deleted 1 message from")
	Mentions(t, d.run("message", "move", "work", "--filter", "n > 3", "--to", "other", "--yes"), "Moved 2 messages")
	Equal(t, "the queues", [][]string{d.labels("work"), d.labels("other")}, [][]string{{"m1", "m3"}, {"m4", "m5"}})
	Equal(t, "purged", parse(t, d.run("queue", "purge", "work", "--yes", "--json")).text("purged"), "2")
	Mentions(t, d.run("queue", "delete", "other", "--yes"), `Deleted the queue "other" with 2 messages`)
	Equal(t, "what remains", d.all("GET queues?limit=9", "name", "depth"), []string{"work 0"})
}

func TestWrongCommandLinesNameTheirCause(t *testing.T) {
	d := start(t, "")
	Mentions(t, d.fails(2, "why"), "QUEUE is missing")
	Mentions(t, d.fails(2, "queue", "show", "a", "b"), `unexpected argument "b"`)
	Mentions(t, d.fails(2, "queue", "delete", "", "--yes"), "QUEUE is empty")
	Mentions(t, d.fails(2, "queue", "drop", "a"), `unknown command "drop"`)
	Mentions(t, d.fails(2, "message", "move", "a", "--all"), `"to"`)
	Mentions(t, d.fails(2, "status", "--url", ""), "--url is empty")
	Mentions(t, d.fails(2, "status", "--url", "amqp://"+d.Address), "HTTP port")
	Mentions(t, d.fails(1, "status", "--url", d.Address), "HTTP port")
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	Mentions(t, d.fails(1, "status", "--url", other.URL), "404", "HTTP port")
}
