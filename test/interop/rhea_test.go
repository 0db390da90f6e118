//go:build interop

package interop

import (
	"fmt"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestRheaDrainsWithoutSASL(t *testing.T) {
	node("scenes.js").play(t, "drain", "", func(t *testing.T, broker *Broker, seen []string) {
		const drained = "drained, without credit"
		Equal(t, "what rhea saw", seen, []string{"got first", "got second", drained, drained, "got third", drained})
		broker.AwaitRemoved("work", "acknowledged", 3)
	})
}

func TestRheaSelectsFromTenThousandIDs(t *testing.T) {
	node("scenes.js").play(t, "select", "", func(t *testing.T, _ *Broker, seen []string) {
		Equal(t, "what rhea saw", seen, []string{fmt.Sprintf("got %036d", 9999)})
	})
}

func TestRheaRequestAndReplyThroughADynamicQueue(t *testing.T) {
	node("scenes.js").play(t, "reply", "", func(t *testing.T, broker *Broker, seen []string) {
		seen, address := seen[:len(seen)-1], seen[len(seen)-1]
		Equal(t, "what rhea saw", seen, []string{"got request", "got reply", "correlated with r1"})
		Eventually(t, func() error {
			if broker.HasQueue(address) {
				return fmt.Errorf("%s has outlived its connection", address)
			}
			return nil
		})
	})
}

func TestRheasDefaultOutcomeCountsWhatASessionLeavesUnsettled(t *testing.T) {
	node("scenes.js").play(t, "abandon", "[[policy]]\nmatch = 'work'\nmax_deliveries = 1\n", func(t *testing.T, broker *Broker, seen []string) {
		Equal(t, "what rhea saw", seen, []string{"got order after 0 deliveries", "got order after 1 deliveries", "got order after 2 deliveries"})
		Equal(t, "the depth", broker.Queue("work").Depth, 1)
	})
}

func TestWhyNamesRheasClosedSessionWindow(t *testing.T) {
	t.Parallel()
	broker := Start(t, "")
	Equal(t, "the cause", node("scenes.js").run(t, nil, "stall", broker.Address, "10", broker.HTTPAddress), []string{"session-window-closed"})
}
