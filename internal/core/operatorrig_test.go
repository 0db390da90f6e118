package core

import (
	"errors"
	"log/slog"
	"reflect"
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

// operatorRig is a running core with the queue "work", and one client of its engine.
type operatorRig struct {
	Operator
	t      *testing.T
	client *engine.Client
}

func newOperatorRig(t *testing.T, routing engine.Routing) *operatorRig {
	r := &operatorRig{t: t}
	rules := policy.Default()
	rules.HoldPoison = true
	rules.MaxDeliveries = 1
	running, err := Open(Options{
		Directory: t.TempDir(), Logger: slog.New(slog.DiscardHandler), Memory: 1 << 30, MaxTransactionMessages: 100,
		Settings: Settings{Queues: []string{"work"}, Settings: engine.Settings{
			Policy:       func(string) policy.Policy { return rules },
			TakesLetters: func(name string) bool { return name == rules.DeadLetterQueue },
			Routing:      routing,
		}},
	})
	r.must(err)
	t.Cleanup(func() { _ = running.Close() })
	r.Operator = running.Operator()
	r.must(r.do(func(e *engine.Engine) (refusal *broker.Error) {
		r.client, refusal = e.Connect(engine.ClientOptions{ID: "test", Sink: r})
		return refusal
	}))
	return r
}

// Post drops the client's events.
func (*operatorRig) Post(events []engine.Event) []engine.Event {
	for index := range events {
		events[index].Body.Release()
	}
	return events
}

func (r *operatorRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *operatorRig) equal(what string, got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (r *operatorRig) refused(what string, err error, want broker.Code) {
	r.t.Helper()
	refusal, is := errors.AsType[*broker.Error](err)
	if !is || refusal.Code != want {
		r.t.Fatalf("%s: got %#v, want a refusal with code %d", what, err, want)
	}
}

func (r *operatorRig) declare(names ...string) {
	r.t.Helper()
	r.must(r.store(r.t.Context(), func(e *engine.Engine) *broker.Error {
		for _, name := range names {
			if refusal := e.Declare(broker.Queue, name); refusal != nil {
				return refusal
			}
		}
		return nil
	}))
}

// recreate replaces a queue by an empty namesake.
func (r *operatorRig) recreate(name string) {
	r.t.Helper()
	r.must(r.Delete(r.t.Context(), broker.Queue, name))
	r.must(r.Declare(r.t.Context(), broker.Queue, name))
}

// send stores messages. ordering is their ordering group, or "".
func (r *operatorRig) send(to broker.Address, count int, ordering string) {
	r.t.Helper()
	wire, err := amqp.AppendValue(nil, amqp.Described{Descriptor: amqp.DescriptorData, Value: []byte("body")})
	r.must(err)
	r.must(r.store(r.t.Context(), func(e *engine.Engine) *broker.Error {
		producer, refusal := e.OpenProducer(r.client, nil, to)
		if refusal != nil {
			return refusal
		}
		for token := range uint64(count) {
			e.Send(producer, &engine.Send{Token: token, Wire: wire, Size: int64(len(wire)), Durable: true, Ordering: []byte(ordering)})
		}
		return nil
	}))
}

func (r *operatorRig) fill(name string, count int) {
	r.t.Helper()
	r.send(broker.Address{Kind: broker.Queue, Name: name}, count, "")
}

// take attaches a consumer, and returns it once it has a queue's oldest message.
func (r *operatorRig) take(name string) *engine.Consumer {
	r.t.Helper()
	var consumer *engine.Consumer
	r.must(r.store(r.t.Context(), func(e *engine.Engine) (refusal *broker.Error) {
		consumer, refusal = e.OpenConsumer(r.client, engine.ConsumerOptions{Address: broker.Address{Kind: broker.Queue, Name: name}})
		if refusal == nil {
			e.Flow(consumer, queue.Grant{Messages: 1, Window: 1 << 30}, 0)
		}
		return refusal
	}))
	r.must(r.Sync(r.t.Context()))
	r.equal("messages in flight", r.statusOf(name).Queue.InFlight, int64(1))
	return consumer
}

// settleOldest delivers a queue's oldest message, settles it, and returns its position.
func (r *operatorRig) settleOldest(name string, outcome queue.Outcome) uint64 {
	r.t.Helper()
	position := r.all(name)[0].Position
	consumer := r.take(name)
	r.must(r.store(r.t.Context(), func(e *engine.Engine) *broker.Error {
		e.Settle(consumer, position, engine.Settlement{Outcome: outcome})
		return e.CloseConsumer(consumer, false)
	}))
	return position
}

// listed returns the names that a listing has.
func (r *operatorRig) listed(kind broker.Kind) (names []string) {
	var statuses []Status
	for listing, more := (&Listing{Kind: kind}), true; more; {
		statuses, more = r.AppendListed(statuses, listing)
	}
	for _, each := range statuses {
		names = append(names, each.Name)
	}
	return names
}

func (r *operatorRig) statusOf(name string) Status {
	r.t.Helper()
	status, err := r.Status(broker.Queue, name)
	r.must(err)
	return status
}

// depth is a queue's number of messages, once all that was done is stored.
func (r *operatorRig) depth(name string) int {
	r.t.Helper()
	r.must(r.Sync(r.t.Context()))
	return int(r.statusOf(name).Stored)
}

// all returns a queue's messages, oldest first.
func (r *operatorRig) all(name string) (messages []queue.Message) {
	r.t.Helper()
	var from uint64
	for {
		slice, err := r.Messages(name, from, 1<<20)
		r.must(err)
		if len(slice) == 0 {
			return messages
		}
		for _, each := range slice {
			each.Body.Release()
			messages = append(messages, each.Message)
			from = each.Position + 1
		}
	}
}

// plan is what a dry run of a purge would show now.
func (r *operatorRig) plan(name string) *Plan {
	r.t.Helper()
	_, survey, err := r.BeginSurvey(name, nil)
	r.must(err)
	r.must(r.SurveyWaiting(r.t.Context(), name, survey))
	return &survey.Plan
}
