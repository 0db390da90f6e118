package broker_test

import (
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
)

func TestAnXidReadsBackFromItsText(t *testing.T) {
	for text, xid := range map[string]broker.Xid{
		"131077:00ff:62": {Format: 131077, Global: "\x00\xff", Branch: "b"},
		"4294967295::":   {Format: -1},
	} {
		read, err := broker.ParseXid(text)
		if xid.String() != text || read != xid || err != nil {
			t.Errorf("%+v is written %q, and %q is read as %+v, %v", xid, xid.String(), text, read, err)
		}
	}
	for _, text := range []string{"", "1:00", "x:00:00", "1:0:00", "1:00:00:00", "4294967296::", "1::" + strings.Repeat("00", 65)} {
		if _, err := broker.ParseXid(text); err == nil || err.Code != broker.Invalid {
			t.Errorf("%q gives %v, want a refusal", text, err)
		}
	}
}

func FuzzParseXid(f *testing.F) {
	f.Add("131077:00FF:62")
	f.Fuzz(func(t *testing.T, text string) {
		first, err := broker.ParseXid(text)
		if err != nil {
			return
		}
		if second, err := broker.ParseXid(first.String()); err != nil || second != first {
			t.Fatalf("%q is read as %+v, and its text as %+v, %v", text, first, second, err)
		}
	})
}
