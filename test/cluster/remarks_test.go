package cluster

import (
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestWhatConsumersSaidAndTookPresettledSurvivesTheLeadersDeath(t *testing.T) {
	c, leader, followers := start(t, "")
	peer := followers[0].Connect()
	peer.Sender("work").Send(Small.Messages([]string{"annotated", "rejected"})...)
	peer.Sender("once").Send(Small.Messages([]string{"taken", "left"})...)
	consumer, annotations := peer.Receiver("work"), amqp.Annotations{"x-opt-step": "second"}
	consumer.Expect("annotated").Modify(amqp.ModifyMessageOptions{UndeliverableHere: true, Annotations: annotations})
	Check(t, consumer.Link.RejectMessage(Context(t), consumer.Expect("rejected").Message, &amqp.Error{Condition: "app:invalid"}))
	peer.Sync()
	once := peer.Receiver("once", Presettled, NoCredit)
	Check(t, once.Link.IssueCredit(1))
	once.Expect("taken")

	leader.Kill()
	c.Leader()
	peer = followers[0].Connect()
	Equal(t, "the annotations", peer.Receiver("work").Expect("annotated").Annotations, annotations)
	peer.Receiver("DLQ", Selector("TOWLINE_REJECT_CONDITION = 'app:invalid'")).Consume("rejected")
	peer.Receiver("once").Consume("left")
}
