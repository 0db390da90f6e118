package message

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/filter"
)

type properties = map[string]any

// encode uses go-amqp, so that the view is tested on bytes that this project did not write.
func encode(tb testing.TB, message *client.Message) []byte {
	tb.Helper()
	wire, err := message.MarshalBinary()
	if err != nil {
		tb.Fatal(err)
	}
	return wire
}

func viewOf(tb testing.TB, wire []byte) *View {
	tb.Helper()
	view := new(View)
	if err := view.Reset(wire); err != nil {
		tb.Fatalf("%x: %v", wire, err)
	}
	return view
}

func fromHex(tb testing.TB, text string) []byte {
	tb.Helper()
	wire, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		tb.Fatal(err)
	}
	return wire
}

// qpidMessage is a TextMessage with every header set, as Qpid JMS 2.10 encodes it.
func qpidMessage(tb testing.TB) []byte {
	tb.Helper()
	text, err := os.ReadFile("testdata/qpid-jms-text.hex")
	if err != nil {
		tb.Fatal(err)
	}
	return fromHex(tb, string(text))
}

// fullMessage has every section.
func fullMessage() *client.Message {
	return &client.Message{
		Header:              &client.MessageHeader{Durable: true, Priority: 7, TTL: time.Minute, FirstAcquirer: true, DeliveryCount: 2},
		DeliveryAnnotations: client.Annotations{"x-hop": "first"},
		Annotations:         client.Annotations{"x-note": "kept", int64(7): "numbered"},
		Properties: &client.MessageProperties{
			MessageID: client.UUID{1}, CorrelationID: uint64(7), To: new("orders"), Subject: new("order"),
			AbsoluteExpiryTime: new(time.UnixMilli(5000)), CreationTime: new(time.UnixMilli(1000)),
			GroupID: new("g1"), GroupSequence: new(uint32(3)),
		},
		ApplicationProperties: properties{"region": "r17", "amount": int32(20), "note": strings.Repeat("x", 300), duplicateKeyName: int64(12345)},
		Data:                  [][]byte{[]byte("first"), []byte("second")},
		Footer:                client.Annotations{"x-sum": "none"},
	}
}

func TestResetAccepts(t *testing.T) {
	symbolicHeader := "00 a3 10" + hex.EncodeToString([]byte("amqp:header:list")) + "c0 02 01 41"
	for _, c := range []struct {
		name, head, body string
		durable          bool
	}{
		{name: "nothing"},
		{name: "a body alone", body: "005375 a0 01 00"},
		{name: "a head alone", head: "005370 c0 02 01 41", durable: true},
		{name: "empty and null sections", head: "005370 45  005372 40  005373 40  005374 c1 01 00", body: "005377 40"},
		{name: "a symbolic descriptor", head: symbolicHeader, body: "005376 45", durable: true},
		{name: "wide encodings", head: "00 80 0000000000000070 d0 00000006 00000001 5601", body: "005375 b0 00000000", durable: true},
		{name: "fields from a later version", head: "005370 c0 07 06 41 40 40 40 40 43", durable: true},
		{name: "the footer before the body", body: "005378 c1 01 00  005377 41"},
		{name: "a body that is garbage inside", body: "005377 c0 03 09 ff ff"},
	} {
		view := viewOf(t, fromHex(t, c.head+c.body))
		if view.BodyOffset() != len(fromHex(t, c.head)) || view.Durable() != c.durable {
			t.Errorf("%s: the body is at %d, and durable is %v", c.name, view.BodyOffset(), view.Durable())
		}
	}
}

func TestResetNamesTheFault(t *testing.T) {
	for wire, want := range map[string]string{
		"68 65 6c 6c 6f":                     "no message section starts at byte 0",
		"005370 45  005310 45":               "no message section starts at byte 4",
		"005375 a0 00  ff":                   "no message section starts at byte 5",
		"005370 45  0053":                    "the section at byte 4: value is cut short",
		"005373 45  005370 45":               "header section: cannot follow the properties section",
		"005370 45  005370 45":               "header section: cannot follow the header section",
		"005377 40  005374 40":               "application-properties section: cannot follow the amqp-value section",
		"005370 c1 01 00":                    "header section: value has the wrong type",
		"005370 c0 05 01 41":                 "header section: value is cut short",
		"005370 c0 02 09 41":                 "header section: element count",
		"005370 c0 03 01 41 41":              "header section: element count",
		"005370 c0 04 02 41 a1 00":           "header section: priority: value has the wrong type",
		"005370 c0 05 02 41 60 0100":         "header section: priority: number is out of range",
		"005373 c0 04 03 40 40 43":           "properties section: to: value has the wrong type",
		"005372 c1 03 02 41 41":              "message-annotations section: a key is not",
		"005374 c1 03 02 44 41":              "application-properties section: a key is not",
		"005374 c1 03 01 a1 00":              "application-properties section: element count",
		"005374 c1 05 02 a1 00 a1 05":        "application-properties section: value is cut short",
		"005374 c1 04 02 a1 00 ff":           "application-properties section: unknown type constructor",
		"005375 a1 00":                       "data section: value has the wrong type",
		"005375 a0 00  005375 b0 ffffffff0a": "data section: value is cut short",
	} {
		view := viewOf(t, qpidMessage(t))
		err := view.Reset(fromHex(t, wire))
		if !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", wire, err, want)
		}
		if head, rest := view.AppendHead(nil, Changes{}); view.Durable() || len(head)+len(rest) > 0 {
			t.Errorf("%s: the view is not empty after the error", wire)
		}
	}
}

func TestHeadLengthOfEveryPrefix(t *testing.T) {
	for _, wire := range [][]byte{qpidMessage(t), encode(t, fullMessage()), encode(t, client.NewMessage([]byte("x")))} {
		want := viewOf(t, wire).BodyOffset()
		for size := range len(wire) + 1 {
			length, complete, err := HeadLength(wire[:size])
			// It takes a descriptor and a constructor to see that the body has begun.
			if err != nil || complete != (size >= want+4) || length > want || size >= want && length != want {
				t.Fatalf("%d bytes gave %d, %v, %v; the head has %d", size, length, complete, err, want)
			}
		}
	}
}

func TestHeadLengthKnowsEarly(t *testing.T) {
	for prefix, want := range map[string]int{
		"005370 45  005374 d1 00100000": 4 + 3 + 5 + 1<<20,
		"005374 c1 f0":                  3 + 2 + 0xf0,
		"005374 d1 ffffffff":            math.MaxInt32,
	} {
		if length, complete, err := HeadLength(fromHex(t, prefix)); length != want || complete || err != nil {
			t.Errorf("%s: got %d, %v, %v; want %d", prefix, length, complete, err, want)
		}
	}
	endlessDescriptor := "00 b3 7fffffff" + strings.Repeat("61", maxDescriptorSize)
	for _, prefix := range []string{"ff", "005374 b0", "005374 40 005373", endlessDescriptor} {
		if _, _, err := HeadLength(fromHex(t, prefix)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", prefix, err)
		}
	}
}

// useAll does all that the broker does with a message.
func useAll(view *View, selector *filter.Filter, buffer []byte) error {
	_, _, _, _, _, _ = view.Durable(), view.Priority(), view.To(), view.DestinationKind(), view.Expiry(1), view.ClosesGroup()
	_, dueErr := view.Timing(1)
	_, groupErr := view.GroupID()
	_, orderingErr := view.OrderingGroup()
	_, keyErr := view.DuplicateKey()
	view.Fingerprint()
	selector.Evaluate(view)
	view.AppendHead(buffer, Changes{AddDeliveries: 1, FirstForConsumer: true, DeadLetter: someLetter})
	return errors.Join(dueErr, groupErr, orderingErr, keyErr)
}

func TestAReusedViewAllocatesNothing(t *testing.T) {
	delayed := fullMessage()
	delayed.ApplicationProperties[scheduledDelayName] = "500"
	selector := compile(t, strings.Join(allNames, " = 'no' OR ")+" = 'no'")
	var view View
	buffer := make([]byte, 0, 1<<16)
	for _, wire := range [][]byte{qpidMessage(t), encode(t, delayed), encode(t, wideMessage(100))} {
		allocations := testing.AllocsPerRun(20, func() {
			_, _, lengthErr := HeadLength(wire)
			if err := errors.Join(lengthErr, view.Reset(wire), useAll(&view, selector, buffer)); err != nil {
				t.Fatal(err)
			}
		})
		if allocations != 0 {
			t.Errorf("%v allocations for %x", allocations, wire)
		}
	}
}

func FuzzView(f *testing.F) {
	f.Add(qpidMessage(f), uint8(0))
	f.Add(encode(f, &client.Message{ApplicationProperties: map[string]any{firstForConsumerName: true}}), uint8(0))
	f.Add(encode(f, &client.Message{Header: new(client.MessageHeader), DeliveryAnnotations: client.Annotations{"x-opt-a": true}}), uint8(0))
	f.Add(encode(f, &client.Message{Value: map[string]any{"a": []any{int32(1)}}}), uint8(3))
	f.Add(encode(f, &client.Message{Header: &client.MessageHeader{FirstAcquirer: true}}), uint8(16))
	f.Add(encode(f, withProperty(duplicateKeyName, "towline-go:A")), uint8(0))
	for flags := range uint8(64) {
		f.Add(encode(f, fullMessage()), flags)
	}
	selector := compile(f, "sql92:"+strings.Join(allNames, " IS NULL AND ")+" > 1")
	f.Fuzz(func(t *testing.T, wire []byte, flags uint8) {
		var view View
		length, _, lengthErr := HeadLength(wire)
		if view.Reset(wire) != nil {
			return
		}
		if lengthErr != nil || length != view.BodyOffset() || viewOf(t, wire[:length]).BodyOffset() != length {
			t.Fatalf("HeadLength gave %d, %v; Reset found the body at %d", length, lengthErr, view.BodyOffset())
		}
		_ = useAll(&view, selector, nil)

		overlay := &Overlay{View: &view, Changes: changesOf(flags)}
		delivered := deliver(&view, overlay.Changes)
		if Untouched(wire, &overlay.Changes) && !bytes.Equal(delivered, wire) {
			t.Fatalf("it passes for untouched, and is delivered as %x", delivered)
		}
		rewritten := viewOf(t, delivered)
		if !bytes.Equal(delivered[rewritten.BodyOffset():], wire[length:]) {
			t.Fatalf("the body changed: %x", delivered)
		}
		for _, text := range allNames {
			if got, want := overlay.Lookup(filter.NewName(text)), rewritten.Lookup(filter.NewName(text)); got != want {
				t.Fatalf("%s is %v in the overlay, and %v when delivered", text, got, want)
			}
		}
	})
}

func BenchmarkView(b *testing.B) {
	wire, plain := qpidMessage(b), encode(b, &client.Message{Header: &client.MessageHeader{Durable: true}, Data: [][]byte{make([]byte, 1024)}})
	view, buffer := viewOf(b, wire), make([]byte, 0, 1024)
	selector := compile(b, "region = 'r17' AND amount > 10")
	var other View
	for _, c := range []struct {
		name string
		work func()
	}{
		{"reset plain", func() { _ = other.Reset(plain) }},
		{"reset full", func() { _ = other.Reset(wire) }},
		{"select", func() { selector.Evaluate(view) }},
		{"unchanged", func() { view.AppendHead(buffer, Changes{}) }},
		{"redelivered", func() { view.AppendHead(buffer, Changes{AddDeliveries: 1}) }},
		{"dead letter", func() { view.AppendHead(buffer, Changes{DeadLetter: someLetter}) }},
		{"fingerprint", func() { view.Fingerprint() }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.work()
			}
		})
	}
}
