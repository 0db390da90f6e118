package harness

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

// RocketFrame is a frame of RocketMQ's remoting protocol, with a JSON header.
type RocketFrame struct {
	Code    int               `json:"code"`
	Opaque  int               `json:"opaque"`
	Flag    int               `json:"flag"`
	Version int               `json:"version,omitempty"`
	Remark  string            `json:"remark,omitempty"`
	Fields  map[string]string `json:"extFields,omitempty"`
	Body    []byte            `json:"-"`
}

// RocketFields are a request's, in any form that prints as wanted.
type RocketFields map[string]any

// RocketRequest returns a request. A body that is no []byte goes as JSON.
func RocketRequest(code int, fields RocketFields, body any) RocketFrame {
	frame := RocketFrame{Code: code, Fields: map[string]string{}}
	for name, value := range fields {
		frame.Fields[name] = fmt.Sprint(value)
	}
	var isBytes bool
	frame.Body, isBytes = body.([]byte)
	if !isBytes && body != nil {
		frame.Body, _ = json.Marshal(body)
	}
	return frame
}

// With returns the frame with one more field.
func (f RocketFrame) With(name string, value any) RocketFrame {
	fields := RocketFields{name: value}
	for other, text := range f.Fields {
		if other != name {
			fields[other] = text
		}
	}
	f.Fields = RocketRequest(0, fields, nil).Fields
	return f
}

// Encode returns the frame's bytes.
func (f RocketFrame) Encode() []byte {
	header, _ := json.Marshal(f)
	wire := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(f.Body)))
	wire = binary.BigEndian.AppendUint32(wire, uint32(len(header)))
	return append(append(wire, header...), f.Body...)
}

// ReadRocketFrame reads a frame as the Java client does, which takes none above 16 MiB.
func ReadRocketFrame(input io.Reader) (frame RocketFrame, err error) {
	var prefix struct{ Rest, Header uint32 }
	if err := binary.Read(input, binary.BigEndian, &prefix); err != nil {
		return frame, err
	}
	if prefix.Rest+4 > 16<<20 || prefix.Header+4 > prefix.Rest {
		return frame, fmt.Errorf("a frame has the lengths %+v", prefix)
	}
	rest := make([]byte, prefix.Rest-4)
	if _, err := io.ReadFull(input, rest); err != nil {
		return frame, err
	}
	frame.Body = rest[prefix.Header:]
	return frame, json.Unmarshal(rest[:prefix.Header], &frame)
}

// RocketPeer is a connection of RocketMQ's protocol, frame by frame. It shares no code with the broker, and reads all the time.
type RocketPeer struct {
	// ID is its client id.
	ID string

	t      testing.TB
	socket net.Conn
	// requests has the broker's, and ended is closed once the socket has.
	requests chan RocketFrame
	ended    chan struct{}

	mutex      sync.Mutex
	lastOpaque int
	calls      map[int]chan RocketFrame
	// stray has the answers that nothing waited for.
	stray []RocketFrame
}

// NewRocketPeer takes over a socket on which nothing has been sent.
func NewRocketPeer(t testing.TB, socket net.Conn, id string) *RocketPeer {
	p := &RocketPeer{ID: id, t: t, socket: socket, requests: make(chan RocketFrame, 1024), ended: make(chan struct{}), calls: map[int]chan RocketFrame{}}
	t.Cleanup(func() {
		p.Close()
		if len(p.stray) > 0 {
			t.Errorf("the broker sent answers that nothing asked for: %+v", p.stray)
		}
	})
	go p.read()
	return p
}

// Rocket connects a RocketMQ client with an id.
func (b *Broker) Rocket(id string) *RocketPeer {
	b.t.Helper()
	socket, err := net.Dial("tcp", b.Address)
	Check(b.t, err)
	return NewRocketPeer(b.t, socket, id)
}

func (p *RocketPeer) read() {
	defer close(p.ended)
	for input := bufio.NewReader(p.socket); ; {
		frame, err := ReadRocketFrame(input)
		if err != nil {
			return
		}
		if frame.Flag&1 == 0 {
			select {
			case p.requests <- frame:
			default:
			}
			continue
		}
		p.mutex.Lock()
		if call := p.calls[frame.Opaque]; call != nil {
			call <- frame
		} else {
			p.stray = append(p.stray, frame)
		}
		delete(p.calls, frame.Opaque)
		p.mutex.Unlock()
	}
}

// Close closes the socket, which is all that a client does at its end.
func (p *RocketPeer) Close() {
	_ = p.socket.Close()
	<-p.ended
}

// Write sends any bytes. The broker may have closed the socket before their end.
func (p *RocketPeer) Write(data []byte) { _, _ = p.socket.Write(data) }

// Tell sends a request one-way.
func (p *RocketPeer) Tell(request RocketFrame) {
	request.Flag = 2
	p.Write(request.Encode())
}

// RocketCall is a request whose answer is awaited.
type RocketCall struct {
	peer   *RocketPeer
	answer chan RocketFrame
}

// Start sends a request.
func (p *RocketPeer) Start(request RocketFrame) RocketCall {
	call := RocketCall{p, make(chan RocketFrame, 1)}
	p.mutex.Lock()
	p.lastOpaque++
	request.Opaque = p.lastOpaque
	p.calls[request.Opaque] = call.answer
	p.mutex.Unlock()
	p.Write(request.Encode())
	return call
}

// IsAnswered reports whether the answer has come.
func (c RocketCall) IsAnswered() bool { return len(c.answer) > 0 }

// TryAwait returns the answer, unless the connection ends first.
func (c RocketCall) TryAwait() (RocketFrame, error) {
	select {
	case answer := <-c.answer:
		return answer, nil
	case <-c.peer.ended:
	case <-time.After(Patience):
		return RocketFrame{}, errors.New("the request has no answer")
	}
	if c.IsAnswered() {
		return <-c.answer, nil
	}
	return RocketFrame{}, errors.New("the connection has ended before the answer")
}

// Expect requires an answer with a code, and with each of the words in its remark.
func (c RocketCall) Expect(code int, words ...string) RocketFrame {
	t := c.peer.t
	t.Helper()
	answer, err := c.TryAwait()
	Check(t, err)
	if answer.Code != code {
		t.Fatalf("got the code %d (%s) with %v, want %d", answer.Code, answer.Remark, answer.Fields, code)
	}
	Mentions(t, answer.Remark, words...)
	return answer
}

// Do sends a request, and requires its success.
func (p *RocketPeer) Do(request RocketFrame) RocketFrame {
	p.t.Helper()
	return p.Start(request).Expect(0)
}

// NextRequest waits for one of the broker's.
func (p *RocketPeer) NextRequest() (request RocketFrame) {
	p.t.Helper()
	select {
	case request = <-p.requests:
	case <-time.After(Patience):
		p.t.Fatal("the broker sends no request")
	}
	return request
}

// HasEnded reports whether the connection has.
func (p *RocketPeer) HasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// ExpectEnd waits until the broker closes the connection.
func (p *RocketPeer) ExpectEnd() {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.t.Fatal("the connection has not ended")
	}
}
