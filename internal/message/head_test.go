package message

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/amqp"
)

func fullHead() Head {
	return Head{
		Durable: true, Priority: 7, TTL: 60_000, DeliveryCount: 2,
		Class: TextMessage, ToKind: Topic, ReplyToKind: TemporaryQueue, DeliveryTime: 9000, DeliveryDelay: 5,
		Annotations: []Property{{"x-note", "kept"}},
		ID:          amqp.UUID{1}, CorrelationID: uint64(7), UserID: "ada", To: "prices", ReplyTo: "replies", Subject: "order",
		ContentType: "text/plain", ContentEncoding: "gzip", Expires: 5000, Created: 1000,
		GroupID: "g", ReplyToGroupID: "r", GroupSequence: -1,
		Properties: []Property{{"note", strings.Repeat("x", 300)}, {"amount", int32(20)}, {"nothing", nil}},
	}
}

func encodeHead(tb testing.TB, head Head) []byte {
	tb.Helper()
	wire, err := head.Append(nil)
	if err != nil {
		tb.Fatal(err)
	}
	return wire
}

func headOf(tb testing.TB, wire []byte) (head Head) {
	tb.Helper()
	viewOf(tb, wire).ReadHead(&head)
	return head
}

func TestAnotherClientReadsAHead(t *testing.T) {
	want := &client.Message{
		Header: &client.MessageHeader{Durable: true, Priority: 7, TTL: time.Minute, DeliveryCount: 2},
		Annotations: client.Annotations{
			"x-opt-jms-msg-type": int8(5), "x-opt-jms-dest": int8(1), "x-opt-jms-reply-to": int8(2),
			"x-opt-delivery-time": int64(9000), "x-opt-delivery-delay": int64(5), "x-note": "kept",
		},
		Properties: &client.MessageProperties{
			MessageID: client.UUID{1}, CorrelationID: uint64(7), UserID: []byte("ada"), To: new("prices"), ReplyTo: new("replies"),
			Subject: new("order"), ContentType: new("text/plain"), ContentEncoding: new("gzip"),
			AbsoluteExpiryTime: new(time.UnixMilli(5000)), CreationTime: new(time.UnixMilli(1000)),
			GroupID: new("g"), ReplyToGroupID: new("r"), GroupSequence: new(uint32(math.MaxUint32)),
		},
		ApplicationProperties: properties{"note": strings.Repeat("x", 300), "amount": int32(20), "nothing": nil},
		Value:                 "hello",
	}
	got := decode(t, AppendContent(encodeHead(t, fullHead()), TextBody, []byte("hello")))
	if want = decode(t, encode(t, want)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v %+v %+v", got, got.Header, got.Properties)
	}
}

func TestEachFieldOfAHeadReadsBackAlone(t *testing.T) {
	full := reflect.ValueOf(fullHead())
	for index := range full.NumField() {
		name := full.Type().Field(index).Name
		want := Head{Priority: DefaultPriority}
		reflect.ValueOf(&want).Elem().Field(index).Set(full.Field(index))
		if got := headOf(t, encodeHead(t, want)); full.Field(index).IsZero() || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAbsentFieldsTakeNoBytes(t *testing.T) {
	head := Head{Priority: DefaultPriority, TTL: math.MaxUint32 + 1}
	if got := encodeHead(t, head); !bytes.Equal(got, fromHex(t, "005370 c0 02 01 42")) {
		t.Errorf("got %x", got)
	}
	if got := headOf(t, encodeHead(t, Head{})).Priority; got != 0 {
		t.Errorf("the lowest priority reads as %d", got)
	}
}

func TestReadHeadOfQpidJMS(t *testing.T) {
	want := Head{
		Durable: true, Priority: 7, TTL: 60_000, Class: TextMessage, ToKind: Topic, ReplyToKind: Queue, DeliveryTime: 1700000005000,
		ID: "ID:sender:1:1:1-1", CorrelationID: "order-7", UserID: "ada", To: "prices", ReplyTo: "replies", Subject: "order",
		Expires: 1700000060000, Created: 1700000000000, GroupID: "g1", GroupSequence: -1,
		Properties: []Property{{OrderingGroupProperty, "o1"}, {"amount", int32(20)}, {"rate", float32(0.1)}, {"region", "r17"}, {"rush", true}},
	}
	if got := headOf(t, qpidMessage(t)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestReadHeadKeepsAValueThatItCannotDecode(t *testing.T) {
	wire := fromHex(t, "005370 c0 02 01 41  005374 c1 07 02 a1 01 6e a1 01 ff")
	if got := encodeHead(t, headOf(t, wire)); !bytes.Equal(got, wire) {
		t.Errorf("got %x", got)
	}
}

func TestHeadNamesWhatItCannotEncode(t *testing.T) {
	for want, head := range map[string]Head{
		"the header subject":        {Subject: "\xff"},
		"the header content-type":   {ContentType: "\xff"},
		"the header correlation-id": {CorrelationID: struct{}{}},
		`the property "n"`:          {Properties: []Property{{"n", "\xff"}}},
		`the property "\xff"`:       {Properties: []Property{{"\xff", 1}}},
		`the annotation "x"`:        {Annotations: []Property{{"x", struct{}{}}}},
	} {
		_, err := head.Append(nil)
		if !errors.Is(err, amqp.ErrText) && !errors.Is(err, amqp.ErrType) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAppendingAHeadAllocatesNothing(t *testing.T) {
	head, wire := fullHead(), make([]byte, 0, 1024)
	if count := testing.AllocsPerRun(10, func() { _, _ = head.Append(wire) }); count != 0 {
		t.Errorf("%v allocations", count)
	}
}

func TestIDsKeepTheirTypeThroughTheirJMSSpelling(t *testing.T) {
	for spelling, id := range map[string]any{
		"ID:1":                          "ID:1",
		"ID:AMQP_NO_PREFIX:plain":       "plain",
		"ID:AMQP_STRING:ID:AMQP_UUID:x": "ID:AMQP_UUID:x",
		"ID:AMQP_ULONG:7":               uint64(7),
		"ID:AMQP_BINARY:0AFF":           []byte{0x0a, 0xff},
		"ID:AMQP_UUID:ab000000-0000-0000-0000-000000000000": amqp.UUID{0xab},
	} {
		head := Head{ID: id}
		if got := head.JMSMessageID(); got != spelling || !reflect.DeepEqual(ParseID(spelling), id) {
			t.Errorf("%s: spelled %s, and parsed as %#v", spelling, got, ParseID(spelling))
		}
	}
	for _, text := range []string{"plain", "ID:AMQP_ULONG:-1", "ID:AMQP_BINARY:0", "ID:AMQP_UUID:ab"} {
		if got := ParseID(text); got != text {
			t.Errorf("%s: parsed as %#v", text, got)
		}
	}
	head := Head{ID: true, CorrelationID: "plain"}
	if head.JMSMessageID() != "" || head.JMSCorrelationID() != "plain" || new(Head).JMSCorrelationID() != "" {
		t.Errorf("got %q and %q", head.JMSMessageID(), head.JMSCorrelationID())
	}
}

func TestPropertyText(t *testing.T) {
	for want, value := range map[string]any{
		"a\nb": "a\nb", "sym": amqp.Symbol("sym"), "true": true, "-3": int8(-3), "18446744073709551615": uint64(math.MaxUint64),
		"0.1": float32(0.1), "25000000": 25e6, "1e+30": 1e30, "NaN": math.NaN(), "é": amqp.Char('é'), "5000": amqp.Timestamp(5000),
		"AP8=": []byte{0, 0xff}, "ab000000-0000-0000-0000-000000000000": amqp.UUID{0xab}, `[1,"a"]`: []any{1, "a"},
	} {
		if got, ok := (Property{Value: value}).Text(); !ok || got != want {
			t.Errorf("%#v: got %q, want %q", value, got, want)
		}
	}
	for _, value := range []any{nil, amqp.Encoded{0xc0, 2, 1, 0xff}} {
		if got, ok := (Property{Value: value}).Text(); ok {
			t.Errorf("%#v: got %q", value, got)
		}
	}
}
