package stomp

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// parse replaces the frame by the one in lines, each of which ends with a line feed. It returns the first
// fault, but reads the other headers all the same, so that the receipt is known.
func (f *Frame) parse(lines string, version Version) (first *Fault) {
	commandLine, lines, _ := strings.Cut(lines, "\n")
	name, commandHasCR := strings.CutSuffix(commandLine, "\r")
	clear(f.Headers)
	*f = Frame{Command: clientCommand(strings.Trim(name, " ")), Headers: f.Headers[:0], ContentLength: NoLength}
	if f.Command == 0 {
		first = faultIn(name, ErrCommand)
	}
	// Before 1.2 a value may end with a carriage return. A client that ends its command with one means it
	// as part of the line end, and one that is still connecting may be speaking 1.2.
	trimsCR := version == V12 || commandHasCR || f.Command == Connect || f.Command == Stomp
	for line := range strings.Lines(lines) {
		line = strings.TrimSuffix(line, "\n")
		if trimsCR {
			line = strings.TrimSuffix(line, "\r")
		}
		header, cause := parseHeader(line, f.Command, version)
		if cause == nil {
			f.Headers = append(f.Headers, header)
		} else if first == nil {
			first = faultIn(line, cause)
		}
	}
	f.Headers = dropRepeats(f.Headers)
	return cmp.Or(first, f.parseContentLength())
}

// clientCommand returns zero for a name that is not one of a client's commands.
func clientCommand(name string) Command {
	for command := Connect; command < Connected; command++ {
		if name == command.String() {
			return command
		}
	}
	return 0
}

func parseHeader(line string, command Command, version Version) (Header, error) {
	name, value, found := strings.Cut(line, ":")
	switch {
	case !found:
		return Header{}, ErrNoColon
	case name == "":
		return Header{}, ErrNoName
	case !utf8.ValidString(line):
		return Header{}, ErrText
	case command == Stomp:
		// Clients differ on whether this frame has escapes. A value that cannot be unescaped had none.
		if unescaped, ok := unescape(value, V12); ok {
			value = unescaped
		}
		return Header{name, value}, nil
	case command == Connect || version == V10:
		return Header{name, value}, nil
	}
	name, nameOK := unescape(name, version)
	value, valueOK := unescape(value, version)
	if !nameOK || !valueOK {
		return Header{}, ErrEscape
	}
	return Header{name, value}, nil
}

// unescape allocates only for a text with a backslash.
func unescape(text string, version Version) (unescaped string, ok bool) {
	if !strings.Contains(text, `\`) {
		return text, true
	}
	var result strings.Builder
	result.Grow(len(text))
	for {
		plain, rest, found := strings.Cut(text, `\`)
		result.WriteString(plain)
		switch {
		case !found:
			return result.String(), true
		case rest == "":
			return "", false
		case rest[0] == '\\':
			result.WriteByte('\\')
		case rest[0] == 'c':
			result.WriteByte(':')
		case rest[0] == 'n':
			result.WriteByte('\n')
		case rest[0] == 'r' && version == V12:
			result.WriteByte('\r')
		default:
			return "", false
		}
		text = rest[1:]
	}
}

// dropRepeats keeps the first header of each name. A set, which allocates, is used only where
// searching would take quadratic time.
func dropRepeats(headers Headers) Headers {
	const fewHeaders = 32
	var seen map[string]bool
	if len(headers) > fewHeaders {
		seen = map[string]bool{}
	}
	kept := headers[:0]
	for _, header := range headers {
		repeated := seen[header.Name]
		if seen == nil {
			_, repeated = kept.Lookup(header.Name)
		} else {
			seen[header.Name] = true
		}
		if !repeated {
			kept = append(kept, header)
		}
	}
	clear(headers[len(kept):])
	return kept
}

func (f *Frame) parseContentLength() *Fault {
	text, found := f.Headers.Lookup(contentLengthHeader)
	if !found {
		return nil
	}
	length, ok := parseLength(strings.Trim(text, " "))
	if !ok {
		return faultIn(text, ErrContentLength)
	}
	f.ContentLength = length
	return nil
}

// parseLength takes only digits, with no sign or space.
func parseLength(text string) (length int64, ok bool) {
	number, err := strconv.ParseUint(text, 10, 63)
	return int64(number), err == nil
}
