package amqp

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/towline-mq/towline/internal/transport"
)

// lane is one link between two sides, with all that was sent and received on it.
type lane struct {
	sender, receiver *Link
	sent             [][]byte
	received         [][]byte
	arriving         []byte
	unsettled        []DeliveryID
	stream           *Stream
	unfed            []byte
}

// wire carries one side's output to the other in arbitrary pieces.
type wire struct {
	from, to *side
	bytes    []byte
	buffer   transport.ReadBuffer
}

func (w *wire) deliver(limit int) {
	n := copy(w.buffer.Space(), w.bytes[:min(limit, len(w.bytes))])
	w.buffer.Feed(w.to.conn, n)
	w.bytes = w.bytes[n:]
}

// pair is a client and a server with links in both directions on two sessions.
type pair struct {
	draws
	wires  [2]*wire
	lanes  []*lane
	tokens uint64
	hooks  int
}

func newPair(t *rapid.T) *pair {
	p := &pair{draws: draws{t}}
	config := func() Config {
		return Config{MaxFrameSize: uint32(512 + 3000*p.upTo(3)), SessionWindow: uint32(1 + p.upTo(8)), RoundSize: 1 + p.upTo(20000)}
	}
	client, server := newSide(t, NewClient, config()), newSide(t, NewServer, config())
	p.wires = [2]*wire{{from: client, to: server}, {from: server, to: client}}
	succeed(t, errors.Join(client.conn.Open(Open{}), server.conn.Open(Open{})))
	for range 2 {
		session, err := client.conn.Begin()
		succeed(t, err)
		session.nextSentID += math.MaxUint32 - 3
		for handle := range uint32(3) {
			attach := attachFrame(handle, Role(p.flag()))
			attach.InitialDeliveryCount, attach.ReceiverSettleMode = math.MaxUint32-2, ReceiverSettleMode(p.upTo(1))
			l, err := session.Attach(*attach)
			succeed(t, err)
			exchange(client, server)
			other := server.links[len(p.lanes)]
			succeed(t, other.Accept(server.attaches[len(p.lanes)].Answer()))
			ln := &lane{sender: l, receiver: other}
			if l.Role() == Receiver {
				ln.sender, ln.receiver = other, l
			}
			ln.receiver.Context, ln.sender.Context, p.lanes = ln, ln, append(p.lanes, ln)
		}
	}
	client.onTransfer, server.onTransfer = receiveOnLane, receiveOnLane
	client.confirms, server.confirms = true, true
	return p
}

func receiveOnLane(l *Link, in *Incoming) {
	ln := l.Context.(*lane)
	ln.arriving = append(ln.arriving, in.Payload...)
	if in.More {
		return
	}
	ln.received, ln.arriving = append(ln.received, ln.arriving), nil
	if !in.Settled {
		ln.unsettled = append(ln.unsettled, in.ID)
	}
}

func (p *pair) lane() *lane { return p.lanes[p.upTo(len(p.lanes)-1)] }

func (p *pair) send(ln *lane) {
	p.tokens++
	p.hooks++
	b := pattern(p.upTo(12000))
	cuts := []int{p.upTo(len(b)), p.upTo(len(b)), p.upTo(len(b))}
	slices.Sort(cuts)
	ln.sent = append(ln.sent, b)
	delivery := Delivery{Token: p.tokens, Settled: p.flag(), Head: b[:cuts[0]], Release: p.wires[0].from.recorder}
	if ln.stream == nil && p.upTo(3) == 0 {
		var err error
		ln.stream, err = ln.sender.SendStream(&delivery)
		succeed(p.t, err)
		ln.unfed = b[cuts[0]:]
		return
	}
	delivery.Payload = [3][]byte{b[cuts[0]:cuts[1]], b[cuts[1]:cuts[2]], b[cuts[2]:]}
	succeed(p.t, ln.sender.Send(&delivery))
}

func (p *pair) feed(ln *lane, size int) {
	if ln.stream == nil {
		return
	}
	p.hooks++
	last := size > len(ln.unfed)
	size = min(size, len(ln.unfed))
	succeed(p.t, ln.stream.Feed(ln.unfed[:size], last, p.wires[0].from.recorder))
	ln.unfed = ln.unfed[size:]
	if last {
		ln.stream = nil
	}
}

func (p *pair) settle(ln *lane, i int) {
	ln.receiver.Settle(ln.unsettled[i], accepted)
	ln.unsettled = slices.Delete(ln.unsettled, i, i+1)
}

func (p *pair) step() {
	ln, w := p.lane(), p.wires[p.upTo(1)]
	switch p.upTo(9) {
	case 0, 1:
		p.send(ln)
	case 2:
		p.feed(ln, p.upTo(6000))
	case 3:
		ln.receiver.SetCredit(uint32(p.upTo(4)))
	case 4:
		ln.receiver.RequestDrain()
		ln.sender.Drained(ln.sender.DrainTicket())
	case 5:
		if len(ln.unsettled) > 0 {
			p.settle(ln, p.upTo(len(ln.unsettled)-1))
		}
	case 6, 7:
		w.bytes = append(w.bytes, w.from.round()...)
	default:
		w.deliver(1 << p.upTo(16))
	}
}

func (p *pair) quiesce() {
	for busy := true; busy; {
		busy = false
		for _, w := range p.wires {
			for w.bytes = append(w.bytes, w.from.output()...); len(w.bytes) > 0; busy = true {
				w.deliver(math.MaxInt)
			}
		}
	}
}

func TestBothRolesDeliverEverythingOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newPair(t)
		for range 300 {
			p.step()
		}
		p.quiesce()
		for _, ln := range p.lanes {
			p.feed(ln, math.MaxInt)
			ln.receiver.SetCredit(1000)
		}
		p.quiesce()
		for _, ln := range p.lanes {
			equal(t, slices.EqualFunc(ln.received, ln.sent, bytes.Equal), true)
			equal(t, ln.sender.Credit(), ln.receiver.Credit())
			for len(ln.unsettled) > 0 {
				p.settle(ln, 0)
			}
		}
		p.quiesce()
		for _, ln := range p.lanes {
			equal(t, ln.sender.Unsettled()+ln.receiver.Unsettled()+ln.sender.Queued(), 0)
		}
		for _, w := range p.wires {
			equal(t, w.from.ending, Ending{})
			equal(t, w.from.conn.QueuedSize(), 0)
		}
		equal(t, len(p.wires[0].from.released), p.hooks)
	})
}
