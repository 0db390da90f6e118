package rocketmq

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
)

func TestPropertiesAreReadAsJavaDoes(t *testing.T) {
	var got []string
	for name, value := range Properties([]byte("a\x011\x02empty\x01\x02lone\x02\x01x\x02b\x012\x013")) {
		got = append(got, string(name)+"="+string(value))
	}
	if want := []string{"a=1", "b=2\x013"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDelayLevels(t *testing.T) {
	for level, want := range map[int64]int64{-1: 0, 0: 0, 1: 1000, 3: 10_000, 18: 7_200_000, 99: 7_200_000} {
		if got := DelayMillis(level); got != want {
			t.Errorf("level %d: got %d, want %d", level, got, want)
		}
	}
}

func TestAnOffsetIDHasTheHostAndThePosition(t *testing.T) {
	if got := AppendOffsetID(nil, HostOf("127.0.0.1:10911"), 0xAB); string(got) != "7F00000100002A9F00000000000000AB" {
		t.Errorf("got %s", got)
	}
	if got := HostOf("broker.example:1"); !bytes.Equal(got, NoHost) {
		t.Errorf("a name gave %v", got)
	}
}

var sample = Message{
	Topic: "orders", Queue: 3, SysFlag: bornHostV6Flag, Flag: -1, Offset: 5, Position: 1 << 40, BornTime: 6, StoreTime: 7,
	BornHost: HostOf("[::1]:8"), StoreHost: HostOf("10.0.0.1:9"), ReconsumeTimes: 2, HalfPosition: 4,
	Body: []byte("body"), Properties: AppendProperty(nil, "TAGS", "a"),
}

func TestAMessageIsReadAsItWasWritten(t *testing.T) {
	streamed := sample.AppendEnd(append(sample.AppendStart(nil, len(sample.Body)), sample.Body...))
	for rest := sample.Append(streamed); len(rest) > 0; {
		got, after, err := NextMessage(rest)
		if err != nil || !reflect.DeepEqual(got, sample) || got.BornHost.String() != "[::1]:8" {
			t.Fatalf("got %+v, %v", got, err)
		}
		rest = after
	}
}

func TestAGoHeartbeatIsRead(t *testing.T) {
	const body = `{"clientID":"a@1","producerDataSet":[],"consumerDataSet":[{"groupName":"g","messageModel":"BroadCasting",` +
		`"subscriptionDataSet":[{"topic":"t","subString":"A","tagsSet":["A"],"codeSet":["65"],"subVersion":1700000000000000000}]}]}`
	var got HeartbeatBody
	if err := DecodeBody([]byte(body), &got); err != nil {
		t.Fatal(err)
	}
	want := Subscription{Topic: "t", Expression: "A"}
	if consumer := got.Consumers[0]; !consumer.Broadcasts() || consumer.Subscriptions[0] != want {
		t.Errorf("got %+v", got)
	}
}

// FuzzBodies checks that no body panics, and that an entry or a message which is read takes the room that it is written in.
func FuzzBodies(f *testing.F) {
	f.Add(sample.Append(nil))
	f.Add(Entry{Flag: 1, Body: []byte("body"), Properties: sample.Properties}.Append(nil))
	f.Add([]byte(`{"consumerDataSet":[{"subscriptionDataSet":[null]}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		entry, rest, err := NextEntry(body)
		if err == nil && len(entry.Append(nil))+len(rest) != len(body) {
			t.Errorf("the entry %+v has another size", entry)
		}
		stored, rest, err := NextMessage(body)
		if err == nil && len(stored.Append(nil))+len(rest) != len(body) {
			t.Errorf("the message %+v has another size", stored)
		}
		for name, value := range Properties(body) {
			if HasSeparator(name) || len(value) == 0 {
				t.Errorf("the property %q is %q", name, value)
			}
		}
		_ = DecodeBody(body, new(HeartbeatBody))
	})
}
