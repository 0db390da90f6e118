// Package suite tests the real binary from outside, with Go clients only.
package suite

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// scene is one run of a test: a broker of its own, the size of its messages,
// and where it sends and receives them.
type scene struct {
	*Broker
	Size
	// target is the producers' address and source is the consumers'. The
	// operator knows the source as queue.
	target, source, queue string
}

// start gives a test a broker, and small messages for the queue "work".
func start(t *testing.T, config string) scene {
	t.Helper()
	t.Parallel()
	return scene{Start(t, config), Small, "work", "work", "work"}
}

// sizes leaves the race detector one size for each path through the broker.
func sizes() []Size {
	if Race() {
		return []Size{Small, JustLarge}
	}
	return []Size{Small, Threshold, JustLarge, Large}
}

// everySize runs a test on the queue "work" at each size.
func everySize(t *testing.T, config string, test func(*testing.T, scene)) {
	t.Parallel()
	for _, size := range sizes() {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			s := start(t, config)
			s.Size = size
			test(t, s)
		})
	}
}

// everywhere also runs it on a subscription of the topic "work".
func everywhere(t *testing.T, config string, test func(*testing.T, scene)) {
	everySize(t, config, test)
	onSubscription(t, config, test, Small, JustLarge)
}

// queueAndSubscription is everywhere for a test that needs many messages.
func queueAndSubscription(t *testing.T, config string, test func(*testing.T, scene)) {
	t.Parallel()
	t.Run("queue", func(t *testing.T) { test(t, start(t, config)) })
	onSubscription(t, config, test, Small)
}

func onSubscription(t *testing.T, config string, test func(*testing.T, scene), sizes ...Size) {
	for _, size := range sizes {
		t.Run(fmt.Sprint("subscription-", size), func(t *testing.T) {
			s := scene{start(t, config).Broker, size, "topic://work", "topic://work::group", "work::group"}
			s.subscribe(s.source)
			test(t, s)
		})
	}
}

// policy returns a configuration in which "work" has these settings.
func policy(settings ...string) string { return Policy("work", settings...) }

func limits(settings ...string) string { return "[limits]\n" + strings.Join(settings, "\n") + "\n" }

// producer and consumer each open a connection of their own.
func (s scene) producer() *Sender { return s.Connect().Sender(s.target) }

func (s scene) consumer(options ...ReceiverOption) *Receiver {
	return s.Connect().Receiver(s.source, options...)
}

func (s scene) send(messages ...*amqp.Message) { s.producer().Send(messages...) }

// subscribe creates a consumer group, and leaves it without consumers.
func (s scene) subscribe(address string, options ...ReceiverOption) {
	s.Connect().Receiver(address, options...).Close()
}

// crash kills a consumer, and waits until the broker has noticed.
func (s scene) crash(consumer *Receiver) {
	before := s.Queue(s.queue).Consumers
	consumer.Peer.Crash()
	s.AwaitConsumers(s.queue, before-1)
}

func accept(deliveries []*Delivery) {
	for _, delivery := range deliveries {
		delivery.Accept()
	}
}

// deadLetter takes the next message of the dead-letter queue, and checks why it is there.
func (s scene) deadLetter(t *testing.T, label, reason string) {
	t.Helper()
	receiver := s.Connect().Receiver("DLQ", NoCredit)
	receiver.Grant(1)
	letter := receiver.Expect(label).WithCount(0)
	Equal[any](t, "the reason", letter.ApplicationProperties["TOWLINE_DEAD_REASON"], reason)
	Equal[any](t, "the origin", letter.ApplicationProperties["_AMQ_ORIG_QUEUE"], s.queue)
	letter.Accept()
	receiver.Close()
}
