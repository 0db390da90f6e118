package message

import (
	"bytes"
	"maps"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"
)

var someLetter = DeadLetter{Address: "prices", Queue: "prices::billing", Reason: "rejected", Time: 1_700_000_000_000, RejectCondition: "app:invalid"}

func changesOf(flags uint8) Changes {
	changes := Changes{AddDeliveries: uint32(flags&1) * 300, FirstForConsumer: flags&2 != 0, ClearExpiry: flags&4 != 0, Returned: flags&16 != 0}
	if flags&32 != 0 {
		changes.Annotations = annotationMap("x-note", "replaced", "x-added", "new")
	}
	if flags&8 != 0 {
		changes.DeadLetter = someLetter
	}
	return changes
}

func deliver(view *View, changes Changes) []byte {
	head, rest := view.AppendHead(nil, changes)
	return append(head, rest...)
}

// decode fills in absent sections, which mean the same as empty ones.
func decode(t *testing.T, wire []byte) *client.Message {
	t.Helper()
	message := new(client.Message)
	if err := message.UnmarshalBinary(wire); err != nil {
		t.Fatalf("%x: %v", wire, err)
	}
	if message.Header == nil {
		message.Header = &client.MessageHeader{Priority: DefaultPriority}
	}
	if message.Properties == nil {
		message.Properties = &client.MessageProperties{}
	}
	if message.Annotations == nil {
		message.Annotations = client.Annotations{}
	}
	if message.ApplicationProperties == nil {
		message.ApplicationProperties = properties{}
	}
	return message
}

// applyChanges does to a decoded message what AppendHead should do to its bytes.
func applyChanges(message *client.Message, changes Changes) {
	message.DeliveryAnnotations = nil
	delete(message.ApplicationProperties, "JMSXGroupFirstForConsumer")
	if changes.FirstForConsumer {
		message.ApplicationProperties["JMSXGroupFirstForConsumer"] = true
	}
	if changes.Returned {
		message.Header.FirstAcquirer = false
	}
	if changes.Annotations != nil {
		maps.Copy(message.Annotations, client.Annotations{"x-note": "replaced", "x-added": "new"})
	}
	if letter := changes.DeadLetter; letter.Reason != "" {
		if key, found := message.ApplicationProperties["_AMQ_DUPL_ID"]; found {
			message.ApplicationProperties["TOWLINE_ORIG_DUPL_ID"] = key
			delete(message.ApplicationProperties, "_AMQ_DUPL_ID")
		}
		changes.ClearExpiry, message.Header.DeliveryCount, message.Header.FirstAcquirer = true, 0, false
		maps.Copy(message.Annotations, client.Annotations{"x-opt-ORIG-ADDRESS": letter.Address, "x-opt-ORIG-QUEUE": letter.Queue})
		maps.Copy(message.ApplicationProperties, properties{
			"_AMQ_ORIG_ADDRESS": letter.Address, "_AMQ_ORIG_QUEUE": letter.Queue,
			"TOWLINE_DEAD_REASON": letter.Reason, "TOWLINE_DEAD_TIME": letter.Time, "TOWLINE_REJECT_CONDITION": letter.RejectCondition,
			"dlqDeliveryFailureCause": letter.RejectCondition,
		})
		delete(message.ApplicationProperties, "originalExpiration")
		delete(message.ApplicationProperties, "_AMQ_ACTUAL_EXPIRY")
		if expiry := message.Properties.AbsoluteExpiryTime; expiry != nil {
			message.ApplicationProperties["originalExpiration"] = expiry.UnixMilli()
		}
	}
	if changes.ClearExpiry {
		message.Header.TTL, message.Properties.AbsoluteExpiryTime = 0, nil
	}
	if changes.AddDeliveries > 0 {
		message.Header.DeliveryCount += changes.AddDeliveries
		message.Header.FirstAcquirer = false
	}
}

func TestEveryChangeToEveryCombinationOfSections(t *testing.T) {
	for sections := range 1 << headSections {
		message := fullMessage()
		for current, remove := range []func(){
			func() { message.Header = nil },
			func() { message.DeliveryAnnotations = nil },
			func() { message.Annotations = nil },
			func() { message.Properties = nil },
			func() { message.ApplicationProperties = nil },
		} {
			if sections&(1<<current) == 0 {
				remove()
			}
		}
		checkEveryChange(t, encode(t, message))
	}
	checkEveryChange(t, qpidMessage(t))
	checkEveryChange(t, encode(t, &client.Message{Header: &client.MessageHeader{FirstAcquirer: true}, Value: "x"}))
	checkEveryChange(t, encode(t, withFields(client.MessageProperties{AbsoluteExpiryTime: new(time.UnixMilli(5))})))
}

func TestAForwardedMessageHasItsStampsReplaced(t *testing.T) {
	earlier := Changes{FirstForConsumer: true, DeadLetter: DeadLetter{Address: "old", Queue: strings.Repeat("old", 100), Reason: "expired"}}
	wire := deliver(viewOf(t, qpidMessage(t)), earlier)
	checkEveryChange(t, wire)
	again := deliver(viewOf(t, wire), Changes{FirstForConsumer: true, DeadLetter: someLetter})
	for _, name := range []string{
		firstForConsumerName, originAddressName, originQueueName, deadReasonName, deadTimeName, originAddressAnnotationName, originQueueAnnotationName,
	} {
		if count := bytes.Count(again, []byte(name)); count != 1 {
			t.Errorf("%s is there %d times", name, count)
		}
	}
}

func checkEveryChange(t *testing.T, wire []byte) {
	t.Helper()
	view, original := viewOf(t, wire), bytes.Clone(wire)
	for flags := range uint8(64) {
		changes := changesOf(flags)
		head, rest := view.AppendHead([]byte("frame"), changes)
		if !bytes.HasPrefix(head, []byte("frame")) || !bytes.HasSuffix(wire, rest) || len(rest) < len(wire)-view.BodyOffset() || !bytes.Equal(wire, original) {
			t.Fatalf("%+v on %x gave the head %x and the rest %x", changes, original, head, rest)
		}
		got, want := decode(t, append(head[len("frame"):], rest...)), decode(t, wire)
		applyChanges(want, changes)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v on %x:\ngot  %+v %+v %+v\nwant %+v %+v %+v", changes, wire, got, got.Header, got.Properties, want, want.Header, want.Properties)
		}
	}
}

func TestOnlyWhatChangesIsCopied(t *testing.T) {
	wire := qpidMessage(t)
	view := viewOf(t, wire)
	if head, rest := view.AppendHead(nil, Changes{}); len(head) > 0 || len(rest) != len(wire) || &rest[0] != &wire[0] {
		t.Errorf("without changes the head is %x", head)
	}
	if _, rest := view.AppendHead(nil, Changes{AddDeliveries: 1}); &rest[0] != &wire[view.sections[headerSection].end] {
		t.Errorf("a redelivery copied more than the header, and left %x", rest)
	}
}

func TestDeliveryCountDoesNotWrap(t *testing.T) {
	view := viewOf(t, encode(t, &client.Message{Header: &client.MessageHeader{DeliveryCount: math.MaxUint32 - 1}}))
	if count := viewOf(t, deliver(view, Changes{AddDeliveries: 5})).DeliveryCount(); count != math.MaxUint32 {
		t.Errorf("the count is %d", count)
	}
}

func TestSelectorsSeeADeadLetter(t *testing.T) {
	requireMatch(t, &Overlay{View: viewOf(t, encode(t, fullMessage())), Changes: Changes{DeadLetter: someLetter}}, `
		TOWLINE_DEAD_REASON = 'rejected' AND TOWLINE_DEAD_TIME = 1700000000000 AND _AMQ_ORIG_ADDRESS = 'prices' AND
		_AMQ_ORIG_QUEUE = 'prices::billing' AND JMSExpiration = 0 AND JMSXDeliveryCount = 1 AND region = 'r17'`)
}
