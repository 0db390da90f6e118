//go:build interop

package console

import (
	"net/http"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAConfirmedDialogSparesWhatWasInFlightWhenItOpened(t *testing.T) {
	for opener, verb := range map[string]string{"Purge": "Delete", "Delete all": "Delete", "Move all": "Move"} {
		t.Run(opener, func(t *testing.T) {
			t.Parallel()
			broker := Start(t, "[[queue]]\nname = 'other'")
			peer := broker.Connect()
			peer.Sender("orders").Send(Small.Messages(Labels("m", 103))...)
			receiver := peer.Receiver("orders", NoCredit)
			receiver.Grant(100)
			receiver.Hold(Labels("m", 100)...)
			w := open(t, broker, "", "#/queues/orders")
			w.click(opener)
			w.sees(dialog, verb+" 3 messages?", "leaves 100 messages")
			receiver.Close()
			broker.Await("orders", func(queue Destination) bool { return queue.Ready == 103 })
			if verb == "Move" {
				w.fill("To", "other")
			}
			w.click(verb + " 3 messages")
			w.sees(notice, "d 3 messages")
			Equal(t, "the depth", broker.Queue("orders").Depth, 100)
		})
	}
}

func TestDeletingAQueueIsRefusedOnceItHasMoreThanTheDialogSaid(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	peer := broker.Connect()
	sender := peer.Sender("orders")
	sender.Send(text("a"), text("b"))
	receiver := peer.Receiver("orders", NoCredit)
	receiver.Grant(1)
	receiver.Next()
	w := open(t, broker, "", "#/queues/orders")
	w.click("Delete")
	w.sees(dialog, "with 2 messages (1 in flight), and detaches 1 consumer")
	sender.Send(text("late"))
	w.expectComplaint("status of 409")
	w.click("Delete the queue")
	w.sees(dialog+" "+alert, "gained messages")
	Equal(t, "the depth", broker.Queue("orders").Depth, 3)
}

func TestDialogsAreRefusedOnANamesake(t *testing.T) {
	for _, each := range []struct{ page, opener, verb string }{
		{"queues/prices::billing", "Change the filter", "Save"},
		{"queues/prices::billing", "Purge", "Delete 1 message"},
		{"topics/prices", "Delete", "Delete the topic"},
	} {
		t.Run(each.opener, func(t *testing.T) {
			t.Parallel()
			broker := Start(t, "")
			create := func() {
				status, _ := broker.HTTP(http.MethodPut, "/api/v1/queues/prices::billing")
				Equal(t, "the status of the creation", status, http.StatusOK)
				broker.Connect().Sender("topic://prices").Send(text("a"))
			}
			create()
			w := open(t, broker, "", "#/"+each.page)
			w.click(each.opener)
			w.sees(dialog, each.verb)
			w.permitComplaint("status of 404")
			broker.HTTP(http.MethodDelete, "/api/v1/topics/prices")
			create()
			w.expectComplaint("status of 409")
			w.click(each.verb)
			w.sees(dialog+" "+alert, "not the one that was shown")
			Equal(t, "the depth", broker.Queue("prices::billing").Depth, 1)
		})
	}
}

func TestSkipTakesOnlyTheHeadThatItsDialogNamed(t *testing.T) {
	t.Parallel()
	broker := Start(t, "[[policy]]\nmatch = 'payments'\non_poison = 'hold'\nmax_deliveries = 1")
	peer := broker.Connect()
	peer.Sender("payments").Send(Small.Messages([]string{"X", "Y"}, Ordering("account"))...)
	receiver := peer.Receiver("payments")
	receiver.Expect("X").Fail()
	w := open(t, broker, "", "#/queues/payments")
	w.click("Skip its head")
	w.sees(dialog, "out of the ordering group account")
	broker.Resume("payments", "account", "skip")
	receiver.Expect("Y").Fail()
	broker.Await("payments", func(queue Destination) bool { return queue.Held == 1 })
	w.expectComplaint("status of 409")
	w.click("Skip it")
	w.sees(dialog+" "+alert, "not the held head")
	Equal(t, "the held messages", broker.Queue("payments").Held, 1)
}

func TestCloseSparesAnotherClientAfterTheLeaderHasChanged(t *testing.T) {
	t.Parallel()
	leader, followers := StartCluster(t, "").Roles()
	leader.Connect().Sender("orders")
	w := open(t, leader.Broker, "", "#/connections")
	w.permitComplaint("status of 50")
	w.click("Close")
	w.sees(dialog, "Close this connection?")
	followers[0].Lead()
	leader.AwaitReady()
	bystander := followers[0].Connect().Sender("orders")
	w.expectComplaint("status of 404")
	w.click("Close the connection")
	w.sees(dialog+" "+alert, "no connection")
	bystander.Send(text("still connected"))
}

func TestARejectionIsShownAsTextAndCountedInTheOverview(t *testing.T) {
	t.Parallel()
	const description = "<img src=x onerror=alert(1)> is no account"
	broker := Start(t, "")
	peer := broker.Connect()
	peer.Sender("orders").Send(text("a"))
	peer.Sender("topic://unread").Send(text("b"), text("c"))
	link := peer.Receiver("orders").Link
	message, err := link.Receive(Context(t), nil)
	Check(t, err)
	Check(t, link.RejectMessage(Context(t), message, &amqp.Error{Condition: "app:invalid", Description: description}))
	broker.AwaitDepth("DLQ", 1)
	w := open(t, broker, "", "#/dead-letters")
	w.sees("tbody td", "app:invalid: "+description)
	w.click("Message")
	w.sees(".message", "Conditionapp:invalid", "Description"+description)
	w.lists("main img")

	broker.Delete("DLQ")
	w.permitComplaint("status of 404")
	w.visit("#/")
	w.lists(".traffic dl > div", "Enqueued2", "Rejected1", "With their queue1", "No subscription2")
}
