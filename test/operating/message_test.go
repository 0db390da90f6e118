package operating

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestSentMessageReachesAClientWithItsTypes(t *testing.T) {
	d := start(t, "")
	const message = `{"text":"héllo","subject":"s","correlation_id":"c","reply_to":"r","content_type":"text/plain","priority":7,"ttl_ms":600000,
		"group":"g","group_sequence":3,"ordering_group":"o","duplicate_key":"k","properties":[{"name":"zip","value":"01234"},
		{"name":"big","type":"long","value":"9007199254740993"},{"name":"on","type":"bool","value":"true"},{"name":"f","type":"float","value":"1.5"}]}`
	id := d.do("POST queues/work/messages", message).text("message_id")
	d.do("POST queues/work/messages", message)
	d.Restart()

	shown := d.do("GET queues/work/messages/" + id)
	Equal(t, "the headers", shown.text("message_id", "subject", "correlation_id", "reply_to", "content_type", "priority", "persistent", "group", "group_sequence", "ordering_group"),
		id+" s c r text/plain 7 true g 3 o")
	Equal(t, "the properties", shown.each("properties", "name", "type", "value")[:4], []string{"zip string 01234", "big long 9007199254740993", "on bool true", "f float 1.5"})
	receiver := d.Connect().Receiver("work")
	got := receiver.Next()
	Equal(t, "the message", []any{got.Value, got.Properties.MessageID, got.Header.Priority, got.Properties.AbsoluteExpiryTime != nil}, []any{"héllo", id, uint8(7), true})
	Equal(t, "its properties", got.ApplicationProperties, map[string]any{
		"zip": "01234", "big": int64(9007199254740993), "on": true, "f": float32(1.5), "JBM_ORDERING_GROUP_ID": "o", "_AMQ_DUPL_ID": "k",
		"JMSXGroupFirstForConsumer": true,
	})
	Equal(t, "the depth, without the repeat", d.Queue("work").Depth, 1)

	d.do("PUT queues/events::audit", `{"filter":"n > 1"}`)
	for n := range 3 {
		d.do("POST topics/events/messages", fmt.Sprintf(`{"delay_ms":600000,"persistent":false,"properties":[{"name":"n","type":"int","value":"%d"}]}`, n))
	}
	Equal(t, "the subscription's messages", d.all("GET queues/events::audit/messages?limit=9", "state", "persistent", "body.kind"), []string{"delayed false none"})
}

func TestSendsMeetTheSameLimitsAsOverAMQP(t *testing.T) {
	d := start(t, `[limits]
max_message_size = "1MiB"
max_header_size = "4KiB"
[[policy]]
match = "rejects"
max_messages = 1
on_full = "reject"
[[policy]]
match = "blocks"
max_messages = 1
[[policy]]
match = "absent"
auto_create = false`)
	text := func(size int) string { return `{"text":"` + strings.Repeat("x", size) + `"}` }
	d.refused(413, "POST queues/work/messages", text(1<<20), "max_message_size")
	d.refused(413, "POST queues/work/messages", text(8<<20), "8 MiB")
	d.refused(413, "POST queues/work/messages", `{"subject":"`+strings.Repeat("x", 5000)+`"}`, "max_header_size")
	d.refused(400, "POST queues/work/messages", `{"group":"`+strings.Repeat("x", 257)+`"}`, "256")
	Equal(t, "whether a refused send made its queue", d.HasQueue("work"), false)
	d.refused(404, "POST queues/absent/messages", text(200<<10), "auto_create")
	d.do("PUT queues/events::audit")
	d.do("POST queues/events::audit/messages")
	d.do("POST topics/events::audit/messages")
	Equal(t, "the group's depth", d.Queue("events::audit").Depth, 2)
	d.refused(400, "POST queues/events::audit%7Cglobal/messages", "", "bar")
	for _, name := range []string{"rejects", "blocks"} {
		d.do("POST queues/" + name + "/messages")
		d.refused(507, "POST queues/"+name+"/messages", text(200<<10), "full", "max_messages")
		Equal(t, "the depth and the blocked sends", d.do("GET queues/"+name).text("depth", "blocked_sends"), "1 0")
	}
	Equal(t, "the files of refused bodies", len(d.Files("*blob*")), 0)
	d.do("POST queues/work/messages", text(200<<10))
	Equal(t, "the files of stored bodies", len(d.Files("*blob*")), 1)
}

func TestBodiesArePreviewedAndDownloaded(t *testing.T) {
	d := start(t, "")
	large, page := Body("large", 3<<20), "<script>alert(1)</script>"
	d.send("work",
		&amqp.Message{Value: page, Properties: &amqp.MessageProperties{MessageID: "page", ContentType: new("text/html")}},
		&amqp.Message{Value: "x" + strings.Repeat("é", 200_000)},
		&amqp.Message{Data: [][]byte{{0, 1}, {}, {0xff}}, Footer: amqp.Annotations{"x-sum": "1"}},
		&amqp.Message{Data: [][]byte{large[:1<<20], large[1<<20:]}},
		&amqp.Message{Value: map[string]any{"a": []any{int32(1), "b"}}, ApplicationProperties: map[string]any{"raw": []byte{1}}},
		&amqp.Message{Data: [][]byte{[]byte(`{"json":1}`)}},
	)
	d.do("POST queues/work/messages", `{"base64":"`+base64.StdEncoding.EncodeToString(large)+`"}`)
	listed := d.do("GET queues/work/messages")
	hex := fmt.Sprintf("bytes true true %x", large[:1024])
	Equal(t, "the previews", listed.each("items", "body.kind", "body.hex", "body.truncated", "body.preview"), []string{
		"text false false " + page, "text false true x" + strings.Repeat("é", 511), "bytes true false 0001ff", hex,
		`value false false {"a":[1,"b"]}`, `bytes false false {"json":1}`, hex,
	})
	Equal(t, "a binary property", listed.each("items.4.properties", "type", "value"), []string{"binary 0x01"})
	ids := listed.each("items", "id")
	Equal(t, "a single message's preview", len(d.do("GET queues/work/messages/"+ids[1]).text("body.preview")), 64<<10-1)
	for id, want := range map[string]string{"page": page, ids[1]: "x" + strings.Repeat("é", 200_000), ids[2]: "\x00\x01\xff", ids[3]: string(large), ids[6]: string(large)} {
		header, body := d.fetch(http.StatusOK, "GET queues/work/messages/"+id+"/body", "")
		Equal(t, "whether the body of "+id+" is whole", body == want, true)
		Equal(t, "its type", header.Get("Content-Type")+" "+header.Get("X-Content-Type-Options"), "application/octet-stream nosniff")
		Mentions(t, header.Get("Content-Disposition"), "attachment")
	}
	stdout, _ := d.exit(0, d.command("message", "body", "work", ids[3]))
	Equal(t, "whether the command's copy is whole", stdout == string(large), true)
	Equal(t, "the messages that still wait", d.Queue("work").Ready, 7)
}

func TestDamagedBodyIsNeverDownloadedAsWhole(t *testing.T) {
	d := start(t, "")
	d.send("work", Large.Message("large"))
	Corrupt(t, d.Files("*blob*")[0], 2<<20)
	id := d.do("GET queues/work/messages").text("items.0.id")
	Mentions(t, d.fails(1, "message", "body", "work", id), "incomplete")
	Mentions(t, d.Log(), "checksum")
}

func TestBrowsingPagesAndFilters(t *testing.T) {
	d := start(t, "")
	d.send("work", numbered(600)...)
	d.Connect().Receiver("work", Prefetch(1)).Expect("m1")
	first := d.do("GET queues/work/messages")
	Equal(t, "the first page", first.text("items.0.state", "items.1.state", "items.49.subject", "items.50"), "in-flight ready m50 <nil>")
	Equal(t, "all pages", d.all("GET queues/work/messages?limit=256", "subject"), Labels("m", 600))
	Equal(t, "filtered pages", d.all("GET queues/work/messages?limit=1&filter="+url.QueryEscape("n = 2 OR n > 598"), "subject"), []string{"m2", "m599", "m600"})
	_, refusal := d.fetch(400, "GET queues/work/messages?filter="+url.QueryEscape("n = = 2"), "")
	Equal(t, "the mistake's column", parse(t, refusal).text("column"), "5")

	tried := d.do("POST filter/test", `{"filter":"n > 1 AND x IS NULL","queue":"work","message":"`+first.text("items.1.id")+`"}`)
	Equal(t, "the steps on a stored message", append(tried.each("steps", "text", "truth"), tried.text("result")), []string{"AND true", "n > 1 true", "x IS NULL true", "match"})
	const given = `"filter":"n > 1","properties":[{"name":"n","value":"2"}]}`
	Mentions(t, d.do("POST filter/test", `{`+given).text("result", "steps.0.reason"), "no-match", "unlike types")
	Equal(t, "another dialect's result", d.do("POST filter/test", `{"dialect":"sql92",`+given).text("result"), "match")
}

func TestPurgeAndMoveTakeOnlyWhatIsChosen(t *testing.T) {
	d := start(t, "")
	messages := numbered(700)
	messages[4].Properties.MessageID, messages[5].Properties.MessageID = "ID:five", "six"
	d.send("work", messages...)
	d.Connect().Receiver("work", Prefetch(1)).Expect("m1")
	ids := d.all("GET queues/work/messages?limit=3", "id")[:3]

	plan := d.do("POST queues/work/purge", `{"filter":"n = 1 OR n > 400","dry_run":true}`)
	Equal(t, "the dry run", plan.text("matched", "in_flight", "purged"), "300 1 <nil>")
	Equal(t, "the dry run for all", d.do("POST queues/work/purge", `{"dry_run":true}`).text("matched", "in_flight"), "699 1")
	d.send("work", Small.Message("late", Property("n", 999)))
	Equal(t, "purged by filter", d.do("POST queues/work/purge", `{"filter":"n = 1 OR n > 400","through":"`+plan.text("through")+`"}`).text("purged"), "300")
	Equal(t, "purged by position", d.do("POST queues/work/purge", `{"ids":["`+ids[1]+`","`+ids[1]+`"]}`).text("purged"), "1")
	Equal(t, "purged by any id", d.do("POST queues/work/purge", `{"ids":["ID:five","six","`+ids[2]+`"]}`).text("purged"), "3")
	d.refused(404, "POST queues/work/purge", `{"ids":["`+ids[1]+`"]}`, "no message")
	d.refused(409, "POST queues/work/purge", `{"ids":["`+ids[0]+`"]}`, "in flight")

	d.refused(404, "POST queues/work/move", `{"to":"typo"}`, "create it first")
	d.send("other", Small.Message("first"))
	Equal(t, "moved", d.do("POST queues/work/move", `{"to":"other","filter":"n BETWEEN 7 AND 400"}`).text("matched"), "394")
	Equal(t, "the ways out", d.do("GET queues/work").text("removed.purged", "removed.moved"), "304 394")
	Mentions(t, d.Log(), `user=anonymous`, `path=/api/v1/queues/work/move to=other filter="jms:n BETWEEN 7 AND 400" messages=394`)
	d.Restart()
	Equal(t, "what is left", d.labels("work"), []string{"m1", "m4", "late"})
	d.Connect().Receiver("other").Consume(append([]string{"first"}, Labels("m", 400)[6:]...)...)
}

func TestRetryReturnsLettersToTheirSubscriptionAcrossAKill(t *testing.T) {
	const count, retry = 1000, `{"filter":"n > 100 AND _AMQ_ORIG_QUEUE = 'events::billing'"}`
	d := start(t, "")
	for _, name := range []string{"audit", "billing", "search"} {
		d.do("PUT queues/events::" + name)
	}
	d.send("topic://events", numbered(count)...)
	peer := d.Connect()
	for receiver, left := peer.Receiver("topic://events::billing"), count; left > 0; left-- {
		receiver.Next().Reject()
	}
	d.AwaitDepth("DLQ", count)
	peer.Close()
	letter := d.do("GET queues/DLQ/messages?limit=1")
	Equal(t, "a letter's origin", letter.text("items.0.origin.address", "items.0.origin.queue", "items.0.origin.reason"), "events events::billing rejected")
	Mentions(t, strings.Join(letter.each("items.0.properties", "name", "value"), ","), "TOWLINE_DEAD_REASON rejected")
	Equal(t, "the dead-letter queues", d.all("GET queues?dead_letters=true", "name"), []string{"DLQ"})

	// A slow filter keeps the retry going for long enough to be killed between its slices.
	slow := strings.Replace(retry, "n > 100", strings.Repeat("n + 1 > 0 AND ", 5000)+"n > 100", 1)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _, _ = d.try("POST queues/DLQ/retry", slow)
	}()
	d.Await("events::billing", func(queue Destination) bool { return queue.Depth > 0 })
	d.Kill()
	<-ended
	d.Start()

	labels, returned := Labels("m", count), d.labels("events::billing")
	t.Logf("the kill came after %d of 900 retries", len(returned))
	Equal(t, "the letters that returned", returned, labels[100:100+len(returned)])
	Equal(t, "the letters that stayed", d.labels("DLQ"), slices.Concat(labels[:100], labels[100+len(returned):]))
	Equal(t, "the second retry", d.do("POST queues/DLQ/retry", retry).text("matched"), fmt.Sprint(900-len(returned)))
	Equal(t, "the other depths", []int{d.Queue("events::audit").Depth, d.Queue("events::search").Depth, d.Queue("DLQ").Depth}, []int{count, count, 100})
	receiver := d.Connect().Receiver("topic://events::billing")
	Equal(t, "a retried message's reason", receiver.Expect("m101").WithCount(0).ApplicationProperties["TOWLINE_DEAD_REASON"], nil)
	receiver.Consume(labels[101:]...)
}

func TestRetryPassesOverWhatHasNoWayBack(t *testing.T) {
	d := start(t, "")
	for index, name := range []string{"gone", "work"} {
		d.send(name, Small.Message(name))
		peer := d.Connect()
		peer.Receiver(name).Next().Reject()
		peer.Close()
		d.AwaitDepth("DLQ", index+1)
	}
	d.Delete("gone")
	d.send("DLQ", Small.Message("direct"))
	stdout, stderr := d.exit(1, d.command("message", "retry", "DLQ", "--all", "--yes"))
	Mentions(t, stdout+stderr, "Retried 1 message", "no way back: 2", `"gone", which is gone`, "2 messages could not be retried")
	Equal(t, "the queues", [][]string{d.labels("DLQ"), d.labels("work")}, [][]string{{"gone", "direct"}, {"work"}})
	d.refused(409, "POST queues/DLQ/retry", `{"filter":"JMSType = 'direct'"}`, "no dead letter")
}
