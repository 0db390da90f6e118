package suite

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// simpleValues has each type that a property may have, in each of its encodings.
func simpleValues() []any {
	return []any{
		nil, true, false,
		uint8(255), uint16(65535), uint32(0), uint32(7), uint32(math.MaxUint32), uint64(0), uint64(7), uint64(math.MaxUint64),
		int8(-128), int16(-32768), int32(-1), int32(math.MinInt32), int64(-1), int64(math.MinInt64),
		float32(1.5), math.Inf(-1), math.SmallestNonzeroFloat64,
		time.UnixMilli(1_700_000_000_123), amqp.UUID{1, 2, 15: 16},
		[]byte{0, 255}, bytes.Repeat([]byte{7}, 300), "", "größe 大小 🙂", strings.Repeat("long", 100), amqp.Symbol("symbol"),
	}
}

func TestEveryTypeAndSectionPassesThrough(t *testing.T) {
	s := start(t, "")
	properties := map[string]any{}
	for index, value := range simpleValues() {
		properties[fmt.Sprint("p", index)] = value
	}
	compounds := []any{
		[]any{}, simpleValues(), properties, map[any]any{int32(1): []any{map[string]any{"deep": true}}},
		[]int32{1, math.MaxInt32}, []string{"a", "b"}, []bool{true, false}, []float64{0.5}, []amqp.UUID{{1}}, [][]byte{{1}, {2, 3}},
	}
	moment := time.Now().Add(time.Hour).Truncate(time.Millisecond)
	messages := []*amqp.Message{
		{Data: [][]byte{[]byte("one"), {}, []byte("three")}},
		{Sequence: [][]any{simpleValues(), compounds}},
		{
			Header:      &amqp.MessageHeader{Durable: true, Priority: 4},
			Annotations: amqp.Annotations{"x-opt-custom": compounds, "x-opt-jms-msg-type": int8(3)},
			Properties: &amqp.MessageProperties{
				MessageID: "id", UserID: []byte("user"), To: new("work"), Subject: new("subject"), ReplyTo: new("replies"),
				CorrelationID: "correlation", ContentType: new("text/plain"), ContentEncoding: new("identity"),
				AbsoluteExpiryTime: &moment, CreationTime: &moment, GroupSequence: new(uint32(3)), ReplyToGroupID: new("group"),
			},
			ApplicationProperties: properties,
			Data:                  [][]byte{[]byte("body")},
			Footer:                amqp.Annotations{"x-opt-checksum": uint64(1)},
		},
		{Data: [][]byte{Body("a", 150_000), Body("b", 150_000)}, Footer: amqp.Annotations{"x-opt-checksum": uint64(2)}},
		{Value: map[string]any{"large": Body("c", 300_000), "beside": compounds}},
	}
	for _, id := range []any{uint64(7), amqp.UUID{9}, []byte{1, 2}, "ID:1"} {
		messages = append(messages, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: id, CorrelationID: id}, Value: "id"})
	}
	for _, value := range append(simpleValues()[1:], compounds...) {
		messages = append(messages, &amqp.Message{Value: value})
	}
	s.send(messages...)

	// The second time round the broker rewrites each message's header.
	for count := range 2 {
		consumer := s.consumer(NoCredit)
		consumer.Grant(uint32(len(messages)))
		for index, sent := range messages {
			delivery := consumer.Next().WithCount(count)
			Equal(t, fmt.Sprint("message ", index), sections(delivery.Message), sections(decoded(t, sent)))
			delivery.Fail()
		}
		consumer.Close()
	}
}

// decoded returns a message with the Go types that a receiver gives it.
func decoded(t *testing.T, message *amqp.Message) *amqp.Message {
	wire, err := message.MarshalBinary()
	Check(t, err)
	result := new(amqp.Message)
	Check(t, result.UnmarshalBinary(wire))
	return result
}

func sections(m *amqp.Message) []any {
	return []any{m.Annotations, m.Properties, m.ApplicationProperties, m.Data, m.Sequence, m.Value, m.Footer}
}

func TestMessagesCrossInTheSmallestFrames(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		// 3 MiB takes more of these frames than the client's session window has.
		peer := Connect(t, s.Address, &amqp.ConnOptions{MaxFrameSize: 512})
		peer.Sender("work").Send(s.Message("m1", Property("padding", strings.Repeat("x", 600))), s.Message("m2"))
		peer.Receiver("work").Consume("m1", "m2")
	})
}

func TestHeartbeatsKeepAnIdleConnectionBothWays(t *testing.T) {
	const timeout = 2 * time.Second
	s := start(t, limits("idle_timeout = '2s'"))
	peer := Connect(t, s.Address, &amqp.ConnOptions{IdleTimeout: timeout})
	consumer := peer.Receiver("work")
	s.Connect().Sender("work").Send(s.Message("m", Delay(timeout*3/2)))
	consumer.Consume("m")
}

func TestSilentConsumerLosesItsMessages(t *testing.T) {
	s := start(t, limits("idle_timeout = '2s'"))
	s.send(s.Message("m"))
	proxy := s.Proxy()
	proxy.Connect().Receiver("work").Expect("m")
	proxy.ToBroker.StallAfter(0)
	s.consumer().Expect("m").WithCount(1).Accept()
}

func TestBadBytesCostOnlyTheirConnection(t *testing.T) {
	s := start(t, limits("idle_timeout = '2s'"))
	producer, consumer := s.producer(), s.consumer()
	const header = "AMQP\x00\x01\x00\x00"
	frame := func(body string) string {
		size := len(body) + 8
		return string([]byte{0, 0, byte(size >> 8), byte(size), 2, 0, 0, 0}) + body
	}
	open := header + frame("\x00\x53\x10\xc0\x04\x01\xa1\x01x")
	cases := map[string]struct{ input, answer string }{
		"silence":            {"", ""},
		"another protocol":   {"GET / HTTP/1.1\r\n\r\n", "AMQP"},
		"an older version":   {"AMQP\x00\x00\x09\x01", "AMQP"},
		"a truncated frame":  {open + frame("\x00\x53\x11\x45")[:10], "AMQP"},
		"an oversized frame": {open + "\x7f\xff\xff\xff\x02\x00\x00\x00", "amqp:connection:framing-error"},
		"an undersize frame": {open + "\x00\x00\x00\x04\x02\x00\x00\x00", "amqp:connection:framing-error"},
		"a count that lies":  {open + frame("\x00\x53\x11\xd0\x00\x00\x00\x04\x7f\xff\xff\xff"), "amqp:decode-error"},
		"deep nesting":       {open + frame(strings.Repeat("\x00", 400)), "amqp:decode-error"},
	}
	sockets := map[string]net.Conn{}
	for name, each := range cases {
		socket, err := net.Dial("tcp", s.Address)
		Check(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		Check(t, socket.SetDeadline(time.Now().Add(Patience)))
		_, err = io.WriteString(socket, each.input)
		Check(t, err)
		sockets[name] = socket
	}
	for name, socket := range sockets {
		answer, err := io.ReadAll(socket)
		if err != nil || !strings.Contains(string(answer), cases[name].answer) {
			t.Errorf("%s: got %q and the error %v, want %q and the end of the stream", name, answer, err, cases[name].answer)
		}
	}
	producer.Send(s.Message("m"))
	consumer.Consume("m")
}
