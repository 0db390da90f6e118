package message

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/amqp"
)

// testBlob gives out readers of a body's bytes, and counts what they do.
type testBlob struct {
	source     func() io.Reader
	open, read int
}

func (b *testBlob) ofSize(size int) Blob {
	return Blob{Size: int64(size), Open: func() (BlobReader, error) {
		b.open++
		return &testBlobReader{b, b.source()}, nil
	}}
}

type testBlobReader struct {
	blob   *testBlob
	source io.Reader
}

func (r *testBlobReader) Read(target []byte) (int, error) {
	count, err := r.source.Read(target)
	r.blob.read += count
	return count, err
}

func (r *testBlobReader) Skip(count int64) error {
	_, err := io.CopyN(io.Discard, r.source, count)
	return err
}

func (r *testBlobReader) Close() error {
	r.blob.open--
	return nil
}

type readBody struct {
	kind      BodyKind
	content   string
	malformed bool
}

// readStored reads a body whose bytes from inMemory on are in a blob. It checks the size, and that the blob is closed.
func readStored(t *testing.T, class Class, sections []byte, inMemory int, wrap func(io.Reader) io.Reader) readBody {
	t.Helper()
	view := viewOf(t, encodeHead(t, Head{Class: class}))
	view.wire = append(view.wire, sections[:inMemory]...)
	blob := testBlob{source: func() io.Reader { return wrap(bytes.NewReader(sections[inMemory:])) }}
	defer func() {
		if blob.open != 0 {
			t.Errorf("%d readers are still open", blob.open)
		}
	}()
	body, err := OpenBody(view, blob.ofSize(len(sections)-inMemory))
	var content []byte
	if err == nil {
		defer body.Close()
		content, err = io.ReadAll(wrap(body))
	}
	if errors.Is(err, ErrMalformed) {
		return readBody{malformed: true}
	} else if err != nil {
		t.Fatalf("a fault in the bytes was reported as %v", err)
	}
	size, err := body.Size()
	if err != nil || body.Kind == JSONBody && size != -1 || body.Kind != JSONBody && size != int64(len(content)) {
		t.Errorf("%d bytes of content have the size %d, %v", len(content), size, err)
	}
	return readBody{kind: body.Kind, content: string(content)}
}

// readEveryWay checks that a body reads the same from memory, from a blob and from both.
func readEveryWay(t *testing.T, class Class, sections []byte) readBody {
	t.Helper()
	plain := func(reader io.Reader) io.Reader { return reader }
	want := readStored(t, class, sections, len(sections), plain)
	for _, got := range []readBody{
		readStored(t, class, sections, 0, plain),
		readStored(t, class, sections, 0, iotest.OneByteReader),
		readStored(t, class, sections, len(sections)/2, iotest.DataErrReader),
	} {
		if got != want {
			t.Errorf("from a blob %.200v, and from memory %.200v", got, want)
		}
	}
	return want
}

func sectionOf(tb testing.TB, which section, value any) []byte {
	tb.Helper()
	wire, err := amqp.AppendValue(amqp.AppendDescriptor(nil, which.descriptor()), value)
	if err != nil {
		tb.Fatal(err)
	}
	return wire
}

type bodyCase struct {
	class    Class
	sections []byte
	kind     BodyKind
	content  string
}

func bodyCases(tb testing.TB) map[string]bodyCase {
	data := func(text string) []byte { return sectionOf(tb, dataSection, []byte(text)) }
	value := func(value any) []byte { return sectionOf(tb, valueSection, value) }
	sequence := func(values ...any) []byte { return sectionOf(tb, sequenceSection, values) }
	footer := sectionOf(tb, footerSection, amqp.Map{{Key: amqp.Symbol("x-sum"), Value: "none"}})
	symbolic := append(amqp.AppendSymbol([]byte{0}, "amqp:data:binary"), 0xa0, 1, 'a')
	return map[string]bodyCase{
		"no section":           {NoClass, nil, NoBody, ""},
		"null":                 {TextMessage, value(nil), NoBody, ""},
		"a footer alone":       {NoClass, footer, NoBody, ""},
		"text":                 {NoClass, slices.Concat(value("é\x00"), footer), TextBody, "é\x00"},
		"empty text":           {NoClass, value(""), TextBody, ""},
		"text in data":         {TextMessage, slices.Concat(data("\xc3"), data("\xa9")), TextBody, "é"},
		"data":                 {NoClass, data("a"), BytesBody, "a"},
		"empty data":           {BytesMessage, data(""), BytesBody, ""},
		"several sections":     {NoClass, slices.Concat(footer, data(""), data("a"), sectionOf(tb, dataSection, nil), data("bc"), footer), BytesBody, "abc"},
		"mixed sections":       {NoClass, slices.Concat(data("a"), value(1), data("b")), BytesBody, "ab"},
		"symbolic descriptor":  {NoClass, symbolic, BytesBody, "a"},
		"binary value":         {NoClass, value([]byte{0, 1}), BytesBody, "\x00\x01"},
		"Java object":          {ObjectMessage, data("\xac\xed\x00\x05"), BytesBody, "\xac\xed\x00\x05"},
		"number":               {NoClass, slices.Concat(value(int32(-7)), footer), JSONBody, "-7"},
		"symbol":               {NoClass, value(amqp.Symbol("a")), JSONBody, `"a"`},
		"empty map":            {MapMessage, value(amqp.Map{}), JSONBody, "{}"},
		"empty sequence":       {StreamMessage, sequence(), JSONBody, "[]"},
		"sequences":            {NoClass, slices.Concat(sequence(), sequence(1, "a"), sequence(), sequence([]any{true}), footer), JSONBody, `[1,"a",[true]]`},
		"map":                  {NoClass, value(map[string]any{"a": []any{nil, 1.5, ""}, "b": amqp.Map{}}), JSONBody, `{"a":[null,1.5,""],"b":{}}`},
		"escapes":              {NoClass, value([]any{"<\"\\\n\x00é", amqp.Char('"')}), JSONBody, `["<\"\\\n\u0000é","\""]`},
		"text that is not":     {NoClass, fromHex(tb, "005376 c0 05 01 a1 02 61 c3"), JSONBody, `["a\ufffd"]`},
		"arrays":               {NoClass, value([]any{[]string{"a", "b"}, amqp.Array{Kind: amqp.KindNull, Items: []any{nil, nil}}}), JSONBody, `[["a","b"],[null,null]]`},
		"array without a type": {NoClass, fromHex(tb, "005377 e0 01 00"), JSONBody, "[]"},
		"described": {
			NoClass, value(amqp.Described{Descriptor: amqp.Symbol("x"), Value: amqp.Array{Descriptors: []any{uint64(9)}, Kind: amqp.KindList, Items: []any{[]any{1}}}}),
			JSONBody, "[[1]]",
		},
		"other keys": {
			NoClass, value(amqp.Map{{Key: 1, Value: 2}, {Key: nil, Value: 3}, {Key: []byte{1}, Value: 4}, {Key: []any{1}, Value: 5}}),
			JSONBody, `{"1":2,"null":3,"AQ==":4,"(list)":5}`,
		},
		"types that JSON lacks": {
			NoClass, sequence([]byte{0xff}, amqp.Timestamp(1500), amqp.UUID{0xab}, math.NaN(), math.Inf(-1), amqp.Decimal32{0x31, 0x80, 0, 125}),
			JSONBody, `["/w==","1970-01-01T00:00:01.5Z","ab000000-0000-0000-0000-000000000000","NaN","-Inf",125e-2]`,
		},
	}
}

func TestBodyKindsAndContents(t *testing.T) {
	for name, c := range bodyCases(t) {
		if got := readEveryWay(t, c.class, c.sections); got != (readBody{kind: c.kind, content: c.content}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestLongStringsInJSONSurviveTheirPieces(t *testing.T) {
	for shift := range 4 {
		text := strings.Repeat("a", shift) + strings.Repeat("😀\"", 3*maxPeek)
		var got []string
		content := readEveryWay(t, NoClass, sectionOf(t, sequenceSection, []any{text, []byte(text)})).content
		err := json.Unmarshal([]byte(content), &got)
		if err != nil || !slices.Equal(got, []string{text, base64.StdEncoding.EncodeToString([]byte(text))}) {
			t.Errorf("shifted by %d, the strings differ: %v", shift, err)
		}
	}
}

func TestJSONIsCutAtItsDepthLimit(t *testing.T) {
	nested := []byte{0x45}
	for range 1000 {
		wire, start := amqp.BeginList(nil)
		nested = amqp.EndList(append(wire, nested...), start, 1)
	}
	got := readEveryWay(t, NoClass, sectionOf(t, valueSection, []any{amqp.Encoded(nested), "after"})).content
	want := strings.Repeat("[", amqp.MaxDepth) + `"(nested too deeply)"` + strings.Repeat("]", amqp.MaxDepth-1) + `,"after"]`
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestMalformedBodyIsAnError(t *testing.T) {
	for name, sections := range map[string]string{
		"no descriptor":          "40",
		"a descriptor alone":     "005375",
		"a header":               "005375 a0 00  005370 45",
		"text in data":           "005375 a1 00",
		"a size that lies":       "005375 b0 ffffffff 00",
		"a later size that lies": "005375 a0 01 00  005375 a0 02 00",
		"an unknown type":        "005377 c0 02 01 ff",
		"too few elements":       "005377 c0 02 02 41  005378 40",
		"too many elements":      "005377 c0 03 01 41 41",
		"half a pair":            "005377 c1 02 01 41",
		"no count":               "005376 c0 00  005376 45",
		"billions of nulls":      "005377 f0 00000005 ffffffff 40",
	} {
		if got := readEveryWay(t, NoClass, fromHex(t, sections)); !got.malformed {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestBlobsFaultIsNeverTheEndOfTheBody(t *testing.T) {
	damage := errors.New("a piece fails its checksum")
	long := strings.Repeat("x", 3*maxPeek)
	for _, sections := range [][]byte{sectionOf(t, valueSection, long), sectionOf(t, valueSection, []any{long})} {
		for fault, want := range map[error]error{damage: damage, io.EOF: io.ErrUnexpectedEOF} {
			blob := testBlob{source: func() io.Reader {
				return io.MultiReader(bytes.NewReader(sections[:2*maxPeek]), iotest.ErrReader(fault))
			}}
			body, err := OpenBody(new(View), blob.ofSize(len(sections)))
			if err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadAll(body); !errors.Is(err, want) || errors.Is(err, ErrMalformed) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	_, err := OpenBody(new(View), Blob{Size: 1, Open: func() (BlobReader, error) { return nil, damage }})
	if !errors.Is(err, damage) {
		t.Errorf("a blob that cannot be opened gives %v", err)
	}
}

func TestSizeSkipsTheContent(t *testing.T) {
	const count, size = 8, 1 << 20
	sections := bytes.Repeat(AppendContent(nil, BytesBody, make([]byte, size)), count)
	blob := testBlob{source: func() io.Reader { return bytes.NewReader(sections) }}
	body, err := OpenBody(new(View), blob.ofSize(len(sections)))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := body.Size(); got != count*size || err != nil || blob.read > (count+1)*maxPeek {
		t.Errorf("got %d, %v, by reading %d bytes", got, err, blob.read)
	}
}

func TestLargeBodyIsReadInBoundedMemory(t *testing.T) {
	long := strings.Repeat("x", 8<<20)
	for _, value := range []any{long, amqp.Map{{Key: long, Value: []byte(long)}}, slices.Repeat([]any{1}, 1<<20)} {
		sections := sectionOf(t, valueSection, value)
		blob := testBlob{source: func() io.Reader { return bytes.NewReader(sections) }}
		before := liveHeap()
		body, err := OpenBody(new(View), blob.ofSize(len(sections)))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.CopyN(io.Discard, body, 1<<20); err != nil {
			t.Fatal(err)
		}
		if held := liveHeap() - before; held > 256<<10 || blob.read > 2<<20 {
			t.Errorf("%T: after 1 MiB, %d bytes are read and %d held", value, blob.read, held)
		}
		_ = body.Close()
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// FuzzBody checks that any bytes read the same wherever they are stored, and give well-formed JSON if any.
func FuzzBody(f *testing.F) {
	for _, c := range bodyCases(f) {
		f.Add(uint8(c.class), c.sections)
	}
	f.Fuzz(func(t *testing.T, class uint8, sections []byte) {
		got := readEveryWay(t, Class(class), sections)
		if got.kind == JSONBody && (!json.Valid([]byte(got.content)) || !utf8.ValidString(got.content)) {
			t.Errorf("this is not JSON: %q", got.content)
		}
		cursor := amqp.NewCursor(sections)
		if cursor.Descriptor() != amqp.DescriptorValue {
			return
		}
		if _, rest, err := amqp.Decode(cursor.Rest()); err == nil && len(rest) == 0 && got.malformed && cursor.Offset() <= maxDescriptorSize {
			t.Error("a value that the codec decodes is called malformed")
		}
	})
}
