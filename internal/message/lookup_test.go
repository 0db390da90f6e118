package message

import (
	"fmt"
	"math"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/filter"
)

var allNames = []string{
	"JMSDeliveryMode", "JMSPriority", "JMSMessageID", "JMSTimestamp", "JMSCorrelationID", "JMSType", "JMSExpiration",
	"JMSDeliveryTime", "JMSRedelivered", "JMSDestination", "JMSReplyTo", "JMSXDeliveryCount", "JMSXGroupID", "JMSXGroupSeq",
	"JMSXUserID", firstForConsumerName, originAddressName, originQueueName, deadReasonName, deadTimeName, "region", "amount", "note",
	duplicateKeyName, originKeyName, rejectConditionName, rejectDescriptionName, "AMQDurable", "AMQAddress", "AMQGroupID",
}

func compile(tb testing.TB, text string) *filter.Filter {
	tb.Helper()
	compiled, err := filter.Load(text)
	if err != nil {
		tb.Fatal(err)
	}
	return compiled
}

func requireMatch(t *testing.T, source filter.Source, text string) {
	t.Helper()
	if selector := compile(t, text); selector.Evaluate(source) != filter.Match {
		t.Errorf("no match: %+v", selector.Explain(source))
	}
}

func TestHeadersOfAQpidMessage(t *testing.T) {
	requireMatch(t, viewOf(t, qpidMessage(t)), `
		JMSDeliveryMode = 'PERSISTENT' AND JMSPriority = 7 AND JMSMessageID = 'ID:sender:1:1:1-1' AND
		JMSCorrelationID = 'order-7' AND JMSType = 'order' AND JMSTimestamp = 1700000000000 AND
		JMSExpiration = 1700000060000 AND JMSDeliveryTime = 1700000005000 AND NOT JMSRedelivered AND
		JMSDestination = 'prices' AND JMSReplyTo = 'replies' AND JMSXDeliveryCount = 1 AND
		JMSXGroupID = 'g1' AND JMSXGroupSeq = -1 AND JMSXUserID = 'ada' AND
		JBM_ORDERING_GROUP_ID = 'o1' AND region = 'r17' AND amount = 20 AND rate = 0.1f AND rush`)
}

func TestAbsentHeaders(t *testing.T) {
	requireMatch(t, new(View), `
		JMSDeliveryMode = 'NON_PERSISTENT' AND JMSPriority = 4 AND JMSMessageID IS NULL AND JMSCorrelationID IS NULL AND
		JMSType IS NULL AND JMSTimestamp = 0 AND JMSExpiration = 0 AND JMSDeliveryTime = 0 AND JMSXDeliveryCount = 1 AND
		JMSDestination IS NULL AND JMSXGroupID IS NULL AND JMSXGroupSeq IS NULL AND JMSXUserID IS NULL AND a IS NULL`)
	for text, message := range map[string]*client.Message{
		"JMSRedelivered AND JMSXDeliveryCount = 3 AND JMSDeliveryTime = 1000": fullMessage(),
		"JMSExpiration IS NULL": {Header: &client.MessageHeader{TTL: time.Second}},
		"JMSXGroupSeq = 0":      withFields(client.MessageProperties{GroupID: new("g")}),
		"JMSXGroupID = 'g' AND JMSXGroupSeq = 2 AND JMSXUserID = 'ada' AND JMSType IS NULL": {
			ApplicationProperties: properties{"JMSXGroupID": "g", "JMSXGroupSeq": 2, "JMSXUserID": "ada", "JMSType": "x"},
		},
	} {
		requireMatch(t, viewOf(t, encode(t, message)), text)
	}
}

// The spellings are those that Qpid JMS 2.10 gives for the same ids.
func TestIDSpellings(t *testing.T) {
	var view View
	uuid := client.UUID(fromHex(t, "00112233445566778899aabbccddeeff"))
	for _, c := range []struct {
		id                   any
		message, correlation string
	}{
		{"ID:x", "ID:x", "ID:x"},
		{"x", "ID:AMQP_NO_PREFIX:x", "x"},
		{"", "ID:AMQP_NO_PREFIX:", ""},
		{"id:x", "ID:AMQP_NO_PREFIX:id:x", "id:x"},
		{"ID:AMQP_ULONG:7", "ID:AMQP_STRING:ID:AMQP_ULONG:7", "ID:AMQP_STRING:ID:AMQP_ULONG:7"},
		{"ID:AMQP_NO_PREFIX:x", "ID:AMQP_STRING:ID:AMQP_NO_PREFIX:x", "ID:AMQP_STRING:ID:AMQP_NO_PREFIX:x"},
		{"ID:AMQP_OTHER:x", "ID:AMQP_OTHER:x", "ID:AMQP_OTHER:x"},
		{uint64(math.MaxUint64), "ID:AMQP_ULONG:18446744073709551615", "ID:AMQP_ULONG:18446744073709551615"},
		{[]byte{0, 0xab}, "ID:AMQP_BINARY:00AB", "ID:AMQP_BINARY:00AB"},
		{uuid, "ID:AMQP_UUID:00112233-4455-6677-8899-aabbccddeeff", "ID:AMQP_UUID:00112233-4455-6677-8899-aabbccddeeff"},
	} {
		if err := view.Reset(encode(t, withFields(client.MessageProperties{MessageID: c.id, CorrelationID: c.id}))); err != nil {
			t.Fatal(err)
		}
		requireMatch(t, &view, fmt.Sprintf("JMSMessageID = '%s' AND JMSCorrelationID = '%s' AND JMSMessageID = '%[1]s'", c.message, c.correlation))
	}
	requireMatch(t, viewOf(t, encode(t, fullMessage())), "JMSMessageID <> JMSCorrelationID")
}

func TestPropertyTypes(t *testing.T) {
	for _, c := range []struct {
		value any
		want  filter.Value
	}{
		{nil, filter.Value{}},
		{false, filter.Boolean(false)},
		{int8(-1), filter.Integer(-1)},
		{int16(-300), filter.Integer(-300)},
		{int32(math.MinInt32), filter.Integer(math.MinInt32)},
		{int64(math.MaxInt64), filter.Integer(math.MaxInt64)},
		{uint8(255), filter.Integer(255)},
		{uint32(0), filter.Integer(0)},
		{uint64(math.MaxUint64), filter.Float(1 << 64)},
		{float32(2.5), filter.Float(2.5)},
		{-2.5, filter.Float(-2.5)},
		{time.UnixMilli(1000), filter.Integer(1000)},
		{"", filter.String("")},
		{client.Symbol("name"), filter.String("name")},
		{[]byte("x"), filter.Opaque()},
		{client.UUID{}, filter.Opaque()},
		{[]any{"x"}, filter.Opaque()},
	} {
		if got := viewOf(t, encode(t, withProperty("a", c.value))).Lookup(filter.NewName("a")); got != c.want {
			t.Errorf("%T %[1]v reads as %v, want %v", c.value, got, c.want)
		}
	}
	const decimal = "005374 c1 09 02 a1 01 61 74 32000019"
	requireMatch(t, viewOf(t, fromHex(t, decimal)), "a = 2.5")
}

func wideMessage(count int) *client.Message {
	message := &client.Message{ApplicationProperties: properties{}}
	for i := range count {
		message.ApplicationProperties[fmt.Sprint("p", i)] = i
	}
	return message
}

func TestManyLookupsAmongManyProperties(t *testing.T) {
	var view View
	for _, count := range []int{2000, 100} {
		if err := view.Reset(encode(t, wideMessage(count))); err != nil {
			t.Fatal(err)
		}
		for i := range count {
			if got := view.Lookup(filter.NewName(fmt.Sprint("p", i))); got != filter.Integer(int64(i)) {
				t.Fatalf("p%d is %v", i, got)
			}
		}
		requireMatch(t, &view, "a IS NULL AND p00 IS NULL AND z IS NULL")
		if view.scanned > (scansBeforeSorting+1)*count {
			t.Errorf("%d lookups passed over %d properties", count, view.scanned)
		}
	}
}
