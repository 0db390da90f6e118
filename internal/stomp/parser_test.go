package stomp

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const testLimit = 200

type parsedFrame struct {
	Frame
	body  string
	ended bool
}

type parsed struct {
	frames []parsedFrame
	beats  int
	fault  *Fault
}

func parseInPieces(t *testing.T, parser *Parser, stream string, pieceSize int) (result parsed) {
	t.Helper()
	for input := range slices.Chunk([]byte(stream), pieceSize) {
		for len(input) > 0 {
			step, used, err := parser.Next(input)
			if err != nil {
				result.fault, _ = errors.AsType[*Fault](err)
				return result
			}
			if used == 0 || step.Kind == NeedMore && used != len(input) {
				t.Fatalf("a step of kind %d used %d of %d bytes", step.Kind, used, len(input))
			}
			result.add(step, used)
			input = input[used:]
		}
	}
	return result
}

func (p *parsed) add(step Step, used int) {
	switch step.Kind {
	case HeartBeats:
		p.beats += used
	case FrameHead:
		frame := *step.Frame
		frame.Headers = append(Headers(nil), frame.Headers...)
		p.frames = append(p.frames, parsedFrame{Frame: frame})
	case BodyPiece:
		p.frames[len(p.frames)-1].body += string(step.Body)
	case FrameEnd:
		p.frames[len(p.frames)-1].ended = true
	case NeedMore:
	}
}

// parse also checks that the result is the same however the stream is cut.
func parse(t *testing.T, version Version, stream string) parsed {
	t.Helper()
	inPieces := func(size int) parsed {
		parser := NewParser(testLimit)
		parser.Version = version
		return parseInPieces(t, parser, stream, size)
	}
	whole := inPieces(len(stream) + 1)
	for _, size := range []int{1, 2, 3, 7, len(stream)/2 + 1} {
		if cut := inPieces(size); !reflect.DeepEqual(cut, whole) {
			t.Errorf("%q in pieces of %d gives %+v, and whole %+v", stream, size, cut, whole)
		}
	}
	return whole
}

var headerCases = []struct {
	name    string
	version Version
	head    string
	want    Headers
}{
	{"none", V12, "DISCONNECT\n\n", nil},
	{"not trimmed", V12, "SEND\n a : b \nempty:\n\n", Headers{{" a ", " b "}, {"empty", ""}}},
	{"a colon in a value", V12, "SEND\na:t::g\n\n", Headers{{"a", "t::g"}}},
	{"repeated", V12, "SEND\na:1\nb:2\na:3\n\n", Headers{{"a", "1"}, {"b", "2"}}},
	{"repeated often", V12, "SEND\na:1\n" + strings.Repeat("a:2\n", 40) + "b:3\n\n", Headers{{"a", "1"}, {"b", "3"}}},
	{"escapes of 1.2", V12, "SEND\n" + `a\cb:\\n\n\r\cé` + "\n\n", Headers{{"a:b", "\\n\n\r:é"}}},
	{"escapes of 1.1", V11, "SEND\n" + `a:\\\n\c` + "\n\n", Headers{{"a", "\\\n:"}}},
	{"no escapes in 1.0", V10, "SEND\n" + `a:\n\t\` + "\n\n", Headers{{"a", `\n\t\`}}},
	{"no escapes in CONNECT", V12, "CONNECT\n" + `passcode:\c\t` + "\n\n", Headers{{"passcode", `\c\t`}}},
	{"STOMP with escapes or without", V10, "STOMP\n" + `login:a\cb` + "\n" + `passcode:\c\t` + "\n\n", Headers{{"login", "a:b"}, {"passcode", `\c\t`}}},
	{"mixed line ends in 1.2", V12, "SEND\na:1\r\nb:2\n\r\n", Headers{{"a", "1"}, {"b", "2"}}},
	{"mixed line ends in CONNECT", V10, "CONNECT\na:1\r\n\n", Headers{{"a", "1"}}},
	{"typed at a terminal", V10, "SEND\r\na:1\r\n\r\n", Headers{{"a", "1"}}},
	{"a carriage return in a value of 1.1", V11, "SEND\na:1\r\n\n", Headers{{"a", "1\r"}}},
}

func TestHeaders(t *testing.T) {
	for _, c := range headerCases {
		got := parse(t, c.version, c.head+"\x00")
		if got.fault != nil || len(got.frames) != 1 || !slices.Equal(got.frames[0].Headers, c.want) || !got.frames[0].ended {
			t.Errorf("%s: got %+v, %v", c.name, got.frames, got.fault)
		}
	}
}

func TestEachCommandOfAClient(t *testing.T) {
	for name := range strings.FieldsSeq("CONNECT STOMP SEND SUBSCRIBE UNSUBSCRIBE ACK NACK BEGIN COMMIT ABORT DISCONNECT") {
		if got := parse(t, V12, name+"\n\n\x00"); got.fault != nil || got.frames[0].Command.String() != name {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

const severalFrames = "\n\r\nSEND\n\n\ntext\n\x00\nSEND\ncontent-length:3\ncontent-length:x\n\n\x00a\x00\x00SEND\ncontent-length:0\n\n\x00SEND\n\ncut"

func TestBodiesAndHeartBeats(t *testing.T) {
	want := parsed{beats: 4, frames: []parsedFrame{
		{Frame{Send, nil, NoLength}, "\ntext\n", true},
		{Frame{Send, Headers{{"content-length", "3"}}, 3}, "\x00a\x00", true},
		{Frame{Send, Headers{{"content-length", "0"}}, 0}, "", true},
		{Frame{Send, nil, NoLength}, "cut", false},
	}}
	if got := parse(t, V12, severalFrames); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestBodyPointsIntoTheInput(t *testing.T) {
	parser, input := NewParser(testLimit), []byte("SEND\n\nbody\x00")
	_, used, _ := parser.Next(input)
	step, _, _ := parser.Next(input[used:])
	if &step.Body[0] != &input[used] || parser.Between() {
		t.Errorf("the body was copied, or the frame ended early")
	}
}

func TestVersionChangesBetweenFrames(t *testing.T) {
	const frame = "SEND\na:\\c\n\n\x00"
	parser := NewParser(testLimit)
	before := parseInPieces(t, parser, frame, len(frame))
	parser.Version = V11
	after := parseInPieces(t, parser, frame, len(frame))
	if before.frames[0].Headers.Get("a") != `\c` || after.frames[0].Headers.Get("a") != ":" || !parser.Between() {
		t.Errorf("got %+v, and then %+v", before, after)
	}
}

var faultCases = []struct {
	version       Version
	stream        string
	cause         error
	text, receipt string
}{
	{V12, "send\nreceipt:7\n\n", ErrCommand, `unknown command: "send"`, "7"},
	{V12, "MESSAGE\n\n", ErrCommand, "MESSAGE", ""},
	{V12, "SEND\nplain\nreceipt:a\\cb\n\n", ErrNoColon, `no colon: "plain"`, "a:b"},
	{V12, "SEND\nreceipt:7\n:v\n\n", ErrNoName, "no name", "7"},
	{V12, "SEND\na:\\t\nreceipt:7\n\n", ErrEscape, "undefined escape", "7"},
	{V12, "SEND\na\\:v\n\n", ErrEscape, "undefined escape", ""},
	{V11, "SEND\na:\\r\n\n", ErrEscape, "undefined escape", ""},
	{V10, "SEND\na:\xff\nreceipt:7\n\n", ErrText, `not UTF-8: "a:\xff"`, "7"},
	{V12, "SEND\ncontent-length:-1\nreceipt:7\n\n", ErrContentLength, `"-1"`, "7"},
	{V12, "SEND\ncontent-length:+1\n\n", ErrContentLength, `"+1"`, ""},
	{V12, "SEND\ncontent-length:\n\n", ErrContentLength, "content-length", ""},
	{V12, "SEND\ncontent-length:9223372036854775808\n\n", ErrContentLength, "content-length", ""},
	{V12, "SEND\ncontent-length:1\nreceipt:7\n\nab\x00", ErrNoTerminator, "the 1 bytes of its content-length", "7"},
	{V12, "SEND\nreceipt:7\n\x00", ErrHeadCut, "empty line", "7"},
	{V12, "SEND\nreceipt:7\n\n\x00\x00", ErrHeadCut, "zero byte", ""},
	{V12, "SEND\nreceipt:7\na:" + strings.Repeat("x", testLimit), ErrHeadSize, "the limit is 200 bytes", "7"},
	{V12, "SEND\nreceipt:" + strings.Repeat("x", testLimit) + "\n\n", ErrHeadSize, "too large", ""},
}

func TestFaultNamesItsCauseAndReceipt(t *testing.T) {
	for _, c := range faultCases {
		fault := parse(t, c.version, c.stream).fault
		if fault == nil || !errors.Is(fault, c.cause) || !strings.Contains(fault.Error(), c.text) || fault.Receipt != c.receipt {
			t.Errorf("%q: got %#v", c.stream, fault)
		}
	}
}

func TestFaultSticks(t *testing.T) {
	parser := NewParser(testLimit)
	_, _, first := parser.Next([]byte("HELLO\n\n"))
	if _, used, err := parser.Next([]byte("SEND\n\n\x00")); first == nil || !errors.Is(err, first) || used != 0 {
		t.Errorf("got %v, and then %v", first, err)
	}
}

func TestHeadMayFillItsLimit(t *testing.T) {
	frame := func(size int) string { return "SEND\na:" + strings.Repeat("x", size-len("SEND\na:\n\n")) + "\n\n\x00" }
	if got := parse(t, V12, strings.Repeat("\n", 2*testLimit)+frame(testLimit)+frame(testLimit)); got.fault != nil || len(got.frames) != 2 {
		t.Errorf("at the limit: %v", got.fault)
	}
	if got := parse(t, V12, frame(testLimit+1)); got.fault == nil || !errors.Is(got.fault, ErrHeadSize) {
		t.Errorf("past the limit: %v", got.fault)
	}
}

// A parser that took quadratic time over either of these heads would need hours.
func TestHugeHeadsTakeLinearTime(t *testing.T) {
	const limit = 4 << 20
	var many strings.Builder
	count := 0
	for ; many.Len() < limit-100; count++ {
		fmt.Fprintf(&many, "%x:\n", count)
	}
	parser := NewParser(limit)
	got := parseInPieces(t, parser, "SEND\n"+many.String()+"\n\x00SEND\n\n\x00", 1)
	if got.fault != nil || len(got.frames[0].Headers) != count {
		t.Fatalf("many headers: %v", got.fault)
	}
	parser.Trim()
	if cap(parser.head) > keptHeadSize || cap(parser.frame.Headers) > keptHeaders {
		t.Error("the parser holds on to the memory of a huge head")
	}
	if got := parseInPieces(t, parser, strings.Repeat("x", 2*limit), 1); got.fault == nil || len(parser.head) != limit {
		t.Errorf("one long line: %v after %d bytes", got.fault, len(parser.head))
	}
}

func TestFrameTakesOneAllocation(t *testing.T) {
	parser := NewParser(testLimit)
	parser.Version = V12
	frame := []byte("SEND\ndestination:/queue/orders\ncontent-type:text/plain\nreceipt:77\ncontent-length:5\n\nhello\x00\n")
	count := testing.AllocsPerRun(10, func() {
		for input := frame; len(input) > 0; {
			_, used, err := parser.Next(input)
			if err != nil {
				t.Fatal(err)
			}
			input = input[used:]
		}
	})
	if count > 1 {
		t.Errorf("%v allocations", count)
	}
}

// FuzzParser checks that the cuts change nothing, and that each head which parses survives the encoder.
func FuzzParser(f *testing.F) {
	f.Add(uint8(V12), uint8(5), severalFrames)
	for _, c := range headerCases {
		f.Add(uint8(c.version), uint8(4), c.head+"\x00")
	}
	for _, c := range faultCases {
		f.Add(uint8(c.version), uint8(9), c.stream)
	}
	f.Fuzz(func(t *testing.T, number, pieceSize uint8, stream string) {
		parser := NewParser(testLimit)
		parser.Version = Version(number % 3)
		whole := parse(t, parser.Version, stream)
		if cut := parseInPieces(t, parser, stream, int(pieceSize)+1); !reflect.DeepEqual(cut, whole) {
			t.Errorf("cut it gives %+v, and whole %+v", cut, whole)
		}
		for _, frame := range whole.frames {
			if got := reparse(t, V12, frame.Headers); !slices.Equal(got, frame.Headers) {
				t.Errorf("%q came back as %q", frame.Headers, got)
			}
		}
	})
}
