package transcode

import (
	"bytes"
	"compress/zlib"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const now = 1_000_000

func encode(pairs ...string) (encoded []byte) {
	for _, each := range pairs {
		name, value, _ := strings.Cut(each, "=")
		encoded = rocketmq.AppendProperty(encoded, name, value)
	}
	return encoded
}

func decode(encoded []byte) map[string]string {
	decoded := map[string]string{}
	for name, value := range rocketmq.Properties(encoded) {
		decoded[string(name)] = string(value)
	}
	return decoded
}

func stored(t *testing.T, sent Sent) *message.View {
	t.Helper()
	sent.Now = now
	head, refusal := new(Inbound).AppendHead(nil, &sent)
	view := new(message.View)
	if refusal != nil || view.Reset(head) != nil {
		t.Fatalf("%q: %v", sent.Properties, refusal)
	}
	return view
}

func TestTheFirstDelayThatIsSetCounts(t *testing.T) {
	for properties, want := range map[string]int64{
		"":                                     0,
		"DELAY=2 TIMER_DELAY_SEC=1":            now + 5000,
		"DELAY=0 TIMER_DELAY_SEC=1":            now + 1000,
		"DELAY=99":                             now + 7_200_000,
		"TIMER_DELIVER_MS=1 TIMER_DELAY_MS=20": now + 20,
		"TIMER_DELIVER_MS=1":                   0,
		"TIMER_DELIVER_MS=2000000":             2_000_000,
		"TIMER_DELAY_SEC=253402300799999":      message.MaxTime,
		"AMQ_SCHEDULED_DELAY=30":               now + 30,
	} {
		if got, err := stored(t, Sent{Properties: encode(strings.Fields(properties)...)}).DueTime(now); got != want || err != nil {
			t.Errorf("%q: got %d, %v, want %d", properties, got, err, want)
		}
	}
}

func TestOnlyAnOriginalHasADuplicateKeyAndADeadLetterNeitherWaitsNorExpires(t *testing.T) {
	properties := encode("_AMQ_DUPL_ID=key", "UNIQ_KEY=id", "DELAY=1", "JMSExpiration=5000000", "AMQ_SCHEDULED_CRON=* * * * *")
	for purpose, want := range map[Purpose]message.Timing{Retry: {Due: now + 1000, Expires: 5_000_000}, DeadLetter: {}} {
		view := stored(t, Sent{Properties: properties, Purpose: purpose})
		timing, _ := view.Timing(now)
		if key, _ := view.DuplicateKey(); timing != want || len(key) > 0 {
			t.Errorf("purpose %d: got %+v and the key %q", purpose, timing, key)
		}
	}
	if key, _ := stored(t, Sent{Properties: properties}).DuplicateKey(); !bytes.Contains(key, []byte("key")) {
		t.Errorf("the original's key is %q", key)
	}
}

func TestASendAndAPullAllocateNothing(t *testing.T) {
	var in Inbound
	var out Outbound
	var view message.View
	sent := Sent{
		Topic: []byte("orders"), Flag: 1, BornHost: rocketmq.HostOf("10.0.0.1:2"), Class: message.BytesMessage,
		Properties: encode("UNIQ_KEY=7F000001", "WAIT=true", "TAGS=A", "KEYS=k", "DELAY=1", "gray=dev1"),
	}
	wire, answer := make([]byte, 0, 1024), make([]byte, 0, 1024)
	allocations := testing.AllocsPerRun(10, func() {
		head, _ := in.AppendHead(wire, &sent)
		_ = view.Reset(message.AppendContent(head, message.BytesBody, sent.Topic))
		m := rocketmq.Message{StoreHost: rocketmq.NoHost}
		m.Body, _, _ = view.PlainContent()
		_ = out.Describe(&m, &view, message.BytesBody, 0)
		m.Append(answer)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// FuzzRoundTrip checks that a message which is taken can be pulled, with the last value of each of its own properties.
func FuzzRoundTrip(f *testing.F) {
	f.Add(encode("UNIQ_KEY=id", "a=1", "a=2", "JMSReplyTo=topic://t", "JMSXGroupID=g", "JMSXGroupSeq=-1", "JMSType=k"), int32(-1))
	var many []string
	for index := range 40 {
		many = append(many, strconv.Itoa(index%19)+"="+strconv.Itoa(index))
	}
	f.Add(encode(many...), int32(0))
	f.Add([]byte("a\x011\x012"), int32(0))
	f.Fuzz(func(t *testing.T, properties []byte, flag int32) {
		head, refusal := new(Inbound).AppendHead(nil, &Sent{Properties: properties, Flag: flag, Now: now, BornHost: rocketmq.NoHost})
		if refusal != nil {
			return
		}
		var view message.View
		var pulled rocketmq.Message
		if err := view.Reset(head); err != nil {
			t.Fatal(err)
		}
		if err := new(Outbound).Describe(&pulled, &view, message.BytesBody, 0); err != nil {
			t.Fatal(err)
		}
		got, want := decode(pulled.Properties), decode(properties)
		for _, each := range []map[string]string{got, want} {
			maps.DeleteFunc(each, func(name, _ string) bool {
				return strings.HasPrefix(name, "JMS") || strings.HasPrefix(name, "_AMQ_GROUP") || name == "WAIT" || name == "CLUSTER" || name == "UNIQ_KEY"
			})
		}
		if !maps.Equal(got, want) || pulled.Flag != flag {
			t.Errorf("got %q and %d, want %q", got, pulled.Flag, want)
		}
	})
}

// FuzzExpand checks that no body panics or passes the limit.
func FuzzExpand(f *testing.F) {
	for _, size := range []int{0, 1000, 1001} {
		var compressed bytes.Buffer
		writer := zlib.NewWriter(&compressed)
		_, _ = writer.Write(make([]byte, size))
		_ = writer.Close()
		f.Add(compressed.Bytes())
	}
	f.Add([]byte("\x04\x22\x4d\x18\x60\x40\x82\x01\x00\x00\x80a\x00\x00\x00\x00"))
	f.Add([]byte("\x28\xb5\x2f\xfd\x00\x00\x09\x00\x00a"))
	f.Fuzz(func(t *testing.T, compressed []byte) {
		const limit = 1000
		for _, codec := range []rocketmq.Codec{rocketmq.LZ4, rocketmq.Zstd, rocketmq.Zlib} {
			wire, fits, _ := AppendExpanded(nil, codec, compressed, limit)
			var view message.View
			err := view.Reset(wire)
			if content, _, plain := view.PlainContent(); err != nil || plain != fits || len(content) > limit {
				t.Errorf("codec %d gave %d bytes, %t, %v", codec, len(wire), fits, err)
			}
		}
	})
}
