package config

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's content as UTF-8, without its byte order mark. Content that has no mark is taken
// for UTF-8, and is not validated.
func Decode(content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return text, err
}

// notText is said of a line with invalid UTF-8 or a zero byte, which is how UTF-16 without a mark reads.
const notText = "this line is not UTF-8 text; save the file as UTF-8, or as UTF-16 with a byte order mark"

// plainText decodes a file, ends each of its lines with \n, and refuses what is not text.
func plainText(content []byte) ([]byte, error) {
	text, err := Decode(content)
	if err != nil {
		return nil, errorAt(1, "%v", err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, errorAt(number, notText)
		}
	}
	return text, nil
}
