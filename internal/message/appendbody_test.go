package message

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAppendBodyUsesTheSectionThatJMSExpects(t *testing.T) {
	for want, body := range map[string]any{
		"005377 40": nil, "005377 a1 01 61": "a", "005375 a0 01 61": []byte("a"), "005376 c0 02 01 41": []any{true},
		"005377 c1 05 02 a1 01 61 41": map[string]any{"a": true},
	} {
		if got, err := AppendBody(nil, body); err != nil || !bytes.Equal(got, fromHex(t, want)) {
			t.Errorf("%#v: got %x, %v", body, got, err)
		}
	}
	if _, err := AppendBody(nil, "\xff"); err == nil {
		t.Error("text that is not UTF-8 was encoded")
	}
}

func split(splitter Splitter, content []byte, pieceSize int) (wire []byte) {
	for {
		var count int
		wire, count = splitter.Next(wire, min(len(content), pieceSize))
		wire, content = append(wire, content[:count]...), content[count:]
		if splitter.Left() == 0 {
			return wire
		}
	}
}

func TestSplitterMakesAsFewSectionsAsItCan(t *testing.T) {
	const limit = 300
	for _, size := range []int{0, 1, 255, 256, limit, limit + 1, 2 * limit, 2*limit + 7} {
		content := bytes.Repeat([]byte("x"), size)
		want := slices.Collect(slices.Chunk(content, limit))
		if size == 0 {
			want = [][]byte{{}}
		}
		for _, pieceSize := range []int{1, 7, 1000} {
			data := decode(t, split(NewSplitter(BytesBody, int64(size), limit), content, pieceSize)).Data
			if !slices.EqualFunc(data, want, bytes.Equal) {
				t.Errorf("%d bytes in pieces of %d: %d sections", size, pieceSize, len(data))
			}
			text := decode(t, split(NewSplitter(TextBody, int64(size), limit), content, pieceSize))
			if size <= limit && text.Value != string(content) || size > limit && !reflect.DeepEqual(text.Data, want) {
				t.Errorf("a text of %d bytes in pieces of %d: %+v", size, pieceSize, text)
			}
		}
	}
}

func TestSplitterStartsASecondSectionBeyond4GiB(t *testing.T) {
	splitter := NewSplitter(BytesBody, MaxSectionSize+2, MaxSectionSize)
	var starts []byte
	for splitter.Left() > 0 {
		starts, _ = splitter.Next(starts, 1<<30)
	}
	if !bytes.Equal(starts, fromHex(t, "005375 b0 ffffffff  005375 a0 02")) {
		t.Errorf("got %x", starts)
	}
}

func TestTextCheckerAgreesWithTheWholeText(t *testing.T) {
	for _, text := range []string{"", "a😀é€", strings.Repeat("😀", 3), "\xf0\x9f\x98", "\xf0\x9fab", "é\x80", "a\xffb", "\xed\xa0\x80"} {
		for pieceSize := 1; pieceSize <= 5; pieceSize++ {
			var checker TextChecker
			valid := true
			for piece := range slices.Chunk([]byte(text), pieceSize) {
				valid = valid && checker.Continues(piece)
			}
			if got := valid && checker.Complete(); got != utf8.ValidString(text) {
				t.Errorf("%q in pieces of %d: got %v", text, pieceSize, got)
			}
		}
	}
}
