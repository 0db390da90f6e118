package amqpfront_test

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/route"

	goamqp "github.com/Azure/go-amqp"
	"go.uber.org/goleak"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/pipetest"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/transport"
	"github.com/towline-mq/towline/test/seed"
)

func TestMain(m *testing.M) {
	seed.Properties()
	goleak.VerifyTestMain(m)
}

// patience bounds every wait for something that should happen.
const patience = time.Minute

type setup struct {
	gateway.Options
	policy func(*policy.Policy)
	disk   int64
	memory int64
	listen func(net.Listener) net.Listener
	// inMemory has no sockets, which would keep a bubble's clock from moving.
	inMemory bool
}

type testBroker struct {
	t         testing.TB
	gateway   *gateway.Gateway
	listener  *listener.Listener
	core      *core.Core
	address   string // empty if it is in memory
	directory string
	log       pipetest.Buffer
}

func start(t testing.TB, with setup) *testBroker {
	t.Helper()
	b := &testBroker{t: t, directory: t.TempDir()}
	logger := slog.New(slog.NewTextHandler(&b.log, nil))
	settings := policy.Default()
	if with.policy != nil {
		with.policy(&settings)
	}
	b.core = must(core.Open(core.Options{
		Directory: b.directory, Logger: logger, Settings: core.Settings{Settings: engine.Settings{Policy: func(string) policy.Policy { return settings }}},
		Memory: cmp.Or(with.memory, 256<<20), Disk: with.disk, MaxTransactionMessages: 1000,
	}))
	with.Core, with.Logger = b.core, logger
	b.gateway = gateway.New(with.Options)
	b.listener = listener.New(b.gateway, listener.Protocols{newProtocol(logger, with.IdleTimeout)}, logger)
	var serving sync.WaitGroup
	t.Cleanup(func() {
		b.listener.Close()
		serving.Wait()
		if err := b.core.Close(); err != nil {
			t.Error(err)
		}
		if with.listen == nil && b.log.Contains("panic=") {
			t.Error(b.log.String())
		}
	})
	if with.inMemory {
		return b
	}
	port := must(net.Listen("tcp", "127.0.0.1:0"))
	b.address = port.Addr().String()
	if with.listen != nil {
		port = with.listen(port)
	}
	serving.Go(func() { transport.Serve(port, slog.Default(), b.listener.Admit) })
	t.Cleanup(func() { _ = port.Close() })
	return b
}

func newProtocol(logger *slog.Logger, idleTimeout time.Duration) *amqpfront.Protocol {
	authority := auth.NewAuthority(auth.Rules{Anonymous: auth.Everyone()}, logger)
	return &amqpfront.Protocol{ContainerID: "towline", Authority: authority, IdleTimeout: idleTimeout, Extension: route.Extension{}}
}

// onAFakeClock runs a test of timers, where a busy machine cannot make anything late.
func onAFakeClock(t *testing.T, with setup, test func(*testing.T, *testBroker)) {
	synctest.Test(t, func(t *testing.T) {
		with.inMemory = true
		test(t, start(t, with))
	})
}

func (b *testBroker) connect() net.Conn {
	if b.address != "" {
		return must(net.Dial("tcp", b.address))
	}
	near, nearEnd := net.Pipe()
	far, farEnd := net.Pipe()
	go carry(nearEnd, farEnd)
	go carry(farEnd, nearEnd)
	b.listener.Admit(far)
	return near
}

// carry holds some writes on their way, as a socket does and a pipe does not.
func carry(from, to net.Conn) {
	held := make(chan []byte, 32)
	defer close(held)
	go func() {
		defer to.Close()
		for data := range held {
			_, _ = to.Write(data)
		}
	}()
	for buffer := make([]byte, 64<<10); ; {
		count, err := from.Read(buffer)
		if err != nil {
			return
		}
		held <- bytes.Clone(buffer[:count])
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (b *testBroker) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	b.t.Cleanup(cancel)
	return ctx
}

func (b *testBroker) connections() int { return b.listener.Sockets() }

// blobs returns the files of large messages.
func (b *testBroker) blobs() (paths []string) {
	_ = filepath.WalkDir(b.directory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == "damaged" {
			return fs.SkipDir
		}
		if err == nil && strings.Contains(entry.Name(), "blob") && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func (b *testBroker) session(options *goamqp.ConnOptions) *goamqp.Session {
	conn := must(goamqp.NewConn(b.context(), b.connect(), options))
	b.t.Cleanup(func() { _ = conn.Close() })
	return must(conn.NewSession(b.context(), nil))
}

func (b *testBroker) sender(address string) *goamqp.Sender {
	return must(b.session(nil).NewSender(b.context(), address, nil))
}

func (b *testBroker) receiver(address string, options *goamqp.ReceiverOptions) *goamqp.Receiver {
	return must(b.session(nil).NewReceiver(b.context(), address, options))
}

func durable(body []byte) *goamqp.Message {
	made := goamqp.NewMessage(body)
	made.Header = &goamqp.MessageHeader{Durable: true, Priority: 4}
	return made
}

func (b *testBroker) put(address string, texts ...string) {
	sender := b.sender(address)
	for _, text := range texts {
		check(sender.Send(b.context(), durable([]byte(text)), nil))
	}
}

// take receives a message, which must have this body and delivery count, and leaves it unsettled.
func (b *testBroker) take(receiver *goamqp.Receiver, body string, deliveries uint32) *goamqp.Message {
	b.t.Helper()
	got, err := receiver.Receive(b.context(), nil)
	if err != nil {
		b.t.Fatalf("waiting for %.20q: %v", body, err)
	}
	var count uint32
	if got.Header != nil {
		count = got.Header.DeliveryCount
	}
	if string(got.GetData()) != body || count != deliveries {
		b.t.Fatalf("got %.20q (%d bytes) with count %d, want %.20q (%d bytes) with %d",
			got.GetData(), len(got.GetData()), count, body, len(body), deliveries)
	}
	return got
}

// expectQueue consumes a queue, which must hold exactly these texts, none of them redelivered.
func (b *testBroker) expectQueue(address string, texts ...string) {
	b.t.Helper()
	b.put(address, "the end")
	receiver := b.receiver(address, &goamqp.ReceiverOptions{Credit: 100})
	for _, text := range append(texts, "the end") {
		check(receiver.AcceptMessage(b.context(), b.take(receiver, text, 0)))
	}
	check(receiver.Close(b.context()))
}

func expectError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}
