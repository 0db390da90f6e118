package load

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/transport"
)

// mock is a broker with one queue, whose first consumer gets everything. Its hooks add faults.
type mock struct {
	// enqueue returns the queue after the message with the given number, counted from one, has arrived.
	enqueue func(queue [][]byte, number int, message []byte) [][]byte
	// answer returns a message's outcome. None is sent for the zero state.
	answer func(number int) amqp.State
	// credit is all that a producer ever gets. Zero is no limit.
	credit   uint32
	password string
	refusal  *amqp.Error // of every link

	mutex     sync.Mutex
	peers     []*mockPeer
	consumers []*amqp.Link
	queue     [][]byte
	arrived   int
	accepted  int
}

type mockPeer struct {
	amqp.NopHandler
	*mock
	conn   *amqp.Conn
	wake   chan struct{}
	pieces []byte
}

// start serves until the test ends, and returns a small workload for the mock.
func (m *mock) start(t testing.TB) Workload {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var workers sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		workers.Wait()
	})
	workers.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			p := &mockPeer{mock: m, wake: make(chan struct{}, 1)}
			p.conn = amqp.NewServer(amqp.Config{ContainerID: "mock", Mechanisms: []amqp.Mechanism{m.mechanism()}}, p)
			m.mutex.Lock()
			m.peers = append(m.peers, p)
			m.mutex.Unlock()
			workers.Go(func() { p.read(socket) })
			workers.Go(func() { p.write(socket) })
		}
	})
	return Workload{
		URL: listener.Addr().String(), Address: "jobs", Count: 100, Size: 100, Persistent: true,
		Producers: 1, Consumers: 1, InFlight: 10, Prefetch: 10, Stall: patient,
	}
}

func (m *mock) mechanism() amqp.Mechanism {
	if m.password == "" {
		return amqp.Anonymous()
	}
	check := func(data []byte) (amqp.Step, error) {
		if string(data) != "\x00user\x00"+m.password {
			return amqp.Step{}, errors.New("wrong password")
		}
		return amqp.Step{Done: true}, nil
	}
	return amqp.Mechanism{Name: "PLAIN", Start: func() amqp.Exchange { return check }}
}

func (m *mock) counts() (arrived, accepted int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.arrived, m.accepted
}

func (p *mockPeer) read(socket net.Conn) {
	var input transport.ReadBuffer
	defer input.Free()
	for err := error(nil); err == nil; {
		var count int
		count, err = socket.Read(input.Space())
		p.mutex.Lock()
		input.Feed(p.conn, count)
		if err != nil {
			p.conn.Abort(err)
		}
		p.dispatch()
		p.mutex.Unlock()
	}
}

func (p *mockPeer) write(socket net.Conn) {
	defer func() { _ = socket.Close() }()
	var output amqp.Output
	for {
		p.mutex.Lock()
		p.conn.Output(&output)
		more, done := p.conn.Pending(), p.conn.Done()
		p.mutex.Unlock()
		_, err := output.WriteTo(socket)
		output.Release()
		if err != nil || done {
			return
		}
		if !more {
			<-p.wake
		}
	}
}

func (m *mock) dispatch() {
	for len(m.consumers) > 0 && len(m.queue) > 0 && m.consumers[0].Credit() > 0 {
		_ = m.consumers[0].Send(&amqp.Delivery{Payload: [3][]byte{m.queue[0]}})
		m.queue = m.queue[1:]
	}
	for _, link := range m.consumers {
		link.Drained(link.DrainTicket())
	}
	for _, p := range m.peers {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func (p *mockPeer) OnOpen(*amqp.Open) { _ = p.conn.Open(amqp.Open{}) }

func (p *mockPeer) OnAttach(link *amqp.Link, attach *amqp.Attach) {
	if p.refusal != nil {
		link.Refuse(p.refusal)
		return
	}
	_ = link.Accept(attach.Answer())
	switch {
	case link.Role() == amqp.Sender:
		p.consumers = append(p.consumers, link)
	case p.credit > 0:
		link.SetCredit(p.credit)
	default:
		link.SetCredit(1 << 30)
	}
}

func (p *mockPeer) OnTransfer(link *amqp.Link, in *amqp.Incoming) {
	p.pieces = append(p.pieces, in.Payload...)
	if in.More {
		return
	}
	message := bytes.Clone(p.pieces)
	p.pieces = p.pieces[:0]
	p.arrived++
	if p.enqueue != nil {
		p.queue = p.enqueue(p.queue, p.arrived, message)
	} else {
		p.queue = append(p.queue, message)
	}
	state := amqp.State{Outcome: amqp.Accepted}
	if p.answer != nil {
		state = p.answer(p.arrived)
	}
	if !state.IsZero() {
		link.Settle(in.ID, state)
	}
}

func (p *mockPeer) OnDisposition(_ *amqp.Link, update *amqp.Update) {
	if update.State.Outcome == amqp.Accepted {
		p.accepted++
	}
}

func (p *mockPeer) OnDetach(link *amqp.Link, _ amqp.Ending) {
	p.consumers = slices.DeleteFunc(p.consumers, func(other *amqp.Link) bool { return other == link })
}

func (p *mockPeer) OnClose(amqp.Ending) { p.conn.Close(nil) }
