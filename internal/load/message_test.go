package load

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

func sections(t *testing.T, message []byte) map[uint64]any {
	t.Helper()
	found := map[uint64]any{}
	cursor := amqp.NewCursor(message)
	for cursor.More() {
		descriptor := cursor.Descriptor()
		found[descriptor] = cursor.Value()
	}
	if err := cursor.Err(); err != nil {
		t.Fatal(err)
	}
	return found
}

func patched(w Workload, sequence uint32) []byte {
	template := newTemplate(&w, origin{run: 0xabc, producer: 2})
	template.patch(99_999, time.Hour)
	template.patch(sequence, time.Second)
	return slices.Concat(template.head, filler(w.Size-stampSize))
}

func TestPatchedMessageDecodes(t *testing.T) {
	// The long property widens the map, which moves what is patched.
	message := patched(Workload{
		Size: 1024, Persistent: true, OrderingGroups: 1000, Subscriptions: 100, Spread: true,
		Properties: map[string]string{"note": strings.Repeat("x", 300)},
	}, 4217)
	found := sections(t, message)
	if header, _ := found[amqp.DescriptorHeader].([]any); len(header) != 1 || header[0] != true {
		t.Errorf("the header is %v, want durable", header)
	}
	properties, _ := found[amqp.DescriptorApplicationProperties].(amqp.Map)
	for name, want := range map[string]any{"JBM_ORDERING_GROUP_ID": "g00000abc-0000217", "region": "r00017", "amount": int32(20)} {
		if got, _ := properties.Get(name); got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	if body, _ := found[amqp.DescriptorData].([]byte); len(body) != 1024 {
		t.Errorf("the body has %d bytes, want 1024", len(body))
	}
	want := stamp{origin: origin{0xabc, 2}, sequence: 4217, groups: 1000, sent: time.Second}
	if got, err := new(inspector).inspect(message); err != nil || got != want {
		t.Errorf("the stamp is %#v (%v), want %#v", got, err, want)
	}

	found = sections(t, patched(Workload{Size: 100, Groups: 10}, 4217))
	if header, _ := found[amqp.DescriptorHeader].([]any); len(header) != 1 || header[0] != false {
		t.Errorf("the header is %v, want not durable", header)
	}
	if fields, _ := found[amqp.DescriptorProperties].([]any); len(fields) != 11 || fields[10] != "g00000abc-0000007" {
		t.Errorf("the properties are %v, want the group in the eleventh", fields)
	}
}

func TestAMessageAllocatesNothing(t *testing.T) {
	w := Workload{Size: 1024, Groups: 10}
	template, tally, check := newTemplate(&w, origin{}), newTally(1), inspector{filler(w.Size - stampSize)}
	message, sequence := slices.Concat(template.head, check.filler), uint32(0)
	allocations := testing.AllocsPerRun(10_000, func() {
		template.patch(sequence, 0)
		copy(message, template.head)
		found, err := check.inspect(message)
		if err == nil {
			err = tally.ledger.enter(found)
		}
		if err != nil {
			t.Fatal(err)
		}
		tally.endToEnd.add(time.Duration(sequence))
		sequence++
	})
	if allocations != 0 {
		t.Errorf("%v allocations a message", allocations)
	}
}

func TestPercentilesWeighRepeatedTimes(t *testing.T) {
	l := newLatencies()
	for latency, count := range map[time.Duration]int{100 * time.Microsecond: 980, 900 * time.Microsecond: 19, 2 * time.Millisecond: 1} {
		for range count {
			l.add(latency)
		}
	}
	got := l.summary()
	if got.P90 != 100*time.Microsecond || got.P99 != 900*time.Microsecond || got.Max != 2*time.Millisecond {
		t.Errorf("got %+v", got)
	}
}
