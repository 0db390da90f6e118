package message

import "testing"

func TestWhichDeliveriesKeepTheirDuplicateKey(t *testing.T) {
	for _, c := range []struct {
		sent      string
		changes   Changes
		delivered any
		inForce   bool
	}{
		{"chosen", Changes{}, "chosen", true},
		{"chosen", Changes{ClearExpiry: true, ToBroker: true}, "chosen", true},
		{"chosen", Changes{DeadLetter: someLetter}, nil, false},
		{"chosen", Changes{DeadLetter: someLetter, ToBroker: true}, nil, false},
		{"towline-go:A", Changes{}, "towline-go:spent:A", false},
		{"towline-go:A", Changes{ToBroker: true}, "towline-go:A", true},
		{"towline-go:spent:A", Changes{}, "towline-go:spent:A", false},
		{"towline-jms:A:1:67", Changes{DeadLetter: someLetter}, "towline-jms:spent:A:1:67", false},
	} {
		wire := encode(t, withProperty(duplicateKeyName, c.sent))
		delivered := deliver(viewOf(t, wire), c.changes)
		key, err := viewOf(t, delivered).DuplicateKey()
		if got := decode(t, delivered).ApplicationProperties[duplicateKeyName]; got != c.delivered || (len(key) > 0) != c.inForce || err != nil {
			t.Errorf("%q with %+v is delivered as %v, and read as %q, %v", c.sent, c.changes, got, key, err)
		}
		if c.delivered != c.sent && Untouched(wire, &c.changes) {
			t.Errorf("%q with %+v passes for untouched", c.sent, c.changes)
		}
	}
}

func TestTheUsualRewritesAllocateNothing(t *testing.T) {
	sent := fullMessage()
	sent.ApplicationProperties[duplicateKeyName] = "towline-go:A"
	view, buffer := viewOf(t, encode(t, sent)), make([]byte, 0, 1024)
	if count := testing.AllocsPerRun(10, func() { view.AppendHead(buffer, Changes{Expires: 90_000, Now: 1000, Returned: true}) }); count != 0 {
		t.Errorf("got %v allocations", count)
	}
}
