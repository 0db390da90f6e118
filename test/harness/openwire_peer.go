package harness

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/openwire"
)

// OpenWirePeer is an OpenWire connection, command by command. It reads only when it is asked for one.
type OpenWirePeer struct {
	ID openwire.ConnectionID
	// Format and Broker are the broker's first two frames.
	Format *openwire.WireFormatInfo
	Broker *openwire.BrokerInfo

	t      testing.TB
	socket net.Conn
	input  *bufio.Reader
	// last numbers commands, links and messages alike.
	last int64
	// early has the commands that came while another was awaited.
	early []openwire.Command
}

// JavaError is an exception that the broker has sent.
type JavaError openwire.Exception

func (e JavaError) Error() string { return e.Class + ": " + e.Text }

// NewOpenWirePeer takes over a socket on which nothing has been sent.
func NewOpenWirePeer(t testing.TB, socket net.Conn) *OpenWirePeer {
	p := &OpenWirePeer{ID: openwire.ConnectionID("ID:peer.test-" + rand.Text()), t: t, socket: socket, input: bufio.NewReader(socket)}
	t.Cleanup(p.Crash)
	return p
}

// DialOpenWire opens a plain socket, and sends nothing.
func DialOpenWire(t testing.TB, address string) *OpenWirePeer {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	Check(t, err)
	return NewOpenWirePeer(t, socket)
}

// OpenWire connects with no login and no keep-alive.
func (b *Broker) OpenWire() *OpenWirePeer {
	b.t.Helper()
	p := DialOpenWire(b.t, b.Address).Negotiate(nil)
	Check(b.t, p.TryLogIn(openwire.ConnectionInfo{}))
	return p
}

// Negotiate offers the latest version with some options.
func (p *OpenWirePeer) Negotiate(options map[string]any) *OpenWirePeer {
	p.t.Helper()
	Check(p.t, p.TryNegotiate(options))
	return p
}

// TryNegotiate is Negotiate, for a broker that may hang up.
func (p *OpenWirePeer) TryNegotiate(options map[string]any) (err error) {
	err = p.TryPost(&openwire.WireFormatInfo{Version: openwire.MaxVersion, Options: options})
	if err == nil {
		p.Format, err = TryNext[*openwire.WireFormatInfo](p)
	}
	if err == nil {
		p.Broker, err = TryNext[*openwire.BrokerInfo](p)
	}
	return err
}

// TryLogIn fills in the connection's id.
func (p *OpenWirePeer) TryLogIn(info openwire.ConnectionInfo) error {
	info.Connection = p.ID
	return p.TryDo(&info)
}

// Successor returns a peer on a new socket that has replayed this one's login, as a client does that fails over.
func (p *OpenWirePeer) Successor(address string) *OpenWirePeer {
	p.t.Helper()
	next := DialOpenWire(p.t, address).Negotiate(nil)
	next.ID = p.ID
	next.last = p.last
	next.Post(&openwire.ConnectionControl{FaultTolerant: true})
	Check(p.t, next.TryLogIn(openwire.ConnectionInfo{FaultTolerant: true, FailoverReconnect: true}))
	return next
}

// Crash drops the socket without a word, as the death of a process does.
func (p *OpenWirePeer) Crash() { _ = p.socket.Close() }

// TryClose closes the connection in good order. lastDelivered is as in a RemoveInfo.
func (p *OpenWirePeer) TryClose(lastDelivered int64) error {
	defer p.Crash()
	err := p.TryDo(&openwire.RemoveInfo{Object: p.ID, LastDelivered: lastDelivered})
	return errors.Join(err, p.TryPost(&openwire.ShutdownInfo{}))
}

// NextNumber returns one that the peer has not used.
func (p *OpenWirePeer) NextNumber() int64 {
	p.last++
	return p.last
}

// TryWrite writes bytes as they are.
func (p *OpenWirePeer) TryWrite(data []byte) error {
	_ = p.socket.SetWriteDeadline(time.Now().Add(Patience))
	_, err := p.socket.Write(data)
	return err
}

// Post writes commands in one piece, and waits for no answer.
func (p *OpenWirePeer) Post(commands ...openwire.Command) {
	p.t.Helper()
	Check(p.t, p.TryPost(commands...))
}

// TryPost gives each command a new id.
func (p *OpenWirePeer) TryPost(commands ...openwire.Command) error {
	var data []byte
	for _, command := range commands {
		command.CommandHeader().CommandID = int32(p.NextNumber())
		data = openwire.Append(data, command)
	}
	return p.TryWrite(data)
}

// Do sends each command, and waits for its response.
func (p *OpenWirePeer) Do(commands ...openwire.Command) {
	p.t.Helper()
	for _, command := range commands {
		Check(p.t, p.TryDo(command))
	}
}

// TryDo is Do, and returns the broker's refusal as a JavaError.
func (p *OpenWirePeer) TryDo(command openwire.Command) error {
	_, err := p.TryAsk(command)
	return err
}

// TryAsk is TryDo for a response that says more.
func (p *OpenWirePeer) TryAsk(command openwire.Command) (openwire.Command, error) {
	header := command.CommandHeader()
	header.ResponseRequired = true
	// A write fails if the broker has hung up, and the reason is then still to be read.
	failure := p.TryPost(command)
	response, err := p.TryResponse(header.CommandID)
	return response, errors.Join(err, failure)
}

// TryResponse waits for the response to a command.
func (p *OpenWirePeer) TryResponse(request int32) (openwire.Command, error) {
	response, err := p.await(func(command openwire.Command) bool {
		switch command := command.(type) {
		case *openwire.Response:
			return command.Request == request
		case *openwire.ExceptionResponse:
			return command.Request == request
		case *openwire.IntegerResponse:
			return command.Request == request
		case *openwire.DataArrayResponse:
			return command.Request == request
		default:
			return false
		}
	})
	if refused, isRefusal := response.(*openwire.ExceptionResponse); isRefusal {
		return nil, JavaError(refused.Exception)
	}
	return response, err
}

// Next waits for the earliest command of a type.
func Next[T openwire.Command](p *OpenWirePeer) T {
	p.t.Helper()
	command, err := TryNext[T](p)
	Check(p.t, err)
	return command
}

// TryNext is Next. Unless it is what is awaited, a ConnectionError is returned as a JavaError.
func TryNext[T openwire.Command](p *OpenWirePeer) (T, error) {
	command, err := p.await(func(command openwire.Command) bool {
		_, wanted := command.(T)
		return wanted
	})
	found, _ := command.(T)
	return found, err
}

// TryDispatch waits for a consumer's next dispatch.
func (p *OpenWirePeer) TryDispatch(to openwire.ConsumerID) (*openwire.MessageDispatch, error) {
	command, err := p.await(func(command openwire.Command) bool {
		dispatch, isDispatch := command.(*openwire.MessageDispatch)
		return isDispatch && dispatch.Consumer == to
	})
	dispatch, _ := command.(*openwire.MessageDispatch)
	return dispatch, err
}

// Early returns the commands that have come and that nobody has asked for.
func (p *OpenWirePeer) Early() []openwire.Command { return p.early }

func (p *OpenWirePeer) await(wanted func(openwire.Command) bool) (openwire.Command, error) {
	if index := slices.IndexFunc(p.early, wanted); index >= 0 {
		found := p.early[index]
		p.early = slices.Delete(p.early, index, index+1)
		return found, nil
	}
	_ = p.socket.SetReadDeadline(time.Now().Add(Patience))
	for {
		command, err := p.read()
		if timeout, isNetError := errors.AsType[net.Error](err); isNetError && timeout.Timeout() {
			return nil, context.DeadlineExceeded
		}
		if err != nil || wanted(command) {
			return command, err
		}
		if reported, isError := command.(*openwire.ConnectionError); isError {
			return nil, JavaError(reported.Exception)
		}
		p.early = append(p.early, command)
	}
}

// ErrHungUp says that the broker has closed the socket.
var ErrHungUp = errors.New("the broker hung up")

func (p *OpenWirePeer) read() (openwire.Command, error) {
	prefix, err := p.input.Peek(openwire.PrefixSize)
	if errors.Is(err, io.EOF) {
		return nil, ErrHungUp
	}
	if err != nil {
		return nil, err
	}
	frame := make([]byte, openwire.FrameSize(prefix))
	if _, err := io.ReadFull(p.input, frame); err != nil {
		return nil, fmt.Errorf("inside a frame: %w", err)
	}
	return openwire.Decode(frame)
}
