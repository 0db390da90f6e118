package stomp

import (
	"strconv"
	"unicode/utf8"
)

// AppendHead appends a frame's command, its headers and the empty line. The caller adds the body and
// the Terminator, and must give content-length if the body has a zero byte.
//
// No name or value can add a header or end the frame. Where the version has no escape for it, a line end
// becomes a space, and a colon in a name an underscore. A zero byte, and any byte that is not UTF-8,
// becomes U+FFFD. A header with no name is left out.
func AppendHead(wire []byte, version Version, command Command, headers Headers) []byte {
	wire = appendCommand(wire, command)
	wire = appendHeaders(wire, version, command, headers)
	return append(wire, '\n')
}

// AppendFrame appends a whole frame. It gives a body that is not empty its content-length.
func AppendFrame(wire []byte, version Version, command Command, headers Headers, body string) []byte {
	wire = appendCommand(wire, command)
	if body != "" {
		wire = append(wire, contentLengthHeader+":"...)
		wire = strconv.AppendInt(wire, int64(len(body)), 10)
		wire = append(wire, '\n')
	}
	wire = appendHeaders(wire, version, command, headers)
	wire = append(wire, '\n')
	wire = append(wire, body...)
	return append(wire, Terminator)
}

func appendCommand(wire []byte, command Command) []byte {
	return append(append(wire, command.String()...), '\n')
}

func appendHeaders(wire []byte, version Version, command Command, headers Headers) []byte {
	if command == Connect || command == Connected {
		version = V10 // these have no escapes in any version
	}
	for _, header := range headers {
		if header.Name != "" {
			wire = append(appendEscaped(wire, header.Name, version, true), ':')
			wire = append(appendEscaped(wire, header.Value, version, false), '\n')
		}
	}
	return wire
}

func appendEscaped(wire []byte, text string, version Version, isName bool) []byte {
	for _, character := range text {
		switch {
		case character == '\\' && version >= V11:
			wire = append(wire, `\\`...)
		case character == ':' && version >= V11:
			wire = append(wire, `\c`...)
		case character == '\n' && version >= V11:
			wire = append(wire, `\n`...)
		case character == '\r' && version >= V12:
			wire = append(wire, `\r`...)
		case character == '\n', character == '\r':
			wire = append(wire, ' ')
		case character == ':' && isName:
			wire = append(wire, '_')
		case character == 0:
			wire = utf8.AppendRune(wire, utf8.RuneError)
		default:
			wire = utf8.AppendRune(wire, character)
		}
	}
	return wire
}
