package amqpfront_test

import (
	"crypto/rand"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// peer is a scripted client with one session, on channel 0.
type peer struct {
	t      testing.TB
	socket net.Conn
	input  []byte

	links, nextDelivery uint32
	sent, received      uint32 // transfer frames
	window              uint32
}

func (b *testBroker) dial() *peer {
	p := &peer{t: b.t, socket: b.connect(), window: math.MaxInt32}
	b.t.Cleanup(func() { _ = p.socket.Close() })
	check(p.socket.SetDeadline(time.Now().Add(patience)))
	return p
}

func (b *testBroker) peer() *peer {
	return b.dial().open(amqp.Open{ContainerID: rand.Text()}).begin()
}

func (p *peer) open(open amqp.Open) *peer {
	p.t.Helper()
	open.MaxFrameSize, open.ChannelMax = 1<<20, 100
	p.write([]byte(amqp.HeaderAMQP))
	p.frame(&open)
	p.header(amqp.HeaderAMQP)
	expect[*amqp.Open](p)
	return p
}

func (p *peer) begin() *peer {
	p.t.Helper()
	p.frame(&amqp.Begin{IncomingWindow: p.window, OutgoingWindow: math.MaxInt32, HandleMax: 1000})
	expect[*amqp.Begin](p)
	return p
}

func (p *peer) header(wanted string) {
	p.t.Helper()
	for len(p.input) < len(wanted) {
		check(p.fill())
	}
	if got := string(p.input[:len(wanted)]); got != wanted {
		p.t.Fatalf("got the header %q, want %q", got, wanted)
	}
	p.input = p.input[len(wanted):]
}

func (p *peer) write(data []byte) { must(p.socket.Write(data)) }

// frame sends frames in one write.
func (p *peer) frame(bodies ...amqp.Performative) {
	var data []byte
	for _, body := range bodies {
		data = must(amqp.AppendFrame(data, amqp.Frame{Body: body}))
	}
	p.write(data)
}

func (p *peer) fill() error {
	p.input = slices.Grow(p.input, 64<<10)
	count, err := p.socket.Read(p.input[len(p.input):cap(p.input)])
	p.input = p.input[:len(p.input)+count]
	return err
}

func (p *peer) next() amqp.Frame {
	p.t.Helper()
	for {
		frame, rest, err := amqp.DecodeFrame(p.input)
		if errors.Is(err, amqp.ErrTruncated) {
			err = p.fill()
		} else if err == nil {
			if _, ok := frame.Body.(*amqp.Transfer); ok {
				p.received++
			}
			p.input = rest
			return frame
		}
		if err != nil {
			p.t.Fatalf("waiting for a frame: %v", err)
		}
	}
}

// expectFrame passes over heartbeats and, unless it wants one, flows.
func expectFrame[T amqp.Performative](p *peer) (T, []byte) {
	p.t.Helper()
	for {
		frame := p.next()
		if body, ok := frame.Body.(T); ok {
			return body, frame.Payload
		}
		if _, flow := frame.Body.(*amqp.Flow); !flow && frame.Body != nil {
			p.t.Fatalf("got %T%+v, want %T", frame.Body, frame.Body, *new(T))
		}
	}
}

func expect[T amqp.Performative](p *peer) T {
	p.t.Helper()
	body, _ := expectFrame[T](p)
	return body
}

func (p *peer) expectCondition(got *amqp.Error, condition amqp.Symbol, text string) {
	p.t.Helper()
	if got == nil || got.Condition != condition || !strings.Contains(got.Description, text) {
		p.t.Fatalf("got the error %v, want %s with %q", got, condition, text)
	}
}

func (p *peer) expectHangUp() {
	p.t.Helper()
	if _, err := io.Copy(io.Discard, p.socket); errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatal("the broker kept the connection")
	}
}

func (p *peer) attach(attach amqp.Attach) (handle uint32, answer *amqp.Attach) {
	p.t.Helper()
	attach.Handle = p.links
	p.links++
	if attach.Name == "" {
		attach.Name = "link-" + strconv.Itoa(int(attach.Handle))
	}
	p.frame(&attach)
	if answer = expect[*amqp.Attach](p); attach.Role == amqp.Sender && !answer.Refused() {
		p.expectCredit(answer.Handle)
	}
	return attach.Handle, answer
}

// expectCredit returns the next flow of one link, named by the broker's handle. Those of other links may come first.
func (p *peer) expectCredit(handle uint32) *amqp.Flow {
	p.t.Helper()
	for {
		if flow := expect[*amqp.Flow](p); flow.HasHandle && flow.Handle == handle {
			return flow
		}
	}
}

func (p *peer) sender(address string) uint32 {
	p.t.Helper()
	handle, _ := p.attach(amqp.Attach{SenderSettleMode: amqp.SendMixed, Target: &amqp.Target{Address: address}})
	return handle
}

func (p *peer) receiver(address string, credit uint32) uint32 {
	p.t.Helper()
	handle, _ := p.attach(amqp.Attach{Role: amqp.Receiver, Source: &amqp.Source{Address: address}})
	p.frame(p.flow(handle, 0, credit, false))
	return handle
}

func (p *peer) flow(handle, count, credit uint32, drain bool) *amqp.Flow {
	return &amqp.Flow{
		NextIncomingID: p.received, HasNextIncomingID: true, IncomingWindow: p.window, NextOutgoingID: p.sent,
		Handle: handle, HasHandle: true, DeliveryCount: count, HasDeliveryCount: true, LinkCredit: credit, HasLinkCredit: true, Drain: drain,
	}
}

func (p *peer) expectDrained(count uint32) {
	p.t.Helper()
	if flow := expect[*amqp.Flow](p); !flow.Drain || flow.LinkCredit != 0 || flow.DeliveryCount != count {
		p.t.Fatalf("got %+v, want a drained link with the count %d", flow, count)
	}
}

// send starts a delivery, in as many frames as it takes. With transfer.More it stays unfinished.
func (p *peer) send(transfer amqp.Transfer, payload []byte) (id uint32) {
	transfer.DeliveryID, transfer.HasDeliveryID, transfer.HasMessageFormat = p.nextDelivery, true, true
	p.nextDelivery++
	p.resume(transfer, payload)
	return transfer.DeliveryID
}

func (p *peer) resume(transfer amqp.Transfer, payload []byte) {
	var data []byte
	for unfinished := transfer.More; data == nil || len(payload) > 0; p.sent++ {
		size := min(len(payload), 120<<10)
		transfer.More = unfinished || size < len(payload)
		data = must(amqp.AppendFrame(data, amqp.Frame{Body: &transfer, Payload: payload[:size]}))
		payload = payload[size:]
	}
	p.write(data)
}

// outcomes returns the states of the next count deliveries that the broker settles.
func (p *peer) outcomes(count int) map[uint32]amqp.State {
	p.t.Helper()
	states := map[uint32]amqp.State{}
	for len(states) < count {
		disposition := expect[*amqp.Disposition](p)
		if !disposition.Settled || disposition.Role != amqp.Receiver {
			p.t.Fatalf("got %+v, want a send settled", disposition)
		}
		for id := disposition.First; id <= disposition.Last; id++ {
			states[id] = disposition.State
		}
	}
	return states
}

func (p *peer) outcome(id uint32) amqp.State {
	p.t.Helper()
	return p.outcomes(1)[id]
}

func (p *peer) expectAccepted(state amqp.State) {
	p.t.Helper()
	if state.Outcome != amqp.Accepted {
		p.t.Fatalf("got the outcome %v (%v), want accepted", state.Outcome, state.Error)
	}
}

// expectText receives a message in one frame, and returns its id.
func (p *peer) expectText(text string) uint32 {
	p.t.Helper()
	transfer, payload := expectFrame[*amqp.Transfer](p)
	if !strings.HasSuffix(string(payload), string(dataSection(text))) {
		p.t.Fatalf("got the message %.60q, want %q", payload, text)
	}
	return transfer.DeliveryID
}

func (p *peer) settle(id uint32, settled bool, state amqp.State) {
	p.frame(&amqp.Disposition{Role: amqp.Receiver, First: id, Last: id, Settled: settled, State: state})
}

func dataSection(text string) []byte {
	return amqp.AppendBinary(amqp.AppendDescriptor(nil, amqp.DescriptorData), []byte(text))
}

// encode returns a durable message with application properties, given as keys and values in turn.
func encode(text string, properties ...any) []byte {
	wire := must(amqp.AppendValue(nil, amqp.Described{Descriptor: amqp.DescriptorHeader, Value: []any{true}}))
	var pairs amqp.Map
	for pair := range slices.Chunk(properties, 2) {
		pairs = append(pairs, amqp.Entry{Key: pair[0], Value: pair[1]})
	}
	if pairs != nil {
		wire = must(amqp.AppendValue(wire, amqp.Described{Descriptor: amqp.DescriptorApplicationProperties, Value: pairs}))
	}
	return append(wire, dataSection(text)...)
}
