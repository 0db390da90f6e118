package cli

import (
	"testing"

	"github.com/towline-mq/towline/internal/admin/api"
)

func TestStatusNamesEachWayThatAMessageIsNotKept(t *testing.T) {
	status := api.Status{Unrouted: 3, WithoutTopic: 2, DroppedReplies: 4, Duplicates: 2, RoutedRepeats: 3, SkippedCopies: 6}
	const want = "1 without a subscription, 2 without a topic, 4 for a temporary destination that had gone, 5 repeated, 6 left to another path at a route's cap"
	if got := notKeptText(&status); got != want {
		t.Errorf("got %q", got)
	}
}
