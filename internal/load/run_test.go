package load

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/towline-mq/towline/internal/amqp"
)

// A run that is to stall has the short limit. It cannot tell a busy machine from a stalled broker, so expectStall
// tries again with a longer one.
const patient, hasty = time.Minute, 100 * time.Millisecond

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func expectFailure(t *testing.T, w Workload, want string) {
	t.Helper()
	if _, err := Run(t.Context(), w); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("the run ended with %v, want %q", err, want)
	}
}

func expectStall(t *testing.T, setUp func() Workload, want string) {
	t.Helper()
	var err error
	for stall := hasty; stall < 10*time.Second; stall *= 4 {
		w := setUp()
		w.Stall = stall
		if _, err = Run(t.Context(), w); err == nil {
			break
		} else if strings.Contains(err.Error(), want) {
			return
		}
	}
	t.Fatalf("the run ended with %v, want %q", err, want)
}

func mustRun(t *testing.T, w Workload) Result {
	t.Helper()
	result, err := Run(t.Context(), w)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// replacing returns a mock that queues what change returns in place of one message.
func replacing(number int, change func(message []byte) [][]byte) *mock {
	return &mock{enqueue: func(queue [][]byte, arrived int, message []byte) [][]byte {
		if arrived == number {
			return append(queue, change(message)...)
		}
		return append(queue, message)
	}}
}

// delaying returns a mock that queues one message behind a later one.
func delaying(number, behind int) *mock {
	var held []byte
	return &mock{enqueue: func(queue [][]byte, arrived int, message []byte) [][]byte {
		switch arrived {
		case number:
			held = message
			return queue
		case behind:
			return append(queue, message, held)
		}
		return append(queue, message)
	}}
}

// answering returns a mock that gives one message the state.
func answering(number int, state amqp.State) *mock {
	return &mock{answer: func(arrived int) amqp.State {
		if arrived == number {
			return state
		}
		return amqp.State{Outcome: amqp.Accepted}
	}}
}

func TestSoundBrokerPasses(t *testing.T) {
	for name, change := range map[string]func(*Workload){
		"plain":                        func(*Workload) {},
		"one in flight":                func(w *Workload) { w.InFlight, w.Prefetch = 1, 1 },
		"uneven producers":             func(w *Workload) { w.Producers, w.Consumers = 7, 3 },
		"more producers than messages": func(w *Workload) { w.Producers, w.Count = 5, 2 },
		"groups":                       func(w *Workload) { w.Producers, w.Groups = 2, 7 },
		"ordering groups":              func(w *Workload) { w.OrderingGroups = 7 },
		"subscriptions":                func(w *Workload) { w.Subscriptions = 50 },
		"smallest body":                func(w *Workload) { w.Size = stampSize },
		"several frames":               func(w *Workload) { w.Size, w.Count = 300_000, 12 },
	} {
		t.Run(name, func(t *testing.T) {
			m := new(mock)
			w := m.start(t)
			change(&w)
			result := mustRun(t, w)
			if arrived, accepted := m.counts(); result.Sent != w.Count || result.Received != w.Count || arrived != int(w.Count) || accepted != arrived {
				t.Errorf("of %d messages the result has %+v, and the broker got %d and %d acknowledgements", w.Count, result, arrived, accepted)
			}
			for _, l := range []Latency{result.Confirmation, result.EndToEnd} {
				if l.P50 <= 0 || l.P99 < l.P50 || l.Max < l.P99 || l.Max > result.Elapsed+result.Elapsed/100+time.Microsecond {
					t.Errorf("impossible latencies %+v in a run of %v", l, result.Elapsed)
				}
			}
		})
	}
}

func TestFaultsFailTheRun(t *testing.T) {
	twice := func(message []byte) [][]byte { return [][]byte{message, message} }
	flip := func(offset func(message []byte) int) func([]byte) [][]byte {
		return func(message []byte) [][]byte {
			message[offset(message)] ^= 1
			return [][]byte{message}
		}
	}
	full := &amqp.Error{Condition: amqp.ConditionResourceLimitExceeded, Description: "the disk is full"}
	for _, c := range []struct {
		name   string
		broker *mock
		change func(*Workload)
		want   string
	}{
		{"repeat", replacing(40, twice), nil, "repeated: message 40 of producer 1 arrived twice"},
		{"repeat behind the last", replacing(100, twice), func(w *Workload) { w.Prefetch = 1 }, "repeated: message 100 of"},
		{"damage", replacing(40, flip(func(m []byte) int { return len(m) - 1 })), nil, "damaged: message 40 of"},
		{
			"invented in place of a lost one",
			replacing(40, flip(func(m []byte) int { return bytes.Index(m, []byte(stampMagic)) + sequenceAt + 2 })),
			nil, "lost: message 40 of producer 1",
		},
		{"reorder in a group", delaying(10, 15), func(w *Workload) { w.Groups = 5 }, "reordered: message 10 of producer 1 arrived after message 15"},
		{"reorder in an ordering group", delaying(10, 11), func(w *Workload) { w.OrderingGroups = 1 }, "reordered: message 10 of"},
		{"wrong subscription", new(mock), func(w *Workload) { w.Subscriptions, w.Spread = 3, true }, "misrouted: message 2 of"},
		{"rejection", answering(40, amqp.State{Outcome: amqp.Rejected, Error: full}), nil, "rejected a message of producer 1: the disk is full"},
		{"release", answering(40, amqp.State{Outcome: amqp.Released}), nil, `refused: the broker answered a message of producer 1 with the outcome "released"`},
		{"refused link", &mock{refusal: full}, nil, "the disk is full"},
		{"no password", &mock{password: "secret"}, nil, "PLAIN"},
		{"wrong password", &mock{password: "secret"}, func(w *Workload) { w.URL = "amqp://user:guess@" + w.URL }, "refused the credentials"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := c.broker.start(t)
			if c.change != nil {
				c.change(&w)
			}
			expectFailure(t, w, c.want)
		})
	}
}

func TestStallsNameTheirCause(t *testing.T) {
	for want, broker := range map[string]func() *mock{
		"lost: message 40 of producer 1 was confirmed but has not arrived, and 1 of 100 are missing": func() *mock {
			return replacing(40, func([]byte) [][]byte { return nil })
		},
		"has confirmed 99 of 100 messages":             func() *mock { return answering(40, amqp.State{}) },
		"gives no credit after confirming 30 messages": func() *mock { return &mock{credit: 30} },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			expectStall(t, func() Workload { return broker().start(t) }, want)
		})
	}
}

func TestOrderMattersOnlyWithinAGroup(t *testing.T) {
	for _, groups := range []int{0, 5} {
		w := delaying(10, 14).start(t)
		w.Groups = groups
		mustRun(t, w)
	}
}

func TestPassword(t *testing.T) {
	w := (&mock{password: "p@ss"}).start(t)
	w.URL = "amqp://user:p%40ss@" + w.URL
	mustRun(t, w)
}

func halves(w Workload) (sending, receiving Workload) {
	sending, receiving = w, w
	sending.Consumers, receiving.Producers = 0, 0
	return sending, receiving
}

func TestReceivingTakesOnlyItsCountFromEarlierRuns(t *testing.T) {
	m := new(mock)
	sending, receiving := halves(m.start(t))
	mustRun(t, sending)
	sending.Size, sending.Groups = 500, 3
	mustRun(t, sending)
	for _, count := range []int64{33, 167} {
		receiving.Count = count
		if result := mustRun(t, receiving); result.Received != count || result.EndToEnd != (Latency{}) {
			t.Errorf("asked for %d and got %+v", count, result)
		}
	}
	if _, accepted := m.counts(); accepted != 200 {
		t.Errorf("%d messages were acknowledged, want 200", accepted)
	}
}

func TestReceivingFindsFaults(t *testing.T) {
	sending, receiving := halves(replacing(40, func(m []byte) [][]byte { return [][]byte{m, m} }).start(t))
	mustRun(t, sending)
	expectFailure(t, receiving, "repeated: message 40 of")

	expectStall(t, func() Workload {
		sending, receiving := halves(replacing(40, func([]byte) [][]byte { return nil }).start(t))
		mustRun(t, sending)
		return receiving
	}, "only 99 of 100 messages have arrived")
}

func TestOthersMessagesAreNotAcknowledged(t *testing.T) {
	text := amqp.AppendString(amqp.AppendDescriptor(nil, amqp.DescriptorValue), "an order")
	foreign := &mock{queue: [][]byte{text}}
	_, receiving := halves(foreign.start(t))
	expectFailure(t, receiving, "did not send")

	leftOver := new(mock)
	w := leftOver.start(t)
	sending, _ := halves(w)
	mustRun(t, sending)
	expectFailure(t, w, "earlier run")

	for _, m := range []*mock{foreign, leftOver} {
		if _, accepted := m.counts(); accepted != 0 {
			t.Errorf("%d messages were acknowledged", accepted)
		}
	}
}

func TestFixedRateSendsWhatFallsDue(t *testing.T) {
	w := new(mock).start(t)
	w.Count, w.Duration, w.Rate, w.Producers = 0, 99500*time.Microsecond, 1000, 3
	if result := mustRun(t, w); result.Sent != 100 || result.Elapsed < 99*time.Millisecond {
		t.Errorf("got %+v, want 100 messages in no less than 99 ms", result)
	}
}

// With one in flight, only the first message is in the broker during its pause. The others are late before they leave.
func TestFixedRateCountsTheWaitBeforeASend(t *testing.T) {
	const hold = 200 * time.Millisecond
	w := replacing(1, func(message []byte) [][]byte {
		time.Sleep(hold)
		return [][]byte{message}
	}).start(t)
	w.Rate, w.InFlight = 2000, 1
	if result := mustRun(t, w); result.Confirmation.P50 < hold/2 || result.EndToEnd.P50 < hold/2 {
		t.Errorf("the medians of %+v hide a pause of %v", result, hold)
	}
}

func TestCancellingEndsTheRun(t *testing.T) {
	w := (&mock{credit: 1}).start(t)
	ctx, cancel := context.WithCancel(t.Context())
	w.OnStart = cancel
	if _, err := Run(ctx, w); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

func TestImpossibleWorkloadsAreRefused(t *testing.T) {
	sound := new(mock).start(t)
	for want, change := range map[string]func(*Workload){
		"the size must be from 32":    func(w *Workload) { w.Size = 31 },
		"a count or a duration":       func(w *Workload) { w.Count = 0 },
		"the rate must be":            func(w *Workload) { w.Rate = -1 },
		"not both":                    func(w *Workload) { w.Groups, w.OrderingGroups = 1, 1 },
		"each consumer of a topic":    func(w *Workload) { w.Address, w.Consumers = "topic://news", 2 },
		"need a producer":             func(w *Workload) { w.Producers, w.Rate = 0, 10 },
		"the URL must be":             func(w *Workload) { w.URL = "http://" + w.URL },
		"is not UTF-8":                func(w *Workload) { w.Properties = map[string]string{"note": "\xff"} },
		"in flight must be from 1 to": func(w *Workload) { w.InFlight = 0 },
	} {
		w := sound
		change(&w)
		expectFailure(t, w, want)
	}
}
