package route

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	"github.com/towline-mq/towline/internal/gateway"
)

// forwarder sends the core's lanes over a connection between brokers. The side that dialled has one for
// all that goes to its target, and the other side has one for the replies that go back.
type forwarder struct {
	client *gateway.Client
	// peerName names the other broker in the log.
	peerName string
	wire     *amqp.Conn
	session  *amqp.Session
	lanes    map[broker.Address]*lane
	turns    turns
	// attaches numbers the links.
	attaches uint64
}

func startForwarding(conn *amqpfront.Conn, session *amqp.Session, peerName string) {
	client := conn.Client
	f := &forwarder{client: client, peerName: peerName, wire: conn.Wire, session: session, lanes: map[broker.Address]*lane{}}
	f.turns = turns{limit: maxLaneLinks, later: func(tick func()) { client.After(turnLength, tick) }}
	client.Forward(f.offer)
	client.After(sweepInterval, f.sweep)
}

func (f *forwarder) offer(address broker.Address) {
	l := f.lanes[address]
	if l == nil {
		l = &lane{forwarder: f, address: address}
		f.lanes[address] = l
	}
	l.pending = true
	l.used = true
	l.proceed()
}

// sweep detaches the lanes that have been idle since the last sweep, and forgets those that are detached.
// It also tries whether the other broker has come to allow more links.
func (f *forwarder) sweep() {
	for address, l := range f.lanes {
		switch {
		case l.used || l.pending || l.resting:
			l.used = false
		case l.current == nil:
			delete(f.lanes, address)
		case l.current.isIdle():
			l.current.halt("")
		}
	}
	f.turns.setLimit(maxLaneLinks)
	f.client.After(sweepInterval, f.sweep)
}
