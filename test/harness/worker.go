package harness

import (
	"bytes"
	"context"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
)

// Dial opens a connection with the project's own client, which can stream and
// run transactions where go-amqp cannot.
func Dial(t testing.TB, address string) *client.Connection {
	t.Helper()
	connection, err := client.Dial(Context(t), address, &client.Options{SpoolDirectory: t.TempDir()})
	Check(t, err)
	t.Cleanup(func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = connection.Close(ended)
	})
	return connection
}

// Fails fails the test unless there is an error that has each of the words.
func Fails(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got success, want an error that mentions %q", words)
	}
	Mentions(t, err.Error(), words...)
}

// Worker always has an open transaction, like a transacted JMS session.
type Worker struct {
	t           testing.TB
	connection  *client.Connection
	transaction *client.Transaction
}

// Worker opens a connection and its first transaction.
func (b *Broker) Worker() *Worker {
	b.t.Helper()
	w := &Worker{t: b.t, connection: Dial(b.t, b.Address)}
	w.begin()
	return w
}

func (w *Worker) begin() {
	w.t.Helper()
	var err error
	w.transaction, err = w.connection.Begin(Context(w.t))
	Check(w.t, err)
}

// Send adds a message's label, properties and body to the transaction, and waits
// for the broker's answer. A refusal comes from TryCommit.
func (w *Worker) Send(address string, message *amqp.Message) {
	w.t.Helper()
	ctx := Context(w.t)
	sender, err := w.connection.NewSender(ctx, address)
	Check(w.t, err)
	Check(w.t, w.transaction.Send(ctx, sender, &client.Message{
		Subject: *message.Properties.Subject, Properties: message.ApplicationProperties, Body: message.GetData(),
	}))
	Check(w.t, sender.Close(ctx))
}

// Commit commits, and begins the next transaction.
func (w *Worker) Commit() {
	w.t.Helper()
	Check(w.t, w.TryCommit())
}

// TryCommit is Commit, and returns the broker's refusal.
func (w *Worker) TryCommit() error {
	w.t.Helper()
	defer w.begin()
	return w.transaction.Commit(Context(w.t))
}

// Rollback rolls back, and begins the next transaction.
func (w *Worker) Rollback() {
	w.t.Helper()
	Check(w.t, w.transaction.Rollback(Context(w.t)))
	w.begin()
}

// Close ends the connection in an orderly way.
func (w *Worker) Close() {
	w.t.Helper()
	Check(w.t, w.connection.Close(Context(w.t)))
}

// Inbox is a worker's receiver.
type Inbox struct {
	worker   *Worker
	receiver *client.Receiver
}

// Inbox attaches a receiver with a prefetch of 1,000.
func (w *Worker) Inbox(address string) *Inbox {
	w.t.Helper()
	return w.InboxWithPrefetch(address, 1000)
}

// InboxWithPrefetch is Inbox with another prefetch. With 0, it is sent only what Take asks for.
func (w *Worker) InboxWithPrefetch(address string, prefetch int) *Inbox {
	w.t.Helper()
	receiver, err := w.connection.NewReceiver(Context(w.t), address, &client.ReceiverOptions{Prefetch: prefetch})
	Check(w.t, err)
	return &Inbox{w, receiver}
}

// Take requires that the next message has this label, and accepts it in the
// transaction. It returns how many deliveries the message had before.
func (i *Inbox) Take(label string) int {
	t := i.worker.t
	t.Helper()
	delivery, err := i.receiver.Receive(Context(t))
	if err != nil {
		t.Fatalf("waiting for %s: %v", label, err)
	}
	Equal(t, "the next message", delivery.Subject, label)
	body, _ := delivery.Body.([]byte)
	if delivery.Properties["length"] != lengthText(len(body)) || !bytes.Equal(body, Body(label, len(body))) {
		t.Fatalf("%s came changed, with %d bytes", label, len(body))
	}
	Check(t, i.worker.transaction.Accept(delivery))
	return delivery.Count - 1
}
