package route

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

// forwarder sends the core's lanes over a connection between brokers. The side that dialled has one for
// all that goes to its target, and the other side has one for the replies that go back.
type forwarder struct {
	client *gateway.Client
	// peerName names the other broker in the log.
	peerName string
	session  *amqp.Session
	lanes    map[broker.Address]*lane
	// attaches numbers the links.
	attaches uint64
}

func startForwarding(client *gateway.Client, session *amqp.Session, peerName string) {
	f := &forwarder{client: client, peerName: peerName, session: session, lanes: map[broker.Address]*lane{}}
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
	f.client.After(sweepInterval, f.sweep)
}
