package client_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/towline-mq/towline"
	"github.com/towline-mq/towline/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// harness is an embedded broker, and a client whose failures end the test.
type harness struct {
	testing.TB
	ctx        context.Context
	options    towline.Options
	broker     *towline.Broker
	connection *client.Connection
}

func start(t testing.TB, configuration string) *harness {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	directory := t.TempDir()
	h := &harness{TB: t, ctx: ctx, options: towline.Options{
		ConfigFile: filepath.Join(directory, "towline.toml"), Data: filepath.Join(directory, "data"),
		AMQP: "127.0.0.1:0", HTTP: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	}}
	h.check(os.WriteFile(h.options.ConfigFile, []byte(configuration), 0o600))
	h.serve()
	t.Cleanup(func() { h.check(h.broker.Close()) })
	return h
}

func (h *harness) serve() {
	h.Helper()
	var err error
	h.broker, err = towline.Start(h.options)
	h.check(err)
	h.connection = h.dial(nil)
}

func (h *harness) restart() {
	h.Helper()
	h.check(h.broker.Close())
	h.serve()
}

func (h *harness) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *harness) dial(options *client.Options) *client.Connection {
	h.Helper()
	connection, err := client.Dial(h.ctx, h.broker.AMQPAddress(), options)
	h.check(err)
	h.Cleanup(func() { _ = connection.Close(h.ctx) })
	return connection
}

func (h *harness) sender(address string) *client.Sender {
	h.Helper()
	sender, err := h.connection.NewSender(h.ctx, address)
	h.check(err)
	return sender
}

func (h *harness) receiver(address string, options *client.ReceiverOptions) *client.Receiver {
	h.Helper()
	receiver, err := h.connection.NewReceiver(h.ctx, address, options)
	h.check(err)
	return receiver
}

func (h *harness) send(sender *client.Sender, bodies ...any) {
	h.Helper()
	for _, body := range bodies {
		h.check(sender.Send(h.ctx, &client.Message{Body: body}))
	}
}

// next receives a message that must have this text, and leaves it unsettled.
func (h *harness) next(receiver *client.Receiver, text string) *client.Delivery {
	h.Helper()
	delivery, err := receiver.Receive(h.ctx)
	h.check(err)
	if delivery.Body != text {
		h.Fatalf("received %.40q, want %q", delivery.Body, text)
	}
	return delivery
}

// holds checks that a queue holds exactly these texts, by reading up to a marker sent after them.
func (h *harness) holds(queue string, texts ...string) {
	h.Helper()
	h.send(h.sender(queue), "marker")
	receiver := h.receiver(queue, nil)
	for _, text := range append(texts, "marker") {
		h.check(h.next(receiver, text).Accept())
	}
	h.check(receiver.Close(h.ctx))
}

func (h *harness) refused(err error, condition string) {
	h.Helper()
	if reason, ok := errors.AsType[*client.Error](err); !ok || reason.Condition != condition || reason.Description == "" {
		h.Fatalf("got %v, want %s with a description", err, condition)
	}
}
