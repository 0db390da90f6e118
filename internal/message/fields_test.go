package message

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/policy"
)

func withProperty(name string, value any) *client.Message {
	return &client.Message{ApplicationProperties: properties{name: value}}
}

func withAnnotation(name string, value any) *client.Message {
	return &client.Message{Annotations: client.Annotations{name: value}}
}

func withFields(fields client.MessageProperties) *client.Message {
	return &client.Message{Properties: &fields}
}

// summary spells what the gateway reads from a message that arrives at the given time.
func summary(view *View, now int64) string {
	due, dueErr := view.DueTime(now)
	group, groupErr := view.GroupID()
	ordering, orderingErr := view.OrderingGroup()
	key, keyErr := view.DuplicateKey()
	return fmt.Sprintf(" durable=%v priority=%d count=%d to=%s kind=%d expiry=%d due=%d group=%s closes=%v ordering=%s key=%s errors=%v ",
		view.Durable(), view.Priority(), view.DeliveryCount(), view.To(), view.DestinationKind(), view.Expiry(now),
		due, group, view.ClosesGroup(), ordering, key, []error{dueErr, groupErr, orderingErr, keyErr})
}

const noErrors = "errors=[<nil> <nil> <nil> <nil>]"

func TestFieldsOfWholeMessages(t *testing.T) {
	var view View
	for _, c := range []struct {
		wire []byte
		want string
	}{
		{qpidMessage(t), " durable=true priority=7 count=0 to=prices kind=2 expiry=1700000060000 due=1700000005000 group=g1 closes=true ordering=o1 key= "},
		{encode(t, fullMessage()), " durable=true priority=7 count=2 to=orders kind=0 expiry=61000 due=0 group=g1 closes=false ordering= key=12345 "},
		{encode(t, client.NewMessage(nil)), " durable=false priority=4 count=0 to= kind=0 expiry=0 due=0 group= closes=false ordering= key= "},
	} {
		if err := view.Reset(c.wire); err != nil || summary(&view, 1000) != c.want+noErrors+" " {
			t.Errorf("got %q, %v\nwant %q", summary(&view, 1000), err, c.want)
		}
	}
}

func TestFields(t *testing.T) {
	longest := strings.Repeat("g", policy.MaxGroupLength)
	latest := fmt.Sprint(MaxTime)
	for _, c := range []struct {
		message *client.Message
		want    string
	}{
		{&client.Message{Header: &client.MessageHeader{Priority: 0}}, "priority=0"},
		{&client.Message{Header: &client.MessageHeader{Priority: 200}}, "priority=9"},
		{withAnnotation(destinationKindName, int8(0)), fmt.Sprintf("kind=%d", Queue)},
		{withAnnotation(destinationKindName, int8(3)), fmt.Sprintf("kind=%d", TemporaryTopic)},
		{withAnnotation(destinationKindName, int8(4)), "kind=0"},
		{withProperty(destinationKindName, int8(1)), "kind=0"},

		{&client.Message{Header: &client.MessageHeader{TTL: time.Second}}, "expiry=2000"},
		{&client.Message{Header: &client.MessageHeader{TTL: time.Second}, Properties: &client.MessageProperties{AbsoluteExpiryTime: new(time.UnixMilli(0))}}, "expiry=2000"},
		{withFields(client.MessageProperties{AbsoluteExpiryTime: new(time.UnixMilli(5))}), "expiry=5"},
		{withFields(client.MessageProperties{AbsoluteExpiryTime: new(time.UnixMilli(math.MaxInt64))}), "expiry=" + latest},

		{withAnnotation(deliveryTimeName, time.UnixMilli(3000)), "due=3000"},
		{withAnnotation(deliveryTimeName, int64(1000)), "due=0"},
		{withAnnotation(deliveryDelayName, 499.6), "due=1500"},
		{withAnnotation(deliveryDelayName, math.Inf(1)), "due=" + latest},
		{withAnnotation(deliveryDelayName, uint64(math.MaxUint64)), "due=" + latest},
		{withAnnotation(deliveryDelayName, int64(math.MinInt64)), "due=0"},
		{withProperty(scheduledDelayName, int64(math.MaxInt64)), "due=" + latest},
		{withProperty(scheduledDelayName, "500"), "due=1500"},
		{&client.Message{Annotations: client.Annotations{deliveryTimeName: int64(1), deliveryDelayName: int64(500)}}, "due=0"},
		{&client.Message{Annotations: client.Annotations{deliveryDelayName: int32(5)}, ApplicationProperties: properties{scheduledDelayName: 9}}, "due=1005"},

		{withProperty(groupIDName, longest), "group=" + longest},
		{withProperty(groupIDName, nil), "group="},
		{&client.Message{Properties: &client.MessageProperties{GroupID: new("a")}, ApplicationProperties: properties{groupIDName: "b"}}, "group=a"},
		{withFields(client.MessageProperties{GroupSequence: new(uint32(math.MaxInt32))}), "closes=false"},
		{withFields(client.MessageProperties{GroupSequence: new(uint32(math.MaxInt32 + 1))}), "closes=true"},
		{withProperty(groupSequenceName, int64(-2)), "closes=true"},

		{withProperty(duplicateKeyName, "text"), "key=text"},
		{withProperty(duplicateKeyName, []byte("bytes")), "key=bytes"},
		{withProperty(duplicateKeyName, client.UUID([]byte("sixteen-bytes-id"))), "key=sixteen-bytes-id"},
		{withProperty(duplicateKeyName, uint8(7)), "key=7"},
		{withProperty(duplicateKeyName, int16(-7)), "key=-7"},
		{withProperty(duplicateKeyName, 7.0), "key=7"},
	} {
		if got := summary(viewOf(t, encode(t, c.message)), 1000); !strings.Contains(got, " "+c.want+" ") || !strings.Contains(got, noErrors) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestBadFieldsGiveTheReason(t *testing.T) {
	tooLong := strings.Repeat("g", policy.MaxGroupLength+1)
	for want, wire := range map[string][]byte{
		"JBM_ORDERING_GROUP_ID must be a string, and has the type int":    encode(t, withProperty(orderingGroupName, int32(1))),
		"JBM_ORDERING_GROUP_ID has 257 bytes, and the limit is 256":       encode(t, withProperty(orderingGroupName, tooLong)),
		"JMSXGroupID must be a string, and has the type binary":           encode(t, withProperty(groupIDName, []byte("g"))),
		"group-id has 257 bytes":                                          encode(t, withFields(client.MessageProperties{GroupID: &tooLong})),
		"group-id must be a string, and has the type uint":                fromHex(t, "005373 c0 0c 0b 40404040404040404040 43"),
		"group-id must be a string, and is not valid UTF-8":               fromHex(t, "005373 c0 0e 0b 40404040404040404040 a1 01 ff"),
		"_AMQ_DUPL_ID must be a string, binary, uuid or number":           encode(t, withProperty(duplicateKeyName, true)),
		"AMQ_SCHEDULED_DELAY must be a number of milliseconds":            encode(t, withProperty(scheduledDelayName, "5s")),
		"x-opt-delivery-delay must be a number of milliseconds, and this": encode(t, withAnnotation(deliveryDelayName, math.NaN())),
	} {
		if got := summary(viewOf(t, wire), 1000); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
