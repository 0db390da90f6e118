//go:build interop

package console

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMessagesAreBrowsedMovedAndDeleted(t *testing.T) {
	t.Parallel()
	broker := Start(t, "[[queue]]\nname = 'europe'")
	broker.Connect().Sender("orders").Send(
		text("first", Property("region", "EU"), Property("total", int32(250)), Group("acme")),
		text("second", Property("region", "US")), text("third", Property("region", "EU")), text("fourth"))
	w := open(t, broker, "", "#/queues/orders")
	w.sees(why, "No consumer", "Start a consumer")
	w.lists(".depth .state", "Ready4", "In flight0", "Blocked0", "Delayed0", "Held0")

	w.click("Message")
	w.sees(".message", "No consumer", "first", "acme", "total250 int")
	w.do(chromedp.Reload())
	w.lists(".message pre", "first")

	w.expectComplaint("status of 400")
	w.fill("Filter", "region = = 'EU'")
	w.press(kb.Enter)
	w.sees(alert, "column 10")
	w.fill("Filter", "region = 'EU'")
	w.press(kb.Enter)
	w.lists(previews, "first", "third")
	w.click("Move matching")
	w.sees(dialog, "2 messages", "orders", "region = 'EU'")
	w.expectComplaint("status of 404")
	w.fill("To", "eruope")
	w.click("Move 2 messages")
	w.sees(dialog, `no queue "eruope"`)
	w.fill("To", "europe")
	w.click("Move 2 messages")
	w.sees("main", "No message matches")
	Equal(t, "the moved messages", broker.Queue("europe").Depth, 2)

	w.visit("#/queues/orders")
	w.click("Delete message")
	w.click("Delete 1 message")
	w.lists(previews, "fourth")
}

func TestPurgeRemovesOnlyWhatItAskedAbout(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	sender := broker.Connect().Sender("orders")
	sender.Send(text("a"), text("b"))
	w := open(t, broker, "", "#/queues/orders")
	w.click("Purge")
	w.click("Cancel")
	Equal(t, "the depth after Cancel", broker.Queue("orders").Depth, 2)

	w.click("Purge")
	w.sees(dialog, "2 messages out of orders, for good")
	sender.Send(text("late"))
	w.click("Delete 2 messages")
	w.lists(previews, "late")

	w.click("Delete")
	w.sees(dialog, "orders for good, with 1 message")
	w.permitComplaint("status of 404")
	w.click("Delete the queue")
	w.sees("main", "No queues yet")
}

func TestSendPauseAndResume(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	receiver := broker.Connect().Receiver("orders")
	w := open(t, broker, "", "#/queues/orders")
	w.sees(why, "All clear")
	w.click("Pause")
	w.sees("h1", "paused")

	w.click("Send")
	w.fill("Body", "héllo\nworld")
	w.fill("Properties", "zip=01234\ntotal:int=many")
	w.expectComplaint("status of 400")
	w.click("Send")
	w.sees(dialog+" "+alert, "not a whole number")
	w.fill("Properties", "zip=01234\ntotal:int=7")
	w.click("Headers and timing")
	w.fill("Priority", "9")
	w.click("Send")
	w.sees(why, "Paused")
	w.click("Resume deliveries")
	got := receiver.Next()
	Equal(t, "the body", got.Value, any("héllo\nworld"))
	Equal(t, "the properties", got.ApplicationProperties, map[string]any{"zip": "01234", "total": int32(7)})
	Equal(t, "the priority", got.Header.Priority, 9)
}

func TestAHeldGroupIsRetriedAndSkipped(t *testing.T) {
	t.Parallel()
	broker := Start(t, "[[policy]]\nmatch = 'payments'\non_poison = 'hold'\nmax_deliveries = 1")
	peer := broker.Connect()
	peer.Sender("payments").Send(Small.Messages([]string{"poison", "next"}, Ordering("account/7"))...)
	receiver := peer.Receiver("payments")
	held := func(queue Destination) bool { return queue.Held > 0 }
	receiver.Expect("poison").Fail()
	broker.Await("payments", held)
	w := open(t, broker, "", "#/queues/payments")
	w.sees(why, "Group held", "account/7")
	w.click("Retry the group")
	receiver.Expect("poison").Fail()
	broker.Await("payments", held)

	w.click("Groups")
	w.sees("tbody tr", "account/7", "held", "Skip its head")
	w.click("Skip its head")
	w.click("Skip it")
	receiver.Expect("next")
	broker.AwaitDepth("DLQ", 1)
}

func TestASubscriptionIsMadeRefilteredAndDeletedWithItsTopic(t *testing.T) {
	t.Parallel()
	broker := Start(t, "[[topic]]\nname = 'prices'")
	w := open(t, broker, "", "#/topics/prices")
	w.click("New subscription")
	w.fill("Name", "billing")
	w.fill("Filter", "region = 'EU'")
	w.click("Create")
	w.sees("[aria-label=Filter]", "region = 'EU'")
	sender := broker.Connect().Sender("topic://prices")
	sender.Send(text("old EU", Property("region", "EU")), text("old US", Property("region", "US")))

	w.click("Change the filter")
	w.fill("Filter", "region = 'US'")
	w.click("Save")
	w.sees("[aria-label=Filter]", "region = 'US'")
	sender.Send(text("new EU", Property("region", "EU")), text("new US", Property("region", "US")))
	w.lists(previews, "old EU", "new US")

	w.click("prices")
	w.lists(rowNames, "prices::billing")
	w.click("Delete")
	w.sees(dialog, "1 subscription, 2 messages")
	w.permitComplaint("status of 404")
	w.click("Delete the topic")
	w.sees("main", "No queues yet")
}

func TestDeadLettersAreRetriedSinglyByFilterAndAll(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	peer := broker.Connect()
	for _, queue := range []string{"orders", "emails"} {
		peer.Sender(queue).Send(text(queue+" 1"), text(queue+" 2"))
		receiver := peer.Receiver(queue)
		receiver.Next().Reject()
		receiver.Next().Reject()
		receiver.Close()
		broker.AwaitDepth(queue, 0)
	}
	w := open(t, broker, "", "#/dead-letters")
	w.lists(previews, "orders 1", "orders 2", "emails 1", "emails 2")
	w.lists("tbody td a", "orders", "orders", "emails", "emails")
	w.lists("tbody .badge", "rejected", "rejected", "rejected", "rejected")

	w.click("Retry message")
	w.lists(previews, "orders 2", "emails 1", "emails 2")
	w.fill("Filter", "_AMQ_ORIG_QUEUE = 'emails'")
	w.press(kb.Enter)
	w.click("Retry matching")
	w.click("Retry 2 messages")
	w.sees(notice, "Retried 2 messages")
	Equal(t, "the depths", []int{broker.Queue("orders").Depth, broker.Queue("emails").Depth}, []int{1, 2})

	w.click("Dead letters")
	w.click("Retry all")
	w.click("Retry 1 message")
	w.sees("main", "No dead letters")
	w.visit("#/queues/orders")
	w.lists(previews, "orders 1", "orders 2")
}
