package suite

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// load is a pipelining producer that sends until its connection ends.
type load struct {
	queue string
	// sent is all that may have reached the broker.
	sent      []string
	confirmed map[string]bool
}

func (l *load) run(sender *Sender, size Size, progress *atomic.Int64) {
	for alive := true; alive; {
		labels := Labels(fmt.Sprintf("%s.%d.", l.queue, len(l.sent)), size.Scale(200)/2)
		l.sent = append(l.sent, labels...)
		for index, err := range sender.TryAll(size.Messages(labels)...) {
			if l.confirmed[labels[index]] = err == nil; err != nil {
				alive = false
			}
			progress.Add(1)
		}
	}
}

// check requires the confirmed messages once and in order, with no others
// between them but ones that were sent.
func (l *load) check(t *testing.T, got []string) {
	t.Helper()
	for _, label := range l.sent {
		if len(got) > 0 && got[0] == label {
			got = got[1:]
		} else if l.confirmed[label] {
			t.Fatalf("%s was confirmed, and in its place came %q", label, got[:min(len(got), 1)])
		}
	}
	Equal(t, "messages that were repeated or never sent", len(got), 0)
}

func TestStoppingUnderLoadLosesNothingConfirmed(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		loads := []*load{{queue: "one", confirmed: map[string]bool{}}, {queue: "two", confirmed: map[string]bool{}}}
		for _, stop := range []func(){s.Kill, s.Kill, s.Stop} {
			var producers sync.WaitGroup
			var progress atomic.Int64
			for _, each := range loads {
				sender := s.Connect().Sender(each.queue)
				producers.Go(func() { each.run(sender, s.Size, &progress) })
			}
			Eventually(t, func() error {
				if count := int(progress.Load()); count < s.Scale(1000) {
					return fmt.Errorf("only %d sends are answered", count)
				}
				return nil
			})
			stop()
			producers.Wait()
			s.Start()
		}
		for _, each := range loads {
			depth := s.Queue(each.queue).Depth
			if depth == 0 {
				t.Fatalf("%s is empty", each.queue)
			}
			each.check(t, s.Connect().Receiver(each.queue).Take(depth))
		}
	})
}

func TestKillKeepsStoredAcknowledgementsAndMarksWhatWasInFlight(t *testing.T) {
	// With one delivery allowed, a kill that counted as a failure would dead-letter.
	everywhere(t, policy("max_deliveries = 1"), func(t *testing.T, s scene) {
		s.send(s.Message("done"), s.Message("busy"), s.Message("fleeting", NonPersistent))
		consumer := s.consumer(NoCredit)
		consumer.Grant(2)
		consumer.Consume("done")
		consumer.Expect("busy").WithCount(0)
		consumer.Peer.Sync()

		least := 1
		for range 2 {
			s.Restart()
			Equal(t, "the depth", s.Queue(s.queue).Depth, 1)
			count := s.consumer().Expect("busy").Count()
			if count < least {
				t.Fatalf("a message that was in flight has a count of %d, want at least %d", count, least)
			}
			least = count
		}
		Equal(t, "there is a dead letter", s.HasQueue("DLQ") && s.Queue("DLQ").Depth > 0, false)
	})
}

func TestSIGTERMClosesClientsAndKeepsEverything(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		labels := Labels("m", 4)
		s.send(s.Messages(labels)...)
		consumer := s.consumer(NoCredit)
		consumer.Grant(2)
		consumer.Consume("m1")
		consumer.Expect("m2")
		consumer.Peer.RoundTrip()
		s.Stop()
		Refused(t, consumer.ExpectEnd(), "amqp:connection:forced")

		s.Start()
		held := s.consumer().Hold(labels[1:]...)
		if slices.ContainsFunc(held[1:], func(d *Delivery) bool { return d.Count() > 0 }) {
			t.Fatal("after a clean stop, a message that was never delivered is marked redelivered")
		}
	})
}

func TestResendAfterALostConfirmationLeavesOneCopy(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		proxy, message := s.Proxy(), s.Message("once", DuplicateKey("key"))
		sender := proxy.Connect().Sender(s.target)
		proxy.ToClient.StallAfter(0)
		result := sender.Start(message)
		s.AwaitDepth(s.queue, 1)
		s.Connect().Sync()
		s.Restart()
		proxy.Cut()
		if <-result == nil {
			t.Fatal("the confirmation was not lost")
		}

		s.send(message, s.Message("next"))
		s.consumer().Consume("once", "next")
	})
}

func TestDuplicateKeysArePerDestinationAndWindow(t *testing.T) {
	everySize(t, policy("duplicate_window = 2"), func(t *testing.T, s scene) {
		s.send(s.Message("first", DuplicateKey("a")), s.Message("pipelined repeat", DuplicateKey("a")))
		s.Connect().Sender("other").Send(s.Message("elsewhere", DuplicateKey("a")))
		Equal(t, "dropped repeats", s.Queue("work").Duplicates, 1)
		consumer := s.consumer()
		consumer.Consume("first")
		consumer.Peer.Receiver("other").Consume("elsewhere")
		consumer.Peer.Sync()

		s.Restart()
		s.send(s.Message("repeat of a consumed one", DuplicateKey("a")))
		s.send(s.Message("second", DuplicateKey("b")))
		s.send(s.Message("third", DuplicateKey("c")))
		s.send(s.Message("past the window", DuplicateKey("a")))
		s.consumer().Consume("second", "third", "past the window")
	})
}

func TestDeadLettersBypassDuplicateKeys(t *testing.T) {
	s := start(t, "")
	peer := s.Connect()
	for _, queue := range []string{"one", "two"} {
		peer.Sender(queue).Send(s.Message(queue, DuplicateKey("same")))
		peer.Receiver(queue).Expect(queue).Reject()
		s.AwaitRemoved(queue, "rejected", 1)
	}
	peer.Receiver("DLQ").Consume("one", "two")
}
