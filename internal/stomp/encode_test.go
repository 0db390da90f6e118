package stomp

import (
	"bytes"
	"testing"
	"unicode/utf8"
)

// reparse encodes headers, and returns what a parser reads of them.
func reparse(t *testing.T, version Version, headers Headers) Headers {
	t.Helper()
	wire := AppendHead(nil, version, Send, headers)
	parser := NewParser(len(wire))
	parser.Version = version
	step, used, err := parser.Next(wire)
	if err != nil || step.Kind != FrameHead || used != len(wire) {
		t.Fatalf("%q: %d bytes make a head, %v", wire, used, err)
	}
	return step.Frame.Headers
}

func TestEncodingOfEachVersion(t *testing.T) {
	headers := Headers{{"a:\nb", "\\:\r\n\x00\xffé"}, {"", "nameless"}, {"empty", ""}}
	const unescaped = "a_ b:\\:  \uFFFD\uFFFDé"
	for _, c := range []struct {
		version Version
		command Command
		want    string
	}{
		{V10, Message, unescaped},
		{V11, Message, `a\c\nb:\\\c \n` + "\uFFFD\uFFFDé"},
		{V12, Error, `a\c\nb:\\\c\r\n` + "\uFFFD\uFFFDé"},
		{V12, Connected, unescaped},
	} {
		got := AppendHead([]byte("before"), c.version, c.command, headers)
		if want := "before" + c.command.String() + "\n" + c.want + "\nempty:\n\n"; string(got) != want {
			t.Errorf("%v in %v: got %q, want %q", c.command, c.version, got, want)
		}
	}
}

func TestWholeFrame(t *testing.T) {
	wire := AppendFrame(nil, V12, Receipt, Headers{{"receipt-id", "7"}}, "")
	wire = AppendFrame(wire, V12, Error, Headers{{"message", "no"}}, "a\x00b")
	if want := "RECEIPT\nreceipt-id:7\n\n\x00ERROR\ncontent-length:3\nmessage:no\n\na\x00b\x00"; string(wire) != want {
		t.Errorf("got %q", wire)
	}
}

// FuzzHeaderCannotInject checks that any name and value make exactly one header.
func FuzzHeaderCannotInject(f *testing.F) {
	f.Add("a", "x\nack:7\n\nbody\x00MESSAGE\n")
	f.Add("ack:7\r\n\r\n\x00", "\\")
	f.Add("\n", "\r")
	f.Fuzz(func(t *testing.T, name, value string) {
		if name == "" || name == contentLengthHeader {
			t.Skip()
		}
		for version := V10; version <= V12; version++ {
			headers := Headers{{name, value}}
			wire := AppendHead(nil, version, Message, headers)
			if bytes.Count(wire, []byte("\n")) != 3 || bytes.ContainsAny(wire, "\r\x00") || !utf8.Valid(wire) || len(reparse(t, version, headers)) != 1 {
				t.Errorf("%v: got %q", version, wire)
			}
		}
	})
}
