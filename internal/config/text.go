package config

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// plainText undoes what editors and Windows tools do to a file: UTF-16, a byte
// order mark, other line endings and a final end-of-file character.
func plainText(text []byte) ([]byte, error) {
	if order := utf16Order(text); order != nil {
		if len(text)%2 != 0 {
			return nil, errorAt(1, "the file looks like UTF-16 but ends in the middle of a character; save it as UTF-8")
		}
		units := make([]uint16, len(text)/2)
		for index := range units {
			units[index] = order.Uint16(text[2*index:])
		}
		text = []byte(string(utf16.Decode(units)))
	}
	text = bytes.TrimLeft(text, "\ufeff")
	text = bytes.TrimSuffix(text, []byte("\x1a"))
	text = bytes.ReplaceAll(text, []byte("\r\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, errorAt(number, "this line is not UTF-8 text; save the file as UTF-8")
		}
	}
	return text, nil
}

// utf16Order returns the byte order of UTF-16 text, or nil for anything else.
// Without a mark, the zero half of the first (ASCII) character gives it away.
func utf16Order(text []byte) binary.ByteOrder {
	switch {
	case len(text) < 2:
		return nil
	case text[0] == 0xff && text[1] == 0xfe, text[0] != 0 && text[1] == 0:
		return binary.LittleEndian
	case text[0] == 0xfe && text[1] == 0xff, text[0] == 0 && text[1] != 0:
		return binary.BigEndian
	}
	return nil
}
