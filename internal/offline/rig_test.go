package offline_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/offline"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

var labelPattern = regexp.MustCompile(`<<(.*?)>>`)

// broker is the real engine and store on a simulated disk. Each of its
// commands is a flush of its own.
type testBroker struct {
	t      *testing.T
	disk   *simdisk.Disk
	store  *store.Store
	engine *engine.Engine
	client *engine.Client
	events []engine.Event
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func start(t *testing.T, disk *simdisk.Disk, directory string) *testBroker {
	t.Helper()
	b, err := tryStart(t, disk, directory)
	must(t, err)
	return b
}

func tryStart(t *testing.T, disk *simdisk.Disk, directory string) (b *testBroker, err error) {
	b = &testBroker{t: t, disk: disk}
	b.store, err = store.Open(store.Options{FS: disk, Directory: directory, SegmentSize: 32 << 10, CacheSize: 64 << 10})
	if err != nil {
		return nil, err
	}
	b.engine = engine.New(engine.Options{
		Store: b.store, Logger: slog.New(slog.DiscardHandler), Memory: budget.New(1 << 30), MaxTransactionMessages: 1000,
		Settings: engine.Settings{Policy: func(string) policy.Policy { return policy.Default() }},
	})
	if err := b.store.Load(b.engine); err != nil {
		return nil, err
	}
	b.engine.SetTime(1 << 40)
	b.engine.Start()
	b.flush()
	var refusal *broker.Error
	b.client, refusal = b.engine.Connect(engine.ClientOptions{ID: "test", Sink: b})
	b.allow(refusal)
	return b, nil
}

func (b *testBroker) allow(refusal *broker.Error) {
	b.t.Helper()
	if refusal != nil {
		b.t.Fatal(refusal)
	}
}

func (b *testBroker) Post(events []engine.Event) []engine.Event {
	b.events = append(b.events, events...)
	return events
}

func (b *testBroker) flush() {
	for worked := true; worked; {
		for b.engine.Step(); b.engine.Busy() || b.engine.NeedsScan(); b.engine.Step() {
			if scan := b.engine.NextScan(); scan != nil {
				scan.Run()
				b.engine.FinishScan(scan)
			}
		}
		var err error
		worked, err = b.store.Flush()
		must(b.t, err)
	}
}

// rest lets the store prove its tail, and checkpoint and compact if that is due.
func (b *testBroker) rest() {
	b.store.Idle()
	for more := true; more; {
		var err error
		more, err = b.store.Maintain()
		must(b.t, err)
	}
}

// crash leaves the journal since the last checkpoint to be replayed, and proven by the next run's start.
func (b *testBroker) crash() *simdisk.Disk {
	return start(b.t, b.disk.Crash(0), "data").disk.Crash(0)
}

func (b *testBroker) stop() *simdisk.Disk {
	b.engine.Disconnect(b.client, engine.Orderly)
	b.flush()
	b.engine.Stop()
	must(b.t, b.store.Close())
	return b.disk
}

func (b *testBroker) address(text string) broker.Address {
	address, refusal := broker.ParseAddress(text, broker.AnyKind)
	b.allow(refusal)
	return address
}

// stage sends a message, and does not flush.
func (b *testBroker) stage(address, label string, change func(*engine.Send)) {
	producer, refusal := b.engine.OpenProducer(b.client, nil, b.address(address))
	b.allow(refusal)
	wire, err := (&amqp.Message{
		Header: &amqp.MessageHeader{Durable: true}, Data: [][]byte{[]byte("<<" + label + ">>" + strings.Repeat(".", 700))},
	}).MarshalBinary()
	must(b.t, err)
	send := &engine.Send{Wire: wire, Size: int64(len(wire)), Durable: true, Priority: 4}
	if change != nil {
		change(send)
	}
	b.engine.Send(producer, send)
}

func (b *testBroker) send(address string, labels ...string) {
	for _, label := range labels {
		b.stage(address, label, nil)
		b.flush()
	}
}

func (b *testBroker) sendIn(transaction *engine.Transaction, address string, labels ...string) {
	for _, label := range labels {
		b.stage(address, label, func(send *engine.Send) { send.Transaction = transaction })
		b.flush()
	}
}

func (b *testBroker) sendLarge(address, label string) {
	blob, err := b.store.CreateBlob()
	must(b.t, err)
	_, err = blob.Write(make([]byte, 200_000))
	must(b.t, err)
	must(b.t, blob.Finish())
	b.stage(address, label, func(send *engine.Send) { send.Blob, send.Size = blob, send.Size+blob.Size() })
	b.flush()
}

// settle gives an outcome to the first messages of a queue.
func (b *testBroker) settle(address string, count uint64, outcome queue.Outcome) {
	consumer, refusal := b.engine.OpenConsumer(b.client, engine.ConsumerOptions{Address: b.address(address)})
	b.allow(refusal)
	b.events = nil
	b.engine.Flow(consumer, queue.Grant{Messages: count, Window: 1 << 60}, 0)
	b.flush()
	for _, event := range b.events {
		if event.Kind == engine.Delivered {
			event.Body.Release()
			b.engine.Settle(consumer, event.Delivery.Position, engine.Settlement{Outcome: outcome})
		}
	}
	b.flush()
}

// contents reads every message, and returns the labels by queue, and by "queue id".
func (b *testBroker) contents() (queues map[string][]string, byID map[string]string) {
	queues, byID = map[string][]string{}, map[string]string{}
	for _, name := range b.engine.Names(broker.Queue) {
		page, refusal := b.engine.Inspect(name, 0, 1000)
		b.allow(refusal)
		queues[name] = nil
		for _, each := range page {
			wire, err := each.Body.Bytes()
			must(b.t, err)
			label := string(labelPattern.FindSubmatch(wire)[1])
			queues[name], byID[fmt.Sprint(name, " ", each.Position)] = append(queues[name], label), label
			each.Body.Release()
		}
	}
	return queues, byID
}

// find returns the last place in the journal where a text is stored.
func find(t *testing.T, disk *simdisk.Disk, text string) (path string, offset int64) {
	t.Helper()
	for _, path := range slices.Backward(disk.Paths()) {
		if at := bytes.LastIndex(disk.ReadFile(path), []byte(text)); at >= 0 && strings.HasSuffix(path, ".journal") {
			return path, int64(at)
		}
	}
	t.Fatalf("the journal does not have %q", text)
	return "", 0
}

// wipe zeroes a block of the journal, some blocks after the one that has a text.
func wipe(t *testing.T, disk *simdisk.Disk, text string, blocksLater int64) (name string, offset int64) {
	t.Helper()
	path, offset := find(t, disk, text)
	offset = offset&^4095 + 4096*blocksLater
	contents := disk.ReadFile(path)
	clear(contents[offset:][:4096])
	disk.WriteFile(path, contents)
	return strings.TrimPrefix(path, "data/"), offset
}

// salvage checks what holds for any salvage, and returns its report and the new store's queues.
func salvage(t *testing.T, disk *simdisk.Disk) (*offline.Report, map[string][]string) {
	t.Helper()
	tools := offline.Tools{FS: disk}
	disk.SetHook(func(operation simdisk.Operation) error {
		if operation.Changes() && strings.HasPrefix(operation.Path, "data") {
			t.Errorf("the original is changed: %v", operation)
		}
		return nil
	})
	verified, err := tools.Verify(t.Context(), "data")
	must(t, err)
	report, err := tools.Salvage(t.Context(), "data", "new")
	must(t, err)
	equal(t, "what verify reports", verified, report)
	fresh, err := tools.Verify(t.Context(), "new")
	must(t, err)
	equal(t, "the new store's damage", fresh.Damage, "[]")
	queues, byID := start(t, disk.Crash(0), "new").contents()
	equal(t, "the messages and queues reported", fmt.Sprint(report.Messages, report.Queues), fmt.Sprint(len(byID), len(queues)))
	return report, queues
}
