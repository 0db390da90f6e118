//go:build interop

package console

import (
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	. "github.com/towline-mq/towline/test/harness"
)

// withPullGroup has four messages in the topic orders, of which the pull group billing has finished three.
func withPullGroup(t *testing.T) *Broker {
	t.Parallel()
	broker := Start(t, Policy("orders", `retain = "1h"`, "partitions = 1"))
	broker.Connect().Sender("topic://orders").Send(text("first"), text("second", Property("n", 2)), text("third"), text("fourth"), text("later", Delay(time.Hour)))
	broker.Rocket("committer").Do(RocketQueue{Topic: "orders", Group: "billing"}.Commit(3))
	return broker
}

func TestAPullGroupIsShownExplainedAndRewound(t *testing.T) {
	broker := withPullGroup(t)
	w := open(t, broker, "", "#/")
	w.sees("main", "1 pull group", "4 retained messages", "Pull groups that hold the most")
	w.click("orders::billing")
	w.sees("main", "Pull group of orders", "Not pulled", "Nobody pulls partition 0", "fourth")
	broker.Rocket("worker-1").Join("billing", "orders", "*").Take(RocketQueue{Topic: "orders", Group: "billing"}.Peek(3), 1)
	w.click("Partitions")
	w.sees("main", "Uncommitted", "worker-1", "Last pull")

	// In UTC this time would be hours ahead.
	_, err := chromedp.Call(w.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
	Check(t, err)
	w.click("Rewind")
	w.expectComplaint("status of 400")
	w.fill("Back to", "soon")
	w.click("Continue")
	w.sees(dialog+" "+alert, "neither a time nor a duration")
	w.fill("Back to", time.Now().Add(-10*time.Minute).In(time.FixedZone("", 9*60*60)).Format("2006-01-02 15:04"))
	w.click("Continue")
	w.sees(dialog, "Rewind this group?", "GMT+9", "retains nothing from before", "3 messages again", "besides 1 ")
	w.click("Rewind the group")
	w.sees(notice, "Rewound")
	w.sees("main", "Rewind pending")
	Equal(t, "the lag", broker.Queue("orders::billing").Depth, 4)

	w.click("Purge")
	w.sees(dialog, "by moving its cursors past them")
	w.click("Delete 4 messages")
	w.sees(notice, "goes on retaining")
	w.click("Delete")
	w.sees(dialog, "with its offsets")
	w.click("Delete the pull group")
	w.sees(notice, "The pull group is deleted")
}

func TestATopicsRetainedMessagesAreBrowsedAndPurged(t *testing.T) {
	const bodies = "tbody td.preview"
	w := open(t, withPullGroup(t), "", "#/topics/orders")
	w.sees("main", "Retains for", "1 delayed", "orders::billing")
	w.click("Partitions")
	w.sees("main", "Next offset")
	w.click("Messages")
	w.lists(bodies, "first", "second", "third", "fourth")
	w.fill("Until", "1h")
	w.press("\r")
	w.sees("main", "No messages")
	w.fill("Until", "")
	w.fill("Since", "1h ago")
	w.fill("Filter", "n = 2")
	w.press("\r")
	w.lists(bodies, "second")
	w.clickAmong("button", "Message")
	w.sees(".message", "second", "Download the body")
	w.visit("#/topics/orders?tab=messages&state=delayed")
	w.lists(bodies, "later")
	w.click("Retained")
	w.click("Purge")
	w.sees(dialog, "Delete 3 retained messages?", "leaves 1 message")
	w.click("Delete 3 retained messages")
	w.lists(bodies, "fourth")
	w.sees("main", "3 purged")
	w.click("Delete")
	w.sees(dialog, "1 pull group, 1 retained message, 1 delayed message")
}

func TestASubscriptionStartsFromTheEarliestAndIsRewound(t *testing.T) {
	broker := withPullGroup(t)
	w := open(t, broker, "", "#/topics/orders")
	w.click("New subscription")
	w.fill("Name", "audit")
	w.fill("Filter", "n = 2")
	w.clickAmong("input", "Start with")
	w.click("Create")
	w.lists("tbody td.preview", "second")
	broker.Purge("orders::audit")
	w.click("Rewind")
	w.fill("Back to", "start")
	w.click("Continue")
	w.sees(dialog, "back to the start", "Of 4 retained messages")
	w.click("Rewind the group")
	w.sees(notice, "It gets 1 message again")
}
