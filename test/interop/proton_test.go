//go:build interop

package interop

import (
	"fmt"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestProtonTransactionWithUnsettledRetirement(t *testing.T) {
	python("scenes.py").play(t, "transaction", "", func(t *testing.T, broker *Broker, seen []string) {
		Equal(t, "what Proton saw", seen, []string{
			"declared", "got order after 0 deliveries", "rolled back",
			"declared", "got order after 1 deliveries", "committed", "settled by the broker",
		})
		broker.Restart()
		Equal(t, "the depths", []int{broker.Queue("work").Depth, broker.Queue("results").Depth}, []int{0, 1})
		broker.Connect().Receiver("results").Consume("invoice")
	})
}

func TestProtonCommitAfterARefusedSendFails(t *testing.T) {
	const config = "[[policy]]\nmatch = 'full'\nmax_messages = 1\non_full = 'reject'\n"
	python("scenes.py").play(t, "refused_transaction", config, func(t *testing.T, broker *Broker, seen []string) {
		Equal(t, "what Proton saw", seen, []string{"declared", "commit failed"})
		Equal(t, "the depth", broker.Queue("full").Depth, 0)
	})
}

func TestProtonAbortedTransferIsDiscarded(t *testing.T) {
	python("scenes.py").play(t, "abort", "", func(t *testing.T, broker *Broker, seen []string) {
		Equal(t, "what Proton saw", seen, []string{"got whole after 0 deliveries"})
		broker.AwaitDepth("work", 0)
		Eventually(t, func() error {
			if files := broker.Files("*.blob"); len(files) > 0 {
				return fmt.Errorf("the broker still has %q", files)
			}
			return nil
		})
	})
}

func TestProtonSelectsFromTenThousandIDs(t *testing.T) {
	python("scenes.py").play(t, "select", "", func(t *testing.T, _ *Broker, seen []string) {
		Equal(t, "what Proton saw", seen, []string{fmt.Sprintf("got %036d after 0 deliveries", 9999)})
	})
}

func TestProtonDurableSubscriptionWithASymbolicSelector(t *testing.T) {
	python("scenes.py").play(t, "subscription", "", func(t *testing.T, broker *Broker, seen []string) {
		Equal(t, "what Proton saw", seen, []string{"got first after 0 deliveries", "got third after 0 deliveries"})
		// One that the selector left out, and one sent after Proton unsubscribed.
		Equal(t, "unrouted messages", broker.Topic("news").Unrouted, 2)
	})
}

func TestProtonSubscribesToABareAddressThatIsATopicByDefault(t *testing.T) {
	python("scenes.py").play(t, "bare_subscriptions", Policy("#", "default_kind = 'topic'"), func(t *testing.T, broker *Broker, seen []string) {
		const live, missed = "got live after 0 deliveries", "got missed after 0 deliveries"
		Equal(t, "what Proton saw", seen, []string{live, live, missed, missed})
		Equal(t, "whether a queue was made", broker.HasQueue("news"), false)
	})
}

func TestProtonChoosesATopicAndARepeatByAnnotations(t *testing.T) {
	python("scenes.py").play(t, "annotations", "", func(t *testing.T, broker *Broker, seen []string) {
		Equal(t, "what Proton saw", seen, []string{"got tick after 0 deliveries", "got tick after 0 deliveries"})
		Equal(t, "the depth of the queue of that name", broker.Queue("ticks").Depth, 0)
	})
}

func TestProtonSendsADeadLetterBack(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"generated key": {"--ordered"}, "chosen key": {"--duplicate-key", "order-7"}} {
		t.Run(name, func(t *testing.T) {
			broker := Start(t, "")
			arguments := append([]string{"send", "--url", broker.Address, "--subject", "order", "work", "hello"}, flags...)
			if output, err := Command(t, arguments...).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			Equal(t, "what Proton saw", python("scenes.py").run(t, nil, "resend", broker.Address, "0"), []string{"got order again, which was rejected"})
		})
	}
}

func TestProtonCommitFailsIfItsMessageWentBackWithItsLink(t *testing.T) {
	python("scenes.py").play(t, "detached_transaction", "", func(t *testing.T, broker *Broker, seen []string) {
		Equal(t, "what Proton saw", seen, []string{"declared", "got order after 0 deliveries", "commit failed"})
		broker.Connect().Receiver("work").Consume("order")
	})
}
