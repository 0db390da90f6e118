package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
)

// newRewindRig has the topic t retain, with the group t::g.
func newRewindRig(t *testing.T, adjust ...func(*policy.Policy)) *rig {
	rules := retaining(4)
	for _, each := range adjust {
		each(&rules)
	}
	r := newRig(t, 1, rules)
	r.declareGroup("t::g", "")
	return r
}

func (r *rig) compiled(selector string) *filter.Filter {
	r.Helper()
	compiled, err := filter.Compile(selector, "jms")
	r.must(err)
	return compiled
}

func (r *rig) declareGroup(name, selector string) {
	r.Helper()
	r.allow(r.DeclareGroup(r.address("topic://"+name), r.compiled(selector)))
	r.settle()
}

// head is what a message says of itself, in its bytes and in its Send alike.
type head struct {
	color, group, ordering string
	priority               uint8
	delay, life            int64
}

func (r *rig) headed(number int, given head) *engine.Send {
	r.Helper()
	send := &engine.Send{Token: uint64(number), Durable: true, Priority: given.priority, Group: []byte(given.group), Ordering: []byte(given.ordering)}
	made := amqp.Message{
		Header:                &amqp.MessageHeader{Durable: true, Priority: given.priority, TTL: time.Duration(given.life) * time.Millisecond},
		ApplicationProperties: map[string]any{"number": int64(number), "color": given.color},
		Data:                  [][]byte{{0}},
	}
	if given.group != "" {
		made.Properties = &amqp.MessageProperties{GroupID: &given.group}
	}
	if given.ordering != "" {
		made.ApplicationProperties["JBM_ORDERING_GROUP_ID"] = given.ordering
	}
	if given.delay != 0 {
		made.Annotations = amqp.Annotations{"x-opt-delivery-delay": given.delay}
		send.Due = r.now + given.delay
	}
	if given.life != 0 {
		send.Expires = r.now + given.life
	}
	var err error
	send.Wire, err = made.MarshalBinary()
	r.must(err)
	send.Size = int64(len(send.Wire))
	return send
}

// offerHeaded sends without settling.
func (r *rig) offerHeaded(address string, given head, numbers ...int) {
	r.Helper()
	producer := r.producer(r.connect(""), address)
	for _, number := range numbers {
		r.Send(producer, r.headed(number, given))
	}
}

func (r *rig) sendHeaded(address string, given head, numbers ...int) {
	r.Helper()
	r.offerHeaded(address, given, numbers...)
	if confirmed, _ := countAnswers(r, r.settle()); confirmed != len(numbers) {
		r.Fatalf("%d of %d sends were confirmed", confirmed, len(numbers))
	}
}

func numbersFrom(first, last int) (numbers []int) {
	for number := first; number <= last; number++ {
		numbers = append(numbers, number)
	}
	return numbers
}

// finishFirst acknowledges so many of a queue's messages.
func (r *rig) finishFirst(address string, count int) {
	r.Helper()
	client := r.connect("finisher")
	consumer, positions := r.receive(client, address, uint64(count))
	for _, position := range positions {
		r.Settle(consumer, position, engine.Settlement{})
	}
	r.Disconnect(client, engine.Orderly)
	r.settle()
}

// answers counts an operator's.
type answers int

func (a *answers) Post(events []engine.Event) []engine.Event {
	*a += answers(len(events))
	return nil
}

// pendingRewind is one that has begun.
type pendingRewind struct {
	*rig
	begun    *engine.Rewind
	answered answers
}

func (r *rig) beginRewind(name string, to int64) *pendingRewind {
	r.Helper()
	pending := &pendingRewind{rig: r}
	var err *broker.Error
	pending.begun, err = r.Rewind(name, to, nil, &engine.Client{ClientOptions: engine.ClientOptions{Sink: &pending.answered}})
	r.allow(err)
	return pending
}

// outcome settles, and keeps the events.
func (p *pendingRewind) outcome() (engine.RewindResult, *broker.Error) {
	p.Helper()
	p.events = p.settle()
	if p.answered != 1 {
		p.Fatalf("the rewind was answered %d times", p.answered)
	}
	p.checkInEqualsOut()
	return p.begun.Outcome()
}

func (p *pendingRewind) expectResult(replayed, waiting int64) {
	p.Helper()
	result, err := p.outcome()
	p.allow(err)
	if want := (engine.RewindResult{Replayed: replayed, Waiting: waiting}); result != want {
		p.Fatalf("the rewind gave %+v, want %+v", result, want)
	}
}

func (p *pendingRewind) expectRefusal(words string) {
	p.Helper()
	_, err := p.outcome()
	p.expectWords(err, words)
}

func (r *rig) expectWords(err *broker.Error, words string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Text, words) {
		r.Fatalf("got the refusal %v, want one with %q", err, words)
	}
}

// nudge does one Step, one Scan and one flush, and returns the work of the longest.
func (r *rig) nudge() (longest uint64) {
	var scan *engine.Scan
	longest = max(r.workOf(r.Step), r.workOf(func() { scan = r.NextScan() }))
	if scan != nil {
		scan.Run()
		longest = max(longest, r.workOf(func() { r.FinishScan(scan) }))
	}
	return max(longest, r.workOf(func() { r.flush() }))
}

// withShortTurns makes a rewind of a few dozen messages take many.
func (r *rig) withShortTurns() *rig {
	r.adjustEngine = func(options *engine.Options) { options.TurnSize = 64 }
	r.restart()
	return r
}

func (r *rig) subscribeFromEarliest(client *engine.Client, address string) *engine.Consumer {
	r.Helper()
	consumer, err := r.OpenConsumer(client, engine.ConsumerOptions{Address: r.address(address), FromEarliest: true})
	r.allow(err)
	r.grant(consumer, 1<<30)
	return consumer
}

func (r *rig) deliveredNumbers() (numbers []int) {
	for _, each := range r.settle() {
		if each.Kind == engine.Delivered {
			numbers = append(numbers, r.numberOf(&each))
		}
	}
	return numbers
}
