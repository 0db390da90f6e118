package client_test

import (
	"context"
	"errors"
	"io"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/client"
)

func TestMessageArrivesAsItWasSent(t *testing.T) {
	h := start(t, "")
	moment := time.Now().Truncate(time.Millisecond).UTC()
	sender, receiver := h.sender("orders"), h.receiver("orders", nil)
	for index, body := range []any{
		"zürich", "", []byte{0, 1, 2}, []byte{}, nil, int64(7),
		[]any{"a", int32(1)}, map[string]any{"nested": []any{true, [16]byte{1}}},
	} {
		sent := client.Message{
			Body: body,
			Properties: map[string]any{
				"string": "01", "bool": true, "byte": int8(-1), "short": int16(2), "int": int32(3), "long": int64(4),
				"float": float32(0.5), "double": 1.5, "time": moment, "uuid": [16]byte{9}, "binary": []byte{1}, "null": nil,
			},
			NonPersistent: index%2 == 0, Priority: new(index), TimeToLive: time.Hour,
			ID: [16]byte{1}, CorrelationID: uint64(2), To: "orders", ReplyTo: "replies", Subject: "order",
			ContentType: "application/json", Timestamp: moment,
			Group: "customer", GroupSequence: -1, OrderingGroup: "account", DuplicateKey: strconv.Itoa(index),
		}
		h.check(sender.Send(h.ctx, &sent))
		delivery, err := receiver.Receive(h.ctx)
		h.check(err)
		delete(delivery.Properties, "JMSXGroupFirstForConsumer")
		if remaining := delivery.TimeToLive; remaining > time.Hour || remaining < time.Until(moment.Add(time.Hour)) {
			t.Errorf("the time to live that remains is %v", remaining)
		}
		delivery.TimeToLive = sent.TimeToLive
		if !reflect.DeepEqual(delivery.Message, sent) {
			t.Errorf("got %+v\nwant %+v", delivery.Message, sent)
		}
		if life := delivery.Expires.Sub(moment); delivery.Count != 1 || life < time.Hour || life > 2*time.Hour {
			t.Errorf("delivery %d expires at %s", delivery.Count, delivery.Expires)
		}
		h.check(delivery.Accept())
	}
}

func TestPipelinedSendsKeepTheirOrder(t *testing.T) {
	h := start(t, "")
	sender := h.sender("orders")
	confirmations := make([]*client.Confirmation, 20_000)
	for index := range confirmations {
		var err error
		confirmations[index], err = sender.SendAsync(h.ctx, &client.Message{Body: strconv.Itoa(index)})
		h.check(err)
	}
	h.check(sender.Close(h.ctx))
	receiver := h.receiver("orders", &client.ReceiverOptions{Prefetch: 500})
	for index, confirmation := range confirmations {
		h.check(confirmation.Wait(h.ctx))
		h.check(h.next(receiver, strconv.Itoa(index)).Accept())
	}
}

func TestCloseStoresAcknowledgements(t *testing.T) {
	h := start(t, "")
	h.send(h.sender("orders"), "taken", "left")
	receiver := h.receiver("orders", &client.ReceiverOptions{Prefetch: 10})
	h.check(h.next(receiver, "taken").Accept())
	h.check(h.connection.Close(h.ctx))
	if _, err := receiver.Receive(h.ctx); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close got %v", err)
	}
	h.restart()
	h.holds("orders", "left")
}

func TestOutcomes(t *testing.T) {
	h := start(t, "")
	h.send(h.sender("orders"), "poison")
	receiver := h.receiver("orders", nil)
	h.check(h.next(receiver, "poison").Release())
	released := h.next(receiver, "poison")
	h.check(released.Modify(client.Modification{Failed: true}))
	failed := h.next(receiver, "poison")
	if released.Count != 1 || failed.Count != 2 {
		t.Errorf("the count is %d after a release and %d after a failure", released.Count, failed.Count)
	}
	h.check(failed.Reject("cannot parse"))
	if failed.Accept() == nil {
		t.Error("a delivery was settled twice")
	}
	if reason := h.next(h.receiver("DLQ", nil), "poison").Properties["TOWLINE_DEAD_REASON"]; reason != "rejected" {
		t.Errorf("dead-lettered as %v", reason)
	}
}

func TestReceiverTakesNoMoreThanItsLimit(t *testing.T) {
	h := start(t, "")
	h.send(h.sender("orders"), "1", "2", "3", "4")
	limited := h.receiver("orders", &client.ReceiverOptions{Prefetch: 100, Limit: 2})
	h.next(limited, "1")
	h.next(limited, "2")
	if _, err := limited.Receive(h.ctx); !errors.Is(err, io.EOF) {
		t.Errorf("past the limit got %v", err)
	}
	h.next(h.receiver("orders", nil), "3")
	h.next(h.receiver("orders", nil), "4")
}

func TestAbandonedReceiveLeavesLaterMessagesToOthers(t *testing.T) {
	h := start(t, "")
	idle := h.receiver("orders", nil)
	brief, cancel := context.WithTimeout(h.ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := idle.Receive(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	h.holds("orders")
	h.send(h.sender("orders"), "wanted")
	h.next(idle, "wanted")
}

func TestSelectorAndBrowser(t *testing.T) {
	h := start(t, "")
	sender := h.sender("orders")
	for index := range 7 {
		h.check(sender.Send(h.ctx, &client.Message{Body: strconv.Itoa(index), Properties: map[string]any{"n": index}}))
	}
	for _, prefetch := range []int{0, 2, 100} {
		browser := h.receiver("orders", &client.ReceiverOptions{Browse: true, Selector: "n > 2", Prefetch: prefetch})
		for _, text := range []string{"3", "4", "5", "6"} {
			h.next(browser, text)
		}
		if _, err := browser.Receive(h.ctx); !errors.Is(err, io.EOF) {
			t.Errorf("at the end of the queue got %v", err)
		}
	}
	h.check(h.next(h.receiver("orders", &client.ReceiverOptions{Selector: "n = 5"}), "5").Accept())
	h.holds("orders", "0", "1", "2", "3", "4", "6")
}

func TestDurableSubscriptionLastsUntilUnsubscribed(t *testing.T) {
	h := start(t, "")
	h.connection = h.dial(&client.Options{ClientID: "billing"})
	options, sender := &client.ReceiverOptions{Subscription: "all"}, h.sender("topic://prices")
	h.check(h.receiver("prices", options).Close(h.ctx))
	h.send(sender, "kept", "dropped")
	receiver := h.receiver("prices", options)
	h.check(h.next(receiver, "kept").Accept())
	h.check(receiver.Unsubscribe(h.ctx))
	receiver = h.receiver("prices", options)
	h.send(sender, "new")
	h.next(receiver, "new")
}

func TestRequestAndReply(t *testing.T) {
	h := start(t, "")
	replies, err := h.connection.NewTemporaryQueue(h.ctx, nil)
	h.check(err)
	h.check(h.sender("requests").Send(h.ctx, &client.Message{Body: "ping", ID: "1", ReplyTo: replies.Address()}))
	h.connection = h.dial(nil)
	request, anonymous := h.next(h.receiver("requests", nil), "ping"), h.sender("")
	h.check(anonymous.Send(h.ctx, &client.Message{Body: "pong", To: request.ReplyTo, CorrelationID: request.ID}))
	if id := h.next(replies, "pong").CorrelationID; id != "1" {
		t.Errorf("the correlation id is %v", id)
	}
	h.check(replies.Close(h.ctx))
	if err := anonymous.Send(h.ctx, &client.Message{Body: "late", To: request.ReplyTo}); err == nil {
		t.Error("the temporary queue outlived its receiver")
	}
}

func TestDelayAndDuplicateKey(t *testing.T) {
	h := start(t, "")
	sender := h.sender("orders")
	for _, message := range []client.Message{
		{Body: "delayed", Delay: time.Hour}, {Body: "first", DuplicateKey: "k"}, {Body: "repeat", DuplicateKey: "k"},
	} {
		h.check(sender.Send(h.ctx, &message))
	}
	h.holds("orders", "first")
}

func TestOrderingGroupIsStampedOnEachSend(t *testing.T) {
	h := start(t, "")
	receiver, message, keys := h.receiver("orders", nil), &client.Message{Body: "reused"}, map[string]bool{}
	groupOf := func(sender *client.Sender) string {
		h.check(sender.Send(h.ctx, message))
		delivery := h.next(receiver, "reused")
		h.check(delivery.Accept())
		if key := delivery.DuplicateKey; (key == "") != (delivery.OrderingGroup == "") || key != "" && keys[key] {
			t.Errorf("group %q came with the duplicate key %q", delivery.OrderingGroup, key)
		}
		keys[delivery.DuplicateKey] = true
		return delivery.OrderingGroup
	}
	h.connection = h.dial(&client.Options{OrderingGroup: "shared"})
	sender := h.sender("orders")
	got := []string{groupOf(sender), groupOf(sender)}
	sender.SetOrderingGroup("own")
	got = append(got, groupOf(sender))
	generated := sender.GenerateOrderingGroup()
	got = append(got, groupOf(sender))
	sender.SetOrderingGroup("")
	got = append(got, groupOf(sender))
	if want := []string{"shared", "shared", "own", generated, ""}; generated == "" || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	h.connection = h.dial(&client.Options{Ordered: true})
	if first, second := groupOf(h.sender("orders")), groupOf(h.sender("orders")); first == "" || first == second {
		t.Errorf("two senders generated %q and %q", first, second)
	}
}

func TestRefusedOrderedSendLeavesNoHole(t *testing.T) {
	h := start(t, "[[policy]]\nmatch = 'orders'\nmax_messages = 1\non_full = 'reject'")
	sender, receiver := h.sender("orders"), h.receiver("orders", nil)
	sender.SetOrderingGroup("account")
	h.send(sender, "1")
	second := &client.Message{Body: "2"}
	h.refused(sender.Send(h.ctx, second), "amqp:resource-limit-exceeded")
	h.check(h.next(receiver, "1").Accept())
	h.check(receiver.Close(h.ctx))
	if sender.Send(h.ctx, &client.Message{Body: "3"}) == nil {
		t.Fatal("a later message passed the refused one")
	}
	h.check(sender.Send(h.ctx, second))
	h.next(h.receiver("orders", nil), "2")
}

func TestTransactionIsAllOrNothing(t *testing.T) {
	h := start(t, "")
	h.send(h.sender("in"), "order")
	receiver, out := h.receiver("in", nil), h.sender("out")
	for attempt, text := range []string{"rolled back", "committed"} {
		transaction, err := h.connection.Begin(h.ctx)
		h.check(err)
		delivery := h.next(receiver, "order")
		if delivery.Count != attempt+1 {
			t.Errorf("attempt %d has the count %d", attempt+1, delivery.Count)
		}
		h.check(transaction.Accept(delivery))
		h.check(transaction.Send(h.ctx, out, &client.Message{Body: text}))
		h.holds("out")
		if text == "committed" {
			h.check(transaction.Commit(h.ctx))
		}
		h.check(transaction.Rollback(h.ctx))
		if transaction.Send(h.ctx, out, &client.Message{}) == nil {
			t.Error("a finished transaction took a message")
		}
	}
	h.restart()
	h.holds("in")
	h.holds("out", "committed")
}

func TestCommitFailsAfterAFailedSend(t *testing.T) {
	h := start(t, "[[policy]]\nmatch = 'absent'\nauto_create = false")
	sender := h.sender("")
	for _, bad := range []client.Message{{To: "absent"}, {To: "orders", Body: "\xff"}} {
		transaction, err := h.connection.Begin(h.ctx)
		h.check(err)
		h.check(transaction.Send(h.ctx, sender, &client.Message{To: "orders", Body: "half"}))
		_ = transaction.Send(h.ctx, sender, &bad)
		if err := transaction.Commit(h.ctx); err == nil || !strings.Contains(err.Error(), "rolled back") {
			t.Errorf("got %v", err)
		}
		h.holds("orders")
	}
}

func TestRefusalGivesItsReasonAndSparesTheConnection(t *testing.T) {
	h := start(t, "[limits]\nmax_message_size = '1MiB'\n[[policy]]\nmatch = 'absent'\nauto_create = false")
	_, err := h.connection.NewSender(h.ctx, "absent")
	h.refused(err, "amqp:not-found")
	_, err = h.connection.NewReceiver(h.ctx, "orders", &client.ReceiverOptions{Selector: "n >"})
	h.refused(err, "amqp:invalid-field")
	h.refused(h.sender("").Send(h.ctx, &client.Message{To: "absent"}), "amqp:not-found")
	h.refused(h.sender("orders").Send(h.ctx, &client.Message{Body: make([]byte, 8<<20)}), "amqp:link:message-size-exceeded")
	h.dial(&client.Options{ClientID: "taken"})
	_, err = client.Dial(h.ctx, h.broker.AMQPAddress(), &client.Options{ClientID: "taken"})
	h.refused(err, "amqp:invalid-field")
	h.holds("orders")
}

func TestInvalidMessageIsNotSent(t *testing.T) {
	h := start(t, "")
	sender := h.sender("orders")
	for want, message := range map[string]client.Message{
		"priority 10":     {Priority: new(10)},
		"negative":        {Delay: -1},
		"not int":         {ID: 1},
		`property "when"`: {Properties: map[string]any{"when": struct{}{}}},
		"UTF-8":           {Subject: "\xff"},
		"the body":        {Body: make(chan int)},
	} {
		if err := sender.Send(h.ctx, &message); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	h.holds("orders")
}

func TestHeartbeatsKeepAQuietConnectionOpen(t *testing.T) {
	t.Parallel()
	h := start(t, "[limits]\nidle_timeout = '3s'")
	h.check(h.sender("orders").Send(h.ctx, &client.Message{Body: "late", Delay: 5 * time.Second}))
	h.next(h.receiver("orders", nil), "late")
}

func TestStoppedBrokerEndsEveryWait(t *testing.T) {
	h := start(t, "")
	sender, receiver, result := h.sender("orders"), h.receiver("orders", nil), make(chan error)
	go func() {
		_, err := receiver.Receive(h.ctx)
		result <- err
	}()
	h.restart()
	if err := <-result; err == nil || errors.Is(err, io.EOF) || h.ctx.Err() != nil {
		t.Errorf("the receiver got %v", err)
	}
	if sender.Send(h.ctx, &client.Message{}) == nil {
		t.Error("a send succeeded without a broker")
	}
}

func TestDialNamesAPortThatIsNotAMQP(t *testing.T) {
	h := start(t, "")
	brief, cancel := context.WithTimeout(h.ctx, 300*time.Millisecond)
	defer cancel()
	_, err := client.Dial(brief, h.broker.HTTPAddress(), nil)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "no AMQP answer") {
		t.Errorf("got %v", err)
	}
}
