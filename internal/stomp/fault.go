package stomp

import (
	"errors"
	"fmt"
)

// The causes for which a Parser refuses its input.
var (
	ErrCommand       = errors.New("unknown command")
	ErrNoColon       = errors.New("a header has no colon")
	ErrNoName        = errors.New("a header has no name")
	ErrEscape        = errors.New(`a header has an undefined escape (a backslash is written \\)`)
	ErrText          = errors.New("a header is not UTF-8")
	ErrContentLength = errors.New("content-length is not a number of bytes")
	ErrHeadCut       = errors.New("a zero byte comes before the empty line that ends the headers")
	ErrHeadSize      = errors.New("the command and headers are too large")
	ErrNoTerminator  = errors.New("the frame has no terminator")
)

// Fault is a breach of the wire format. Its text is for the client.
type Fault struct {
	Cause  error  // one of this package's errors
	Detail string // may be empty
	// Receipt is the frame's receipt header, wherever it stands in the head. It is empty if there is none,
	// or if the head was cut off before the end of that line.
	Receipt string
}

func (f *Fault) Error() string {
	if f.Detail == "" {
		return f.Cause.Error()
	}
	return f.Cause.Error() + ": " + f.Detail
}

func (f *Fault) Unwrap() error { return f.Cause }

// faultIn quotes only the start of the text, since a line can be as long as a head.
func faultIn(text string, cause error) *Fault {
	return &Fault{Cause: cause, Detail: fmt.Sprintf("%.60q", text)}
}
