package openwire

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestBothFormsAreRead(t *testing.T) {
	for text, want := range map[string]string{
		"plain and long enough":     "plain and long enough",
		"\xC0\x80 \x00":             "\x00 \x00",
		"\xED\xA0\xBD\xED\xB8\x80😀": "😀😀",
		"\xED\xA0\xBD half":         "\uFFFD half",
		"\xED\xB8\x80\xED\xA0\xBD":  "\uFFFD\uFFFD",
	} {
		if got, err := AppendUTF8(nil, []byte(text)); string(got) != want || err != nil {
			t.Errorf("%q reads as %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"\xFF", "\xC0\x81", "\xC3", "\xED\xA0", "\x80"} {
		if _, err := AppendUTF8(nil, []byte(text)); !errors.Is(err, ErrText) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestALongStringIsCutBetweenCharacters(t *testing.T) {
	command, err := Decode(Append(nil, &ExceptionResponse{Exception: Exception{Text: strings.Repeat("é", MaxString)}}))
	response, ok := command.(*ExceptionResponse)
	if !ok || response.Exception.Text != strings.Repeat("é", MaxString/2) {
		t.Errorf("it is not cut whole: %v", err)
	}
}

func FuzzText(f *testing.F) {
	f.Add([]byte("a long plain start, é\x00😀 \xC0\x80\xED\xA0\xBD\xED\xB8\x80"), uint8(35))
	f.Fuzz(func(t *testing.T, text []byte, cut uint8) {
		whole, err := AppendUTF8(nil, text)
		pieces, used, pieceError := AppendUTF8Piece(nil, text[:min(int(cut), len(text))], false)
		if pieceError == nil {
			pieces, pieceError = AppendUTF8(pieces, text[used:])
		}
		if err != nil && pieceError != nil {
			return
		}
		if err != nil || pieceError != nil || !bytes.Equal(pieces, whole) || !utf8.Valid(whole) || len(whole) > len(text) {
			t.Fatalf("it reads as %q, %v, and in pieces as %q, %v", whole, err, pieces, pieceError)
		}
		modified := AppendModified(nil, whole)
		back, _ := AppendUTF8(nil, modified)
		if !bytes.Equal(back, whole) || len(modified) != ModifiedSize(whole) || bytes.IndexByte(modified, 0) >= 0 {
			t.Fatalf("%q is written as %q", whole, modified)
		}
	})
}
