package security

import (
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestOnlyItsOwnUserTakesOverAnAttachedSubscription(t *testing.T) {
	t.Parallel()
	s := start(t, "[[topic]]\nname = 'news'", root(), user("ann", `consume = "news"`), user("bob", `consume = "news"`))
	durable := func(options *amqp.ReceiverOptions) {
		options.Name, options.SourceDurability, options.SourceExpiryPolicy = "audit", amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
	}
	held := s.asClient("ann", "shared-id").Receiver("topic://news", durable)
	Refused(t, second(s.asClient("bob", "shared-id").TryReceiver("topic://news", durable)), amqp.ErrCondResourceLocked, "another user")
	s.as("root").Sender("topic://news").Send(Small.Message("a"))
	held.Expect("a")
	s.asClient("ann", "shared-id").Receiver("topic://news", durable).Consume("a")
}
