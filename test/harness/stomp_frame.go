package harness

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Frame is a STOMP frame. Its headers are unescaped, and in the order of the wire.
type Frame struct {
	Command string
	Headers [][2]string
	Body    []byte
}

// NewFrame returns a frame with headers that are given as NAME:VALUE.
func NewFrame(command string, headers ...string) Frame {
	frame := Frame{Command: command}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		frame = frame.With(name, value)
	}
	return frame
}

// With returns the frame with one more header.
func (f Frame) With(name, value string) Frame {
	f.Headers = append(slices.Clip(f.Headers), [2]string{name, value})
	return f
}

// WithText returns the frame with a body, and no content-length.
func (f Frame) WithText(body string) Frame {
	f.Body = []byte(body)
	return f
}

// WithBytes returns the frame with a body and its content-length.
func (f Frame) WithBytes(body []byte) Frame {
	f.Body = body
	return f.With("content-length", strconv.Itoa(len(body)))
}

// Lookup returns the first header of that name.
func (f Frame) Lookup(name string) (value string, found bool) {
	for _, header := range f.Headers {
		if header[0] == name {
			return header[1], true
		}
	}
	return "", false
}

// Header is Lookup, with "" for an absent header.
func (f Frame) Header(name string) string {
	value, _ := f.Lookup(name)
	return value
}

// Has reports whether the frame has a header.
func (f Frame) Has(name string) bool {
	_, found := f.Lookup(name)
	return found
}

func (f Frame) String() string { return fmt.Sprintf("%s %.200q %.200q", f.Command, f.Headers, f.Body) }

// escapes has each version's pairs of a character and its escape.
var escapes = map[string][][2]string{
	"1.1": {{`\`, `\\`}, {"\n", `\n`}, {":", `\c`}},
	"1.2": {{`\`, `\\`}, {"\n", `\n`}, {":", `\c`}, {"\r", `\r`}},
}

func escapesOf(command, version string) [][2]string {
	if command == "CONNECT" || command == "STOMP" || command == "CONNECTED" {
		return nil
	}
	return escapes[version]
}

// Encode returns the frame as a version has it on the wire.
func (f Frame) Encode(version string) []byte {
	escape := func(text string) string {
		for _, pair := range escapesOf(f.Command, version) {
			text = strings.ReplaceAll(text, pair[0], pair[1])
		}
		return text
	}
	head := f.Command + "\n"
	for _, header := range f.Headers {
		head += escape(header[0]) + ":" + escape(header[1]) + "\n"
	}
	return slices.Concat([]byte(head+"\n"), f.Body, []byte{0})
}

// ReadFrame reads a frame, or a heart-beat as a frame with no command. It is strict, since it judges the broker:
// it refuses a character that the version must escape, and an escape that the version lacks.
func ReadFrame(input *bufio.Reader, version string) (frame Frame, err error) {
	frame.Command, err = readUntil(input, '\n')
	if err != nil || frame.Command == "" {
		return frame, err
	}
	frame.Headers, err = readHeaders(input, escapesOf(frame.Command, version))
	if err == nil {
		frame.Body, err = readBody(input, frame)
	}
	if err != nil {
		return frame, fmt.Errorf("inside the frame %v: %w", frame, unexpected(err))
	}
	return frame, nil
}

// unexpected keeps the end of the input inside a frame from passing for an orderly one.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func readUntil(input *bufio.Reader, end byte) (string, error) {
	text, err := input.ReadString(end)
	if err != nil && text != "" {
		err = unexpected(err)
	}
	return strings.TrimSuffix(text, string(end)), err
}

func readHeaders(input *bufio.Reader, pairs [][2]string) (headers [][2]string, err error) {
	for {
		line, err := readUntil(input, '\n')
		if err != nil || line == "" {
			return headers, err
		}
		name, value, hasColon := strings.Cut(line, ":")
		name, validName := unescape(name, pairs)
		value, validValue := unescape(value, pairs)
		if !hasColon || !validName || !validValue || strings.Contains(line, "\x00") {
			return headers, fmt.Errorf("malformed header %.200q", line)
		}
		headers = append(headers, [2]string{name, value})
	}
}

func unescape(text string, pairs [][2]string) (plain string, valid bool) {
	var result bytes.Buffer
	for text != "" {
		escaped := slices.IndexFunc(pairs, func(pair [2]string) bool { return strings.HasPrefix(text, pair[1]) })
		switch {
		case escaped >= 0:
			result.WriteString(pairs[escaped][0])
			text = text[2:]
		case slices.ContainsFunc(pairs, func(pair [2]string) bool { return text[:1] == pair[0] }):
			return "", false
		default:
			result.WriteByte(text[0])
			text = text[1:]
		}
	}
	return result.String(), true
}

func readBody(input *bufio.Reader, head Frame) ([]byte, error) {
	if !head.Has("content-length") {
		text, err := readUntil(input, 0)
		return []byte(text), err
	}
	length, err := strconv.ParseUint(head.Header("content-length"), 10, 31)
	if err != nil {
		return nil, err
	}
	body := make([]byte, length+1)
	if _, err := io.ReadFull(input, body); err != nil {
		return nil, err
	}
	if body[length] != 0 {
		return nil, errors.New("the body is longer than its content-length")
	}
	return body[:length], nil
}
