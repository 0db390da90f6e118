package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

// drop ends a connection without waiting for the broker.
func drop(connection *client.Connection) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = connection.Close(ctx)
}

func failedOver(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, client.ErrFailedOver) {
		t.Fatalf("%s: got %v, want ErrFailedOver", what, err)
	}
}

// trap calls spring once its first bytes have been read.
type trap struct {
	*bytes.Reader
	after  int64
	spring func()
}

func (t *trap) Read(data []byte) (int, error) {
	if t.spring != nil && t.Size()-int64(t.Len()) > t.after {
		t.spring()
		t.spring = nil
	}
	return t.Reader.Read(data)
}

func TestTheGoClientRepeatsItsSendsOnceAndInOrder(t *testing.T) {
	c, leader, _ := start(t, "")
	connection := dial(t, leader.Address, nil)
	sender := must(connection.NewSender(Context(t), "work"))(t)
	labels := Labels("m", 3000)
	var confirmations []*client.Confirmation
	for index, label := range labels {
		message := &client.Message{Subject: label, Body: strings.NewReader(label)}
		switch index {
		case 1000:
			leader.Kill()
		case 2000:
			leader.Start()
			message.Body = &trap{bytes.NewReader(Body(label, int(Large))), 1 << 20, c.Leader().Kill}
		}
		confirmations = append(confirmations, must(sender.SendAsync(Context(t), message))(t))
	}
	for _, each := range confirmations {
		Check(t, each.Wait(Context(t)))
	}
	receiver := must(connection.NewReceiver(Context(t), "work", &client.ReceiverOptions{Prefetch: 500}))(t)
	for index, label := range labels {
		delivery, want := must(receiver.Receive(Context(t)))(t), []byte(label)
		if index == 2000 {
			want = Body(label, int(Large))
		}
		Equal(t, "the message", []any{delivery.Subject, delivery.Body}, []any{label, want})
		Check(t, delivery.Accept())
	}
	Check(t, connection.Close(Context(t)))
	Equal(t, "what is left", c.Leader().Queue("work").Depth, 0)
}

func TestTheGoClientSaysWhatAFailoverHasUndone(t *testing.T) {
	c, leader, followers := start(t, "")
	leader.Connect().Sender("work").Send(Small.Messages(Labels("m", 3))...)
	leader.Connect().Sender("files").Send(Size(16 << 20).Message("file"))
	connection := dial(t, followers[0].Address, &client.Options{ClientID: "worker"})
	sender := must(connection.NewSender(Context(t), "results"))(t)
	receiver := must(connection.NewReceiver(Context(t), "work", &client.ReceiverOptions{Prefetch: 10}))(t)
	files := must(connection.NewReceiver(Context(t), "files", &client.ReceiverOptions{Limit: 1}))(t)
	subscriber := must(connection.NewReceiver(Context(t), "topic://news", &client.ReceiverOptions{Subscription: "all"}))(t)
	temporary := must(connection.NewTemporaryQueue(Context(t), nil))(t)
	plain, transacted := must(receiver.Receive(Context(t)))(t), must(receiver.Receive(Context(t)))(t)
	file := must(files.ReceiveStream(Context(t)))(t)
	stale := must(connection.Begin(Context(t)))(t)
	Check(t, stale.Accept(transacted))
	Check(t, stale.Send(Context(t), sender, &client.Message{Subject: "undone"}))

	leader.Kill()
	_, err := temporary.Receive(Context(t))
	failedOver(t, "a temporary queue", err)
	failedOver(t, "accepting", plain.Accept())
	_, err = io.ReadAll(file.Body.(io.Reader))
	failedOver(t, "a body that was on its way", err)

	// The new leader gives this one the id that the stale one had.
	fresh := must(connection.Begin(Context(t)))(t)
	failedOver(t, "a send in the old transaction", stale.Send(Context(t), sender, &client.Message{Subject: "misplaced"}))
	failedOver(t, "its commit", stale.Commit(Context(t)))
	Check(t, stale.Rollback(Context(t)))
	for _, label := range Labels("m", 3) {
		again := must(receiver.Receive(Context(t)))(t)
		Equal(t, "the message", []any{again.Subject, again.Count > 1}, []any{label, true})
		Check(t, fresh.Accept(again))
	}
	Check(t, fresh.Send(Context(t), sender, &client.Message{Subject: "done"}))
	Check(t, fresh.Commit(Context(t)))
	Equal(t, "the file", must(files.Receive(Context(t)))(t).Subject, "file")
	leader = c.Leader()
	leader.Connect().Sender("topic://news").Send(Small.Message("flash"))
	Equal(t, "the news", must(subscriber.Receive(Context(t)))(t).Subject, "flash")
	Equal(t, "the depths", []int{leader.Queue("work").Depth, leader.Queue("results").Depth}, []int{0, 1})
}

func TestTheGoClientGivesUpInTime(t *testing.T) {
	c, leader, followers := start(t, "")
	patient := must(dial(t, followers[0].Address, &client.Options{FailoverTimeout: 100 * time.Millisecond}).NewSender(Context(t), "work"))(t)
	pinned := must(dial(t, followers[0].Address, &client.Options{FailoverTimeout: -1}).NewSender(Context(t), "work"))(t)
	for _, each := range c.All(followers[0]) {
		each.Kill()
	}
	Fails(t, patient.Send(Context(t), &client.Message{}), "failing over did not succeed within 100ms")
	Fails(t, pinned.Send(Context(t), &client.Message{}), "amqp:connection:forced")
	_, err := client.Dial(Context(t), leader.Address+","+followers[0].Address, nil)
	Fails(t, err, leader.Address, "cannot reach a leader")
}

func TestTheCommandLineFailsOver(t *testing.T) {
	c, leader, followers := start(t, "")
	sending := Command(t, "send", "work", "--lines", "--url", leader.Address)
	input := must(sending.StdinPipe())(t)
	Check(t, sending.Start())
	must(io.WriteString(input, "one\n"))(t)
	Eventually(t, func() error {
		_, err := leader.Run("queue", "show", "work")
		return err
	})
	leader.AwaitDepth("work", 1)
	leader.Kill()
	must(io.WriteString(input, "two\n"))(t)
	Check(t, errors.Join(input.Close(), sending.Wait()))

	c.Leader()
	amqp, web := leader.Address+","+followers[0].Address, leader.HTTPAddress+","+followers[1].HTTPAddress
	file := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(file, Body("file", int(Large)), 0o600))
	must(Command(t, "send", "files", "--file", file, "--url", amqp).Output())(t)
	Mentions(t, string(must(Command(t, "queue", "list", "--url", web).Output())(t)), "work", "files")
	Equal(t, "the lines", string(must(Command(t, "receive", "work", "--count", "2", "--url", amqp).Output())(t)), "one\ntwo\n")
}
