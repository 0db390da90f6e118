package harness

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"
)

// StompPeer is a STOMP connection, frame by frame. It reads only when it is asked for a frame.
type StompPeer struct {
	// Version is the broker's choice, and decides the escapes. It is "" before CONNECTED.
	Version string
	// Connected is the broker's answer to CONNECT.
	Connected Frame

	t        testing.TB
	socket   io.ReadWriteCloser
	input    *bufio.Reader
	receipts int
	// early has the messages that came while something else was awaited.
	early []Frame
}

// StompError is an ERROR frame.
type StompError struct{ Frame Frame }

func (e StompError) Error() string { return "the broker sent ERROR: " + e.Frame.Header("message") }

// NewStompPeer takes over a socket on which nothing has been sent.
func NewStompPeer(t testing.TB, socket io.ReadWriteCloser) *StompPeer {
	p := &StompPeer{t: t, socket: socket, input: bufio.NewReader(socket)}
	t.Cleanup(p.Crash)
	return p
}

// DialStomp opens a plain socket, and sends nothing.
func DialStomp(t testing.TB, address string) *StompPeer {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	Check(t, err)
	return NewStompPeer(t, socket)
}

// Stomp connects with version 1.2, unless the headers have an accept-version.
func (b *Broker) Stomp(headers ...string) *StompPeer {
	b.t.Helper()
	return DialStomp(b.t, b.Address).Connect(headers...)
}

// Connect sends CONNECT, for version 1.2 unless the headers have an accept-version, and requires CONNECTED.
func (p *StompPeer) Connect(headers ...string) *StompPeer {
	p.t.Helper()
	Check(p.t, p.TryConnect(headers...))
	return p
}

// TryConnect is Connect, and returns the broker's refusal.
func (p *StompPeer) TryConnect(headers ...string) error {
	connect := NewFrame("CONNECT", headers...)
	if !connect.Has("accept-version") {
		connect = connect.With("accept-version", "1.2")
	}
	if err := p.TryWrite(connect.Encode("")); err != nil {
		return err
	}
	_, err := p.await(func(frame Frame) bool { return frame.Command == "CONNECTED" })
	return err
}

// Crash drops the socket without a word, as the death of a process does.
func (p *StompPeer) Crash() { _ = p.socket.Close() }

// patiently closes the socket if a step outlasts Patience.
func (p *StompPeer) patiently(step func() error) error {
	watchdog := time.AfterFunc(Patience, p.Crash)
	err := step()
	if !watchdog.Stop() {
		return context.DeadlineExceeded
	}
	return err
}

// TryWrite writes bytes as they are.
func (p *StompPeer) TryWrite(data []byte) error {
	return p.patiently(func() error {
		_, err := p.socket.Write(data)
		return err
	})
}

// Write writes text as it is.
func (p *StompPeer) Write(text string) {
	p.t.Helper()
	Check(p.t, p.TryWrite([]byte(text)))
}

// Post writes frames in one piece, and waits for no answer.
func (p *StompPeer) Post(frames ...Frame) {
	p.t.Helper()
	var data []byte
	for _, frame := range frames {
		data = append(data, frame.Encode(p.Version)...)
	}
	Check(p.t, p.TryWrite(data))
}

// Do sends each frame with a receipt header, and waits for that receipt.
func (p *StompPeer) Do(frames ...Frame) {
	p.t.Helper()
	for _, frame := range frames {
		Check(p.t, p.TryDo(frame))
	}
}

// TryDo is Do, and returns the broker's refusal as a StompError.
func (p *StompPeer) TryDo(frame Frame) error {
	p.receipts++
	receipt := "do-" + strconv.Itoa(p.receipts)
	// A write fails if the broker has hung up, and the reason is then still to be read.
	failure := p.TryWrite(frame.With("receipt", receipt).Encode(p.Version))
	_, err := p.await(func(answer Frame) bool { return answer.Command == "RECEIPT" && answer.Header("receipt-id") == receipt })
	return errors.Join(err, failure)
}

// await reads up to a frame, and keeps the messages before it. Any other frame is an error.
func (p *StompPeer) await(wanted func(Frame) bool) (Frame, error) {
	for {
		frame, err := p.readFrame()
		switch {
		case err != nil || wanted(frame):
			return frame, err
		case frame.Command == "MESSAGE":
			p.early = append(p.early, frame)
		case frame.Command == "ERROR":
			return frame, StompError{frame}
		default:
			return frame, fmt.Errorf("an unexpected frame: %v", frame)
		}
	}
}

// readFrame passes over heart-beats, which do not renew its patience.
func (p *StompPeer) readFrame() (frame Frame, err error) {
	err = p.patiently(func() error {
		for frame.Command == "" && err == nil {
			frame, err = ReadFrame(p.input, p.Version)
		}
		return err
	})
	if err == nil && frame.Command == "CONNECTED" {
		p.Connected = frame
		p.Version = frame.Header("version")
	}
	return frame, err
}

// TryMessage returns the next message of a subscription.
func (p *StompPeer) TryMessage(subscription string) (Frame, error) {
	wanted := func(frame Frame) bool {
		return frame.Command == "MESSAGE" && frame.Header("subscription") == subscription
	}
	index := slices.IndexFunc(p.early, wanted)
	if index < 0 {
		return p.await(wanted)
	}
	frame := p.early[index]
	p.early = slices.Delete(p.early, index, index+1)
	return frame, nil
}

// TryNext returns the next frame of any kind, or io.EOF if the broker has closed the connection.
func (p *StompPeer) TryNext() (Frame, error) {
	if len(p.early) == 0 {
		return p.readFrame()
	}
	frame := p.early[0]
	p.early = p.early[1:]
	return frame, nil
}

// Expect requires that the next frame has this command, and each of these headers, given as NAME:VALUE.
func (p *StompPeer) Expect(command string, headers ...string) Frame {
	p.t.Helper()
	frame, err := p.TryNext()
	if err != nil {
		p.t.Fatalf("waiting for %s %q: %v", command, headers, err)
	}
	matches := frame.Command == command
	for _, header := range NewFrame(command, headers...).Headers {
		matches = matches && frame.Has(header[0]) && frame.Header(header[0]) == header[1]
	}
	if !matches {
		p.t.Fatalf("got %v, want %s with %q", frame, command, headers)
	}
	return frame
}

// ExpectText requires that the next frame is a message with this body and these headers.
func (p *StompPeer) ExpectText(body string, headers ...string) Frame {
	p.t.Helper()
	frame := p.Expect("MESSAGE", headers...)
	Equal(p.t, "the next message", string(frame.Body), body)
	return frame
}

// ExpectHeartBeat requires that a heart-beat comes before another frame.
func (p *StompPeer) ExpectHeartBeat() {
	p.t.Helper()
	Check(p.t, p.patiently(func() error {
		frame, err := ReadFrame(p.input, p.Version)
		if err == nil && frame.Command != "" {
			err = fmt.Errorf("got %v, want a heart-beat", frame)
		}
		return err
	}))
}

// ExpectError requires an ERROR whose cause has each of the words, in its header and in its body, and then the end.
func (p *StompPeer) ExpectError(words ...string) Frame {
	p.t.Helper()
	frame := p.Expect("ERROR")
	if frame.Header("message") == "" || len(frame.Body) == 0 {
		p.t.Fatalf("the cause is missing from %v", frame)
	}
	Mentions(p.t, frame.Header("message"), words...)
	Mentions(p.t, string(frame.Body), words...)
	Mentions(p.t, frame.Header("content-type"), "text/plain")
	p.ExpectEnd()
	return frame
}

// ExpectEnd requires that the broker closes the connection before another frame.
func (p *StompPeer) ExpectEnd() {
	p.t.Helper()
	frame, err := p.TryNext()
	if frame.Command != "" {
		p.t.Fatalf("got %v, want the end of the connection", frame)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		p.t.Fatal("the connection has not ended")
	}
}

// Settlement returns the ACK or NACK of a message, as the connection's version spells it.
func (p *StompPeer) Settlement(command string, message Frame) Frame {
	frame := NewFrame(command)
	switch p.Version {
	case "1.0":
		return frame.With("message-id", message.Header("message-id"))
	case "1.1":
		return frame.With("message-id", message.Header("message-id")).With("subscription", message.Header("subscription"))
	default:
		return frame.With("id", message.Header("ack"))
	}
}
