package amqp

import (
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
)

// passing is a handler that accepts everything, and forwards to another link if it has one.
type passing struct {
	NopHandler
	conn     *Conn
	forward  *Link
	state    State
	outcomes int
	out      Output
}

var rewrittenHeader = unhex("005370 c00201 41")

func (p *passing) OnAttach(l *Link, attach *Attach) {
	_ = l.Accept(attach.Answer())
	l.SetCredit(1000)
	if l.Role() == Sender && p.conn.server {
		p.forward = l
	}
}

func (p *passing) OnTransfer(l *Link, in *Incoming) {
	if p.forward != nil {
		_ = p.forward.Send(&Delivery{Head: rewrittenHeader, Payload: [3][]byte{in.Payload}, Release: p})
	}
	l.Settle(in.ID, p.state)
	if l.Credit() < 500 {
		l.SetCredit(1000)
	}
}

func (p *passing) OnDisposition(*Link, *Update) { p.outcomes++ }
func (p *passing) Release(uint64)               {}

func (p *passing) appendOutput(b []byte) []byte {
	for p.conn.Pending() {
		p.conn.Output(&p.out)
		for _, vector := range p.out.Vectors() {
			b = append(b, vector...)
		}
		p.out.Release()
	}
	return b
}

// circuit is a client that sends 1 KiB messages through a server and receives them again.
type circuit struct {
	client, server passing
	sender         *Link
	delivery       Delivery
	up, down       []byte
}

func newCircuit(t failer, txnID []byte) *circuit {
	c := &circuit{delivery: Delivery{Payload: [3][]byte{pattern(1024)}, TxnID: txnID}}
	c.client.state = State{Outcome: Accepted, TxnID: txnID}
	c.server.state = c.client.state
	c.client.conn, c.server.conn = NewClient(Config{}, &c.client), NewServer(Config{}, &c.server)
	succeed(t, errors.Join(c.client.conn.Open(Open{}), c.server.conn.Open(Open{})))
	session, err := c.client.conn.Begin()
	succeed(t, err)
	c.sender, err = session.Attach(*attachFrame(0, Sender))
	succeed(t, err)
	_, err = session.Attach(*attachFrame(1, Receiver))
	succeed(t, err)
	c.run(0)
	return c
}

func (c *circuit) run(messages int) {
	for range messages {
		_ = c.sender.Send(&c.delivery)
	}
	for c.client.conn.Pending() {
		c.up = c.client.appendOutput(c.up[:0])
		c.server.conn.Input(c.up)
		c.down = c.server.appendOutput(c.down[:0])
		c.client.conn.Input(c.down)
	}
}

func TestMessagesAllocateNothing(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes sync.Pool drop items")
	}
	for _, txnID := range [][]byte{nil, []byte("transaction")} {
		c := newCircuit(t, txnID)
		for range 10 {
			c.run(600)
		}
		equal(t, testing.AllocsPerRun(20, func() { c.run(600) }), 0)
		equal(t, []int{c.client.outcomes, c.server.outcomes}, []int{31 * 600, 31 * 600})
	}
}

func TestAnIdleConnectionIsSmall(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	conns := make([]*Conn, 200)
	before := heap()
	for i := range conns {
		c := newCircuit(t, nil)
		c.run(100)
		conns[i] = c.server.conn
		conns[i].handler = NopHandler{}
		conns[i].Tick(conns[i].timers.firstTick)
	}
	size := (heap() - before) / len(conns)
	runtime.KeepAlive(conns)
	t.Logf("%d bytes with a session and two links", size)
	if size > 3<<10 {
		t.Fail()
	}
}

// BenchmarkCircuit measures a message's way through both roles: each sends it once and receives it once.
func BenchmarkCircuit(b *testing.B) {
	const batch = 64
	c := newCircuit(b, nil)
	b.ReportAllocs()
	for b.Loop() {
		c.run(batch)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch), "ns/message")
}
