package message

import (
	"strconv"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"
)

type edit = func(*client.Message)

func fingerprintAfter(t *testing.T, edits ...edit) uint64 {
	t.Helper()
	message := fullMessage()
	for _, apply := range edits {
		apply(message)
	}
	return viewOf(t, encode(t, message)).Fingerprint()
}

func newID(m *client.Message) { m.Properties.MessageID = "another" }

func TestAResendHasTheSameFingerprint(t *testing.T) {
	renew := func(m *client.Message) {
		m.Header, m.DeliveryAnnotations, m.Footer = nil, nil, nil
		m.Properties.CreationTime, m.Properties.AbsoluteExpiryTime = new(time.UnixMilli(2000)), nil
		m.Annotations[deliveryTimeName] = int64(9000)
		m.ApplicationProperties[duplicateKeyName] = "fresh"
	}
	fromJMS := func(m *client.Message) { m.Annotations[messageTypeName] = int8(3) }
	mapBody := func(m *client.Message) {
		m.Data, m.Value = nil, []any{properties{"a": 1, "b": 2, "c": properties{"d": 3, "e": 4, "f": 5}}}
	}
	firstOrder := fingerprintAfter(t, mapBody)
	// go-amqp writes maps in a new order each time.
	for range 20 {
		if fingerprintAfter(t) != fingerprintAfter(t, renew) {
			t.Fatal("new times or a new duplicate key changed the fingerprint")
		}
		if fingerprintAfter(t, fromJMS) != fingerprintAfter(t, fromJMS, newID) {
			t.Fatal("a JMS message's new id changed the fingerprint")
		}
		if fingerprintAfter(t, mapBody) != firstOrder {
			t.Fatal("the order of a map in the body changed the fingerprint")
		}
	}
}

func TestDifferentMessagesHaveDifferentFingerprints(t *testing.T) {
	edits := map[string]edit{
		"nothing":        func(*client.Message) {},
		"message id":     newID,
		"body":           func(m *client.Message) { m.Data[1] = []byte("secone") },
		"body order":     func(m *client.Message) { m.Data[0], m.Data[1] = m.Data[1], m.Data[0] },
		"no body":        func(m *client.Message) { m.Data = nil },
		"list":           func(m *client.Message) { m.Data, m.Value = nil, []any{1, 2} },
		"reversed list":  func(m *client.Message) { m.Data, m.Value = nil, []any{2, 1} },
		"subject":        func(m *client.Message) { m.Properties.Subject = new("refund") },
		"correlation id": func(m *client.Message) { m.Properties.CorrelationID = uint64(8) },
		"group":          func(m *client.Message) { m.Properties.GroupID = new("g2") },
		"group sequence": func(m *client.Message) { m.Properties.GroupSequence = new(uint32(4)) },
		"swapped fields": func(m *client.Message) { m.Properties.Subject, m.Properties.GroupID = new("g1"), new("order") },
		"property":       func(m *client.Message) { m.ApplicationProperties[orderingGroupName] = "o1" },
	}
	// A plain sum of hashes would confuse pairs such as a=1, b=2 and a=2, b=1.
	for a := range 50 {
		for b := range 50 {
			edits[strconv.Itoa(a)+" and "+strconv.Itoa(b)] = func(m *client.Message) { m.ApplicationProperties = properties{"a": a, "b": b} }
		}
	}
	seen := map[uint64]string{}
	for name, apply := range edits {
		fingerprint := fingerprintAfter(t, apply)
		if other, found := seen[fingerprint]; found {
			t.Errorf("changing %s and changing %s give the same fingerprint", name, other)
		}
		seen[fingerprint] = name
	}
}
