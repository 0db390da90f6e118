package suite

import (
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAMessageOverAPresettledReceiversLimitStays(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		const tiny Size = 400
		s.send(s.Message("large"), tiny.Message("a"), tiny.Message("b"))
		limited := s.consumer(Presettled, func(o *amqp.ReceiverOptions) { o.MaxMessageSize = 1000 })
		limited.Hold("a", "b")
		limited.ExpectNothing()
		s.AwaitDepth(s.queue, 1)
		Equal(t, "acknowledged messages", s.Queue(s.queue).Removed["acknowledged"], 2)
		limited.Peer.Sync()
		s.Kill()
		s.Start()
		s.consumer().Expect("large").WithCount(0)
	})
}

func TestAPresettledMessageDoesNotComeAgainAfterACrash(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		s.send(s.Messages([]string{"taken", "left"})...)
		consumer := s.consumer(Presettled, NoCredit)
		Check(t, consumer.Link.IssueCredit(1))
		consumer.Expect("taken")
		s.Kill()
		s.Start()
		s.consumer().Consume("left")
	})
}
