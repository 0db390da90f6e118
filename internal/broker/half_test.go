package broker_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/broker"
)

func TestAHalfIDReadsBackFromItsText(t *testing.T) {
	id := broker.HalfID{Group: "ns%pay", Number: 1<<62 + 7}
	if read, err := broker.ParseHalfID(id.String()); read != id || err != nil {
		t.Errorf("%q is read as %+v, %v", id, read, err)
	}
	for _, text := range []string{"", "half:", "half:7", "half:pay:", "half:pay:-1", "1:00:00"} {
		if _, err := broker.ParseHalfID(text); err == nil || err.Code != broker.Invalid {
			t.Errorf("%q gives %v, want a refusal", text, err)
		}
	}
}

func FuzzParseHalfID(f *testing.F) {
	f.Add("half:pay:007")
	f.Fuzz(func(t *testing.T, text string) {
		first, err := broker.ParseHalfID(text)
		if err != nil {
			return
		}
		if second, err := broker.ParseHalfID(first.String()); err != nil || second != first {
			t.Fatalf("%q is read as %+v, and its text as %+v, %v", text, first, second, err)
		}
		if _, err := broker.ParseXid(text); err == nil {
			t.Fatalf("%q is an Xid too", text)
		}
	})
}
