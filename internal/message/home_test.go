package message

import (
	"fmt"
	"strings"
	"testing"

	client "github.com/Azure/go-amqp"
)

func TestArtemisNamesForHeaders(t *testing.T) {
	requireMatch(t, viewOf(t, qpidMessage(t)), `
		AMQDurable = 'DURABLE' AND AMQPriority = 7 AND AMQUserID = 'ID:sender:1:1:1-1' AND AMQTimestamp = 1700000000000 AND
		AMQExpiration = 1700000060000 AND AMQGroupID = 'g1' AND AMQAddress = 'prices'`)
	requireMatch(t, new(View), "AMQDurable = 'NON_DURABLE' AND AMQPriority = 4 AND AMQGroupID IS NULL AND AMQAddress IS NULL")
}

func TestAnnotationsAreReadAsInArtemis(t *testing.T) {
	view := viewOf(t, encode(t, &client.Message{
		Annotations:           client.Annotations{"serialNo": 2, "both": 1, int64(7): 0},
		ApplicationProperties: properties{"m.both": 3},
	}))
	requireMatch(t, view, `"m.serialNo" = 2 AND "m.both" = 3 AND "m.absent" IS NULL AND serialNo IS NULL`)
	letter := &Overlay{View: view, Changes: Changes{DeadLetter: DeadLetter{Address: "t", Queue: "q", Reason: "rejected", RejectDescription: "why"}}}
	requireMatch(t, letter, `"m.x-opt-ORIG-ADDRESS" = 't' AND "m.x-opt-ORIG-QUEUE" = 'q' AND "m.serialNo" = 2 AND dlqDeliveryFailureCause = 'why'`)
}

func TestADestinationIsSpelledAsItsLiteralIs(t *testing.T) {
	view := viewOf(t, encode(t, &client.Message{
		Annotations: client.Annotations{destinationKindName: int8(1), replyKindName: int8(2)},
		Properties:  &client.MessageProperties{To: new("prices"), ReplyTo: new("replies")},
	}))
	requireMatch(t, view, `
		JMSDestination = 'prices' AND JMSDestination = 'topic://prices' AND 'queue://prices' <> JMSDestination AND
		JMSDestination IN ('topic://a', 'topic://prices') AND JMSDestination LIKE 'topic://p%' AND REGEX('^topic://', JMSDestination) AND
		JMSReplyTo = 'replies' AND JMSReplyTo = 'temp-queue://replies'`)
	requireMatch(t, viewOf(t, encode(t, withFields(client.MessageProperties{To: new("/topic/t"), ReplyTo: new("amqp://host/q")}))),
		"JMSDestination = 'topic://t' AND JMSDestination = '/topic/t' AND JMSReplyTo = 'amqp://host/q'")
	requireMatch(t, &View{Home: Home{Name: "q"}}, "JMSDestination = 'queue://q' AND AMQAddress = 'q' AND JMSDestination IS NULL")
}

func TestManyAnnotationsAreSortedAndNotScannedAgain(t *testing.T) {
	const count = 1000
	annotations := client.Annotations{int64(7): 0}
	var terms []string
	for number := range count {
		annotations[fmt.Sprint("a", number)] = number
		terms = append(terms, fmt.Sprintf(`"m.a%d" = %[1]d`, number))
	}
	view := viewOf(t, encode(t, &client.Message{Annotations: annotations}))
	requireMatch(t, view, strings.Join(terms, " AND ")+` AND "m.b" IS NULL`)
	if view.Passed() > 30*count {
		t.Errorf("the lookups passed %d annotations", view.Passed())
	}
}
