package amqpfront_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
)

func TestAnAnswerStatesTheExpiryPolicyThatIsFollowed(t *testing.T) {
	p := start(t, setup{}).peer()
	for _, each := range []struct {
		asked amqp.Source
		want  amqp.Symbol
	}{
		{amqp.Source{Address: "queue://q", Durable: amqp.DurableUnsettledState, ExpiryPolicy: amqp.ExpiryNever}, amqp.ExpiryLinkDetach},
		{amqp.Source{Address: "topic://t", ExpiryPolicy: amqp.ExpiryConnectionClose}, amqp.ExpiryLinkDetach},
		{amqp.Source{Dynamic: true, ExpiryPolicy: amqp.ExpiryNever}, amqp.ExpiryLinkDetach},
		{amqp.Source{Address: "topic://t", Durable: amqp.DurableConfiguration, ExpiryPolicy: amqp.ExpirySessionEnd}, amqp.ExpiryNever},
		{amqp.Source{Address: "t::group", ExpiryPolicy: amqp.ExpiryLinkDetach}, amqp.ExpiryNever},
	} {
		each.asked.TimeoutSeconds = 30
		_, answer := p.attach(amqp.Attach{Role: amqp.Receiver, Source: &each.asked})
		lasts := answer.Source.Durable != amqp.DurableNone
		if answer.Source.ExpiryPolicy != each.want || answer.Source.TimeoutSeconds != 0 || lasts != (each.want == amqp.ExpiryNever) {
			t.Errorf("%+v is answered with %+v", each.asked, answer.Source)
		}
	}
	_, answer := p.attach(amqp.Attach{Role: amqp.Sender, Target: &amqp.Target{Dynamic: true, ExpiryPolicy: amqp.ExpiryNever, TimeoutSeconds: 30}})
	if answer.Target.ExpiryPolicy != amqp.ExpiryLinkDetach || answer.Target.TimeoutSeconds != 0 {
		t.Errorf("a temporary queue's target is %+v", answer.Target)
	}
}
