package queue

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/towline-mq/towline/internal/policy"
)

// quietHost is for a queue that has no consumer.
type quietHost struct{ Host }

func (quietHost) Spend(int)           {}
func (quietHost) Wake()               {}
func (quietHost) ChargeRemarks(int64) {}

func TestTheEstimateOfAMessageIsCloseToWhatItTakes(t *testing.T) {
	const count = 20_000
	name := func(number int64) []byte { return fmt.Appendf(nil, "group-%d", number) }
	for shape, edit := range map[string]func(m *Message, number int64){
		"plain":        func(*Message, int64) {},
		"large":        func(m *Message, _ int64) { m.Size = 1 << 20 },
		"expiring":     func(m *Message, number int64) { m.Expires = 1<<40 + number },
		"due together": func(m *Message, _ int64) { m.Attempts.Due = 1 << 40 },
		"due apart":    func(m *Message, number int64) { m.Attempts.Due = 1<<40 + number },
		"last values": func(m *Message, number int64) {
			m.LastValue = LastValue{Key: LastValueKey{byte(number), byte(number >> 8)}, From: 1}
		},
		"one group":         func(m *Message, _ int64) { m.Group = name(0) },
		"groups of one":     func(m *Message, number int64) { m.Group = name(number) },
		"groups of two":     func(m *Message, number int64) { m.Group = name(number / 2) },
		"groups of ten":     func(m *Message, number int64) { m.Group = name(number / 10) },
		"groups of fifty":   func(m *Message, number int64) { m.Group = name(number / 50) },
		"two kinds of them": func(m *Message, number int64) { m.Group, m.Ordering = name(number/10), name(number/100) },
	} {
		q := New(quietHost{}, policy.Default())
		var estimate int64
		for number := range int64(count) {
			message := Message{Position: uint64(number + 1), Size: 100}
			edit(&message, number)
			estimate += MessageMemory(&message)
			if len(message.Group) > 0 && q.groups[string(message.Group)] == nil {
				estimate += GroupMemory(message.Group)
			}
			if len(message.Ordering) > 0 && q.orderings[string(message.Ordering)] == nil {
				estimate += GroupMemory(message.Ordering)
			}
			q.Add(&message, nil)
		}
		if percent := 100 * estimate / q.Memory(); percent < 90 || percent > 160 {
			t.Errorf("%s: a message is estimated at %d bytes, and takes %d", shape, estimate/count, q.Memory()/count)
		}
	}
}

func TestEachLetterKeepsItsOwnOrigin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	q := New(quietHost{}, policy.Default())
	origins := map[uint64]*Origin{}
	var present []uint64
	var position uint64
	var origin *Origin
	removeOne := func() {
		index := random.IntN(len(present))
		var found Message
		q.Lookup(present[index], &found)
		if !reflect.DeepEqual(found.Origin, origins[present[index]]) {
			t.Fatalf("message %d has the origin %v, want %v", present[index], found.Origin, origins[present[index]])
		}
		q.Remove(present[index])
		present = append(present[:index], present[index+1:]...)
	}
	for range 50_000 {
		switch random.IntN(12) {
		case 0:
			origin = nil
		case 1, 2:
			origin = &Origin{Queue: fmt.Sprint(random.IntN(2)), Reason: Expired, Time: 1<<40 + random.Int64N(2)}
		case 3:
			position += random.Uint64N(80_000)
		default:
		}
		position++
		q.Add(&Message{Position: position, Origin: origin}, nil)
		origins[position] = origin
		present = append(present, position)
		for len(present) > random.IntN(400) {
			removeOne()
		}
	}
	for len(present) > 0 {
		removeOne()
	}
	if q.Memory() != 0 {
		t.Errorf("the empty queue takes %d bytes", q.Memory())
	}
}
