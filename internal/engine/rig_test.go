package engine_test

import (
	"log/slog"
	"testing"
	"unsafe"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

// rig is the real engine and store on a simulated disk and clock, driven from one goroutine.
type rig struct {
	testing.TB
	*engine.Engine
	disk            *simdisk.Disk
	store           *store.Store
	rules           policy.Policy
	name            string
	routing         engine.Routing
	now             int64
	events          []engine.Event
	maxDestinations int
	// These change the options of the next boot, unless they are nil.
	adjustStore  func(*store.Options)
	adjustEngine func(*engine.Options)
}

// The start of time is a whole number of expiry ticks.
const startTime = 1 << 40

func newRig(t testing.TB, seed uint64, rules policy.Policy) *rig {
	r := &rig{TB: t, disk: simdisk.New(seed), rules: rules, now: startTime}
	r.boot()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) allow(err *broker.Error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) boot() {
	r.Helper()
	r.must(r.load())
}

func (r *rig) load() (err error) {
	logger := slog.New(slog.DiscardHandler)
	storeOptions := store.Options{
		FS: r.disk, Directory: "data", Logger: logger, SegmentSize: 32 << 10, CacheSize: 64 << 10, VolatileSize: 32 << 10,
	}
	if r.adjustStore != nil {
		r.adjustStore(&storeOptions)
	}
	r.store, err = store.Open(storeOptions)
	if err != nil {
		return err
	}
	options := engine.Options{
		Store: r.store, Logger: logger, Memory: budget.New(1 << 30), MaxTransactionMessages: 1000,
		Name: r.name, Settings: r.settings(),
	}
	if r.adjustEngine != nil {
		r.adjustEngine(&options)
	}
	r.Engine = engine.New(options)
	if err := r.store.Load(r.Engine); err != nil {
		return err
	}
	r.SetTime(r.now)
	r.Start()
	r.events = nil
	_, err = r.store.Flush()
	return err
}

func (r *rig) settings() engine.Settings {
	return engine.Settings{
		Routing: r.routing, MaxDestinations: r.maxDestinations, TakesLetters: func(name string) bool { return name == "DLQ" },
		Policy: func(name string) policy.Policy {
			if name == "DLQ" {
				return policy.Default()
			}
			return r.rules
		},
	}
}

// setCapacity leaves no reserves, so that small figures are all that there is.
func (r *rig) setCapacity(bytes int64) {
	r.Memory.Capacity = bytes
	r.Memory.Reserve = 0
}

func (r *rig) crash() {
	r.Helper()
	r.disk = r.disk.Crash(uint64(r.now))
	r.boot()
}

func (r *rig) Post(events []engine.Event) []engine.Event {
	r.events = append(r.events, events...)
	return events
}

func (r *rig) flush() bool {
	r.Helper()
	worked, err := r.store.Flush()
	r.must(err)
	return worked
}

func (r *rig) tidy() {
	r.Helper()
	for more := true; more; {
		var err error
		more, err = r.store.Maintain()
		r.must(err)
	}
}

// step does all that needs no flush.
func (r *rig) step() {
	for r.Step(); r.Busy() || r.NeedsScan(); r.Step() {
		if scan := r.NextScan(); scan != nil {
			scan.Run()
			r.FinishScan(scan)
		}
	}
}

// settle runs until nothing more happens, and returns the events.
func (r *rig) settle() []engine.Event {
	r.Helper()
	for r.step(); r.flush(); {
		r.step()
	}
	return r.take()
}

func (r *rig) take() []engine.Event {
	events := r.events
	r.events = nil
	return events
}

func (r *rig) advance(millis int64) {
	r.now += millis
	r.SetTime(r.now)
}

func (r *rig) connect(id string) *engine.Client {
	r.Helper()
	client, err := r.Connect(engine.ClientOptions{ID: id, Sink: r})
	r.allow(err)
	return client
}

func (r *rig) address(text string) broker.Address {
	r.Helper()
	address, err := broker.ParseAddress(text, broker.AnyKind)
	r.allow(err)
	return address
}

func (r *rig) producer(client *engine.Client, address string) *engine.Producer {
	r.Helper()
	producer, err := r.OpenProducer(client, client, r.address(address))
	r.allow(err)
	return producer
}

func (r *rig) consumer(client *engine.Client, link any, address, selector string) *engine.Consumer {
	r.Helper()
	compiled, err := filter.Compile(selector, "jms")
	r.must(err)
	consumer, refusal := r.OpenConsumer(client, engine.ConsumerOptions{Link: link, Address: r.address(address), Selector: compiled})
	r.allow(refusal)
	return consumer
}

// chargeConsumers counts the engine's part of so many consumers, which in a broker the gateway does.
func (r *rig) chargeConsumers(count int) {
	r.Memory.Add(budget.Links, int64(count)*int64(unsafe.Sizeof(engine.Consumer{})+unsafe.Sizeof(queue.Consumer{})))
}

func (r *rig) grant(consumer *engine.Consumer, total uint64) {
	r.Flow(consumer, queue.Grant{Messages: total, Window: 1 << 60}, 0)
}

// numbered makes a persistent send whose body carries a number.
func (r *rig) numbered(number int, color string, size int) *engine.Send {
	r.Helper()
	wire, err := (&amqp.Message{
		ApplicationProperties: map[string]any{"number": int64(number), "color": color},
		Data:                  [][]byte{make([]byte, size)},
	}).MarshalBinary()
	r.must(err)
	return &engine.Send{Token: uint64(number), Wire: wire, Size: int64(len(wire)), Durable: true, Priority: 4}
}

// numberOf reads a delivery's number, and releases its body.
func (r *rig) numberOf(event *engine.Event) int {
	r.Helper()
	wire, err := event.Body.Bytes()
	r.must(err)
	var decoded amqp.Message
	r.must(decoded.UnmarshalBinary(wire))
	event.Body.Release()
	return int(decoded.ApplicationProperties["number"].(int64))
}

// drain acknowledges all that a queue will give, and returns the numbers in order.
func (r *rig) drain(address string) (numbers []int) {
	r.Helper()
	client := r.connect("drain")
	consumer := r.consumer(client, nil, address, "")
	r.grant(consumer, 1<<30)
	for events := r.settle(); len(events) > 0; events = r.settle() {
		for index := range events {
			if event := &events[index]; event.Kind == engine.Delivered {
				numbers = append(numbers, r.numberOf(event))
				r.Settle(consumer, event.Delivery.Position, engine.Settlement{})
			}
		}
	}
	r.Disconnect(client, engine.Orderly)
	return numbers
}
