package config

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
)

// This file is the syntax of java.util.Properties.load. Go's usual library for it departs from Java without
// an error: it ends a value at a continued CRLF line, keeps a line break in a continued key, and drops
// surrogate pairs. It also gives no line numbers.

// javaSpace is all that the syntax counts as white space within a line.
const javaSpace = " \t\f"

// property is one entry of a properties file, with the line on which it starts.
type property struct {
	line       int
	key, value string
	// endsInEscapedSpace is true of a line that only looks continued.
	endsInEscapedSpace bool
}

// readProperties returns every entry in order, those with a repeated key too. Bytes that are not UTF-8 pass
// through, so that they matter only in a value that is used.
func readProperties(text string) ([]property, error) {
	var entries []property
	lines := propertyLines{rest: text}
	for lines.rest != "" {
		start, joined := lines.nextEntry()
		if strings.Contains(joined, "\x00") {
			return nil, errorAt(start, notText)
		}
		if joined == "" {
			continue
		}
		escapedKey, escapedValue := splitProperty(joined)
		key, keyErr := unescapeProperty(escapedKey)
		value, valueErr := unescapeProperty(escapedValue)
		if keyErr != nil || valueErr != nil {
			return nil, errorAt(start, "not a valid properties file: %v", errUnicodeEscape)
		}
		endsInEscapedSpace := endsInEscape(strings.TrimRight(joined, javaSpace))
		entries = append(entries, property{line: start, key: key, value: value, endsInEscapedSpace: endsInEscapedSpace})
	}
	return entries, nil
}

// propertyLines reads lines that end in \n, \r or \r\n.
type propertyLines struct {
	rest   string
	number int // of the last line read
}

func (l *propertyLines) next() string {
	l.number++
	end := strings.IndexAny(l.rest, "\r\n")
	if end < 0 {
		end = len(l.rest)
	}
	line := l.rest[:end]
	l.rest = strings.TrimPrefix(strings.TrimPrefix(l.rest[end:], "\r"), "\n")
	return line
}

// nextEntry joins a line with those that continue it. It returns "" for a blank line or a comment.
func (l *propertyLines) nextEntry() (start int, entry string) {
	start = l.number + 1
	var joined strings.Builder
	for {
		line := strings.TrimLeft(l.next(), javaSpace)
		if joined.Len() == 0 && strings.IndexAny(line, "#!") == 0 {
			return start, ""
		}
		if !endsInEscape(line) {
			return start, joined.String() + line
		}
		joined.WriteString(line[:len(line)-1])
	}
}

func endsInEscape(line string) bool {
	backslashes := len(line) - len(strings.TrimRight(line, `\`))
	return backslashes%2 == 1
}

// splitProperty cuts at the first =, : or white space that is not escaped.
func splitProperty(entry string) (key, value string) {
	end := 0
	for end < len(entry) && strings.IndexByte("=:"+javaSpace, entry[end]) < 0 {
		if entry[end] == '\\' {
			end++
		}
		end++
	}
	value = strings.TrimLeft(entry[end:], javaSpace)
	if strings.IndexAny(value, "=:") == 0 {
		value = strings.TrimLeft(value[1:], javaSpace)
	}
	return entry[:end], value
}

var errUnicodeEscape = errors.New(`\u needs four hexadecimal digits; write \\ for a backslash`)

// unescapeProperty takes a key or a value, in which a character follows every escaping backslash.
func unescapeProperty(escaped string) (string, error) {
	var plain strings.Builder
	for escaped != "" {
		switch {
		case escaped[0] != '\\':
			plain.WriteByte(escaped[0])
			escaped = escaped[1:]
		case escaped[1] == 'u':
			units, rest, err := cutUnicodeEscapes(escaped)
			if err != nil {
				return "", err
			}
			plain.WriteString(string(utf16.Decode(units)))
			escaped = rest
		default:
			character := escaped[1]
			if index := strings.IndexByte("tnrf", character); index >= 0 {
				character = "\t\n\r\f"[index]
			}
			plain.WriteByte(character)
			escaped = escaped[2:]
		}
	}
	return plain.String(), nil
}

// cutUnicodeEscapes takes a whole run of \uXXXX, since two of them can be one character.
func cutUnicodeEscapes(escaped string) (units []uint16, rest string, err error) {
	const length = len(`\uXXXX`)
	for strings.HasPrefix(escaped, `\u`) {
		if len(escaped) < length {
			return nil, "", errUnicodeEscape
		}
		unit, err := strconv.ParseUint(escaped[2:length], 16, 16)
		if err != nil {
			return nil, "", errUnicodeEscape
		}
		units = append(units, uint16(unit))
		escaped = escaped[length:]
	}
	return units, escaped, nil
}
