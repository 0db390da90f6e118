package stomp

import (
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// fault is frames that the broker takes, then one that it refuses, and words of the cause.
type fault struct {
	before []Frame
	frame  Frame
	words  []string
}

func refused(frame Frame, words ...string) fault { return fault{frame: frame, words: words} }

func (f fault) after(frames ...Frame) fault {
	f.before = frames
	return f
}

func faults() map[string]fault {
	begin, commit := NewFrame("BEGIN", "transaction:t1"), NewFrame("COMMIT", "transaction:t1")
	return map[string]fault{
		"unknown command":    refused(NewFrame("PUBLISH"), "PUBLISH"),
		"lower-case command": refused(NewFrame("send", "destination:work"), "send"),
		"broker's command":   refused(NewFrame("MESSAGE"), "MESSAGE"),
		"second CONNECT":     refused(NewFrame("CONNECT", "accept-version:1.2"), "connected already"),
		"body on SUBSCRIBE":  refused(subscribe().WithText("x"), "body"),
		"body on BEGIN":      refused(begin.WithBytes([]byte("x")), "body"),

		"SEND to nowhere":          refused(NewFrame("SEND"), "destination"),
		"SEND to an empty name":    refused(send("m", "destination:/queue/"), "name"),
		"SEND to a queue pattern":  refused(send("m", "destination:/queue/a.*"), "wildcard"),
		"SEND to a topic pattern":  refused(send("m", "destination:/topic/a.>"), "wildcard"),
		"SEND to a queue's group":  refused(send("m", "destination:/queue/t::g"), "group"),
		"SEND to a lost temporary": refused(send("m", "destination:/remote-temp-queue/$temp.gone"), "$temp.gone"),
		"SEND to a full queue":     refused(send("m", "destination:full"), "max_messages"),

		"priority in words":       refused(send("m", "priority:high"), "priority", "high"),
		"expires in words":        refused(send("m", "expires:soon"), "expires", "soon"),
		"delay in words":          refused(send("m", "AMQ_SCHEDULED_DELAY:1s"), "AMQ_SCHEDULED_DELAY"),
		"time in words":           refused(send("m", "AMQ_SCHEDULED_TIME:noon"), "AMQ_SCHEDULED_TIME"),
		"sequence in words":       refused(send("m", "JMSXGroupID:g", "JMSXGroupSeq:last"), "JMSXGroupSeq"),
		"length in words":         refused(send("m", "content-length:one"), "content-length"),
		"negative length":         refused(send("m", "content-length:-1"), "content-length"),
		"body beyond its length":  refused(send("longer", "content-length:2"), "content-length"),
		"period":                  refused(send("m", "AMQ_SCHEDULED_PERIOD:1s"), "AMQ_SCHEDULED_PERIOD"),
		"repeat":                  refused(send("m", "AMQ_SCHEDULED_REPEAT:-2"), "AMQ_SCHEDULED_REPEAT"),
		"cron":                    refused(send("m", "AMQ_SCHEDULED_CRON:0 * * *"), "AMQ_SCHEDULED_CRON"),
		"long group":              refused(send("m", "JMSXGroupID:"+strings.Repeat("g", 257)), "256"),
		"text not UTF-8":          refused(send("gr\xf6\xdfe"), "UTF-8"),
		"declared text not UTF-8": refused(sendBytes([]byte("\xff"), "amq-msg-type:text"), "UTF-8"),
		"large text not UTF-8":    refused(send(strings.Repeat("ö", int(JustLarge))+"\xc3"), "UTF-8"),
		"header not UTF-8":        refused(send("m", "name:gr\xf6\xdfe"), "UTF-8"),

		"SUBSCRIBE to nowhere":        refused(NewFrame("SUBSCRIBE", "id:s"), "destination"),
		"SUBSCRIBE without an id":     refused(NewFrame("SUBSCRIBE", "destination:work"), "id"),
		"repeated id":                 refused(subscribe("id:twice", "destination:other"), "twice").after(subscribe("id:twice")),
		"SUBSCRIBE to an advisory":    refused(subscribe("destination:/topic/ActiveMQ.Advisory.Queue"), "HTTP API"),
		"unknown ack mode":            refused(subscribe("ack:never"), "ack", "never"),
		"bad selector":                refused(subscribe("selector:colour ="), "invalid filter", "column 9"),
		"prefetch in words":           refused(subscribe("activemq.prefetchSize:many"), "activemq.prefetchSize"),
		"window in words":             refused(subscribe("consumer-window-size:wide"), "consumer-window-size"),
		"exclusive in other words":    refused(subscribe("activemq.exclusive:yes"), "activemq.exclusive", "true or false"),
		"consumer priority in words":  refused(subscribe("activemq.priority:high"), "activemq.priority", "whole number"),
		"retroactive":                 refused(subscribe("destination:/topic/t", "activemq.retroactive:maybe"), "activemq.retroactive"),
		"pending limit":               refused(subscribe("destination:/topic/t", "activemq.maximumPendingMessageLimit:9"), "drop-oldest"),
		"no-local on a queue":         refused(subscribe("no-local:true"), "noLocal", "selector"),
		"durable without a client id": refused(subscribe("destination:/topic/t", "activemq.subscriptionName:d"), "client-id"),
		"unknown subscription":        refused(NewFrame("UNSUBSCRIBE", "id:stranger"), "stranger"),

		"ACK of nothing":              refused(NewFrame("ACK"), "id"),
		"ACK of an unknown":           refused(NewFrame("ACK", "id:stranger"), "stranger").after(subscribe("ack:client")),
		"NACK of an unknown":          refused(NewFrame("NACK", "id:stranger"), "stranger"),
		"BEGIN without a name":        refused(NewFrame("BEGIN"), "transaction"),
		"repeated transaction":        refused(begin, "transaction", "t1").after(begin),
		"COMMIT of an unknown":        refused(commit, "transaction", "t1"),
		"COMMIT of a finished":        refused(commit, "transaction", "t1").after(begin, commit),
		"ABORT of an unknown":         refused(NewFrame("ABORT", "transaction:t1"), "transaction", "t1"),
		"SEND in an unknown":          refused(send("m", "transaction:t1"), "transaction", "t1"),
		"full queue in a transaction": refused(send("m", "destination:full", "transaction:t1"), "max_messages").after(begin),
	}
}

func TestEachFaultGetsItsCauseAndReceiptAndCostsOnlyItsConnection(t *testing.T) {
	broker := start(t, Policy("full", "max_messages = 1", "on_full = 'reject'"))
	bystander := subscriber(broker, "destination:bystander")
	bystander.Do(send("filling", "destination:full"))
	for name, fault := range faults() {
		t.Run(name, func(t *testing.T) {
			peer := broker.For(t).Stomp()
			peer.Do(fault.before...)
			peer.Post(send("before", "destination:before", "receipt:before"), fault.frame.With("receipt", "faulty"),
				send("after", "destination:after", "receipt:after"))
			peer.Expect("RECEIPT", "receipt-id:before")
			Equal(t, "the receipt id", peer.ExpectError(fault.words...).Header("receipt-id"), "faulty")
		})
		bystander.Do(send(name, "destination:bystander"))
		bystander.ExpectText(name)
	}
	Equal(t, "messages sent before the faults", broker.Queue("before").Depth, len(faults()))
	Equal(t, "refused messages that were stored", broker.Queue("work").Depth, 0)
}

func TestRefusedSendIsAnErrorWithoutAReceiptToo(t *testing.T) {
	eachVersion(t, Policy("work", "max_messages = 1", "on_full = 'reject'"), func(t *testing.T, broker *Broker, accept string) {
		peer := broker.Stomp(accept)
		peer.Post(sends("filling", "refused")...)
		lacks(t, peer.ExpectError("max_messages"), "receipt-id")
	})
}

func TestMalformedFrameGetsItsCause(t *testing.T) {
	broker := start(t, "")
	for _, each := range []struct{ version, line, word string }{
		{"1.0", "no colon", "colon"},
		{"1.2", "no colon", "colon"},
		{"1.1", `name:a\rb`, "escape"},
		{"1.2", `name:a\tb`, "escape"},
		{"1.2", `name:ends\`, "escape"},
	} {
		peer := broker.Stomp("accept-version:" + each.version)
		peer.Write("SEND\ndestination:work\nreceipt:faulty\n" + each.line + "\n\nm\x00")
		Equal(t, "the receipt id for "+each.line, peer.ExpectError(each.word).Header("receipt-id"), "faulty")
	}
	Equal(t, "the queue exists", broker.HasQueue("work"), false)
}

// None of these frames ends, so an answer shows that the broker did not wait for the end.
func TestOversizedFrameIsRefusedBeforeItEnds(t *testing.T) {
	const head, overHead, overBody = "SEND\ndestination:work\nreceipt:big\n", 257 << 10, 1<<20 + 64<<10
	broker := start(t, "limits.max_message_size = '1MiB'\n")
	bystander := subscriber(broker)
	for name, each := range map[string]struct{ beginning, limit, receipt string }{
		"command":          {strings.Repeat("X", overHead), "max_header_size", ""},
		"header":           {head + "long:" + strings.Repeat("x", overHead), "max_header_size", "big"},
		"headers":          {head + strings.Repeat("a:b\n", overHead/4), "max_header_size", "big"},
		"content-length":   {head + "content-length:1048577\n\n", "max_message_size", "big"},
		"the largest long": {head + "content-length:9223372036854775807\n\n", "max_message_size", "big"},
		"text":             {head + "\n" + strings.Repeat("x", overBody), "max_message_size", "big"},
	} {
		t.Run(name, func(t *testing.T) {
			peer := broker.For(t).Stomp()
			_ = peer.TryWrite([]byte(each.beginning)) // the broker may hang up before it has read all
			Equal(t, "the receipt id", peer.ExpectError(each.limit).Header("receipt-id"), each.receipt)
		})
	}
	bystander.Do(send("next", "long:"+strings.Repeat("x", 200<<10)))
	Equal(t, "the length of a header under the limit", len(bystander.ExpectText("next").Header("long")), 200<<10)
	broker.AwaitNoFiles("*.blob")
}

func TestOversizedConnectIsRefused(t *testing.T) {
	peer := DialStomp(t, start(t, "").Address)
	_ = peer.TryWrite([]byte("CONNECT\nlogin:" + strings.Repeat("x", 257<<10))) // the broker may hang up before it has read all
	peer.ExpectError("header")
}
