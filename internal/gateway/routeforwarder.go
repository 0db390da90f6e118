package gateway

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/engine"
)

// forwarder sends the engine's lanes over a connection between brokers. The side that dialled has one for
// all that goes to its target, and the other side has one for the replies that go back.
type forwarder struct {
	*connection
	// peerName names the other broker in the log.
	peerName string
	session  *amqp.Session
	lanes    map[*engine.Lane]*lane
	// attaches numbers the links.
	attaches uint64
}

func (c *connection) startForwarding(session *amqp.Session, peerName string) {
	c.forwarder = &forwarder{connection: c, peerName: peerName, session: session, lanes: map[*engine.Lane]*lane{}}
	c.postAfter(sweepInterval, c.forwarder.sweep)
}

// outletOf returns nil unless the link is the sending end of a lane.
func outletOf(link *amqp.Link) *outlet {
	if k, ok := link.Context.(*consumer); ok {
		return k.outlet
	}
	return nil
}

func (f *forwarder) offer(source *engine.Lane) {
	l := f.lanes[source]
	if l == nil {
		l = &lane{forwarder: f, source: source}
		f.lanes[source] = l
	}
	l.pending, l.used = true, true
	l.proceed()
}

// sweep detaches the lanes that have been idle since the last sweep, and forgets those that are detached.
func (f *forwarder) sweep() {
	for source, l := range f.lanes {
		switch current := l.current; {
		case l.used || l.pending || l.resting:
			l.used = false
		case current == nil:
			delete(f.lanes, source)
		case !current.consumer.listed && current.consumer.link.Unsettled() == 0:
			current.halt("")
		}
	}
	f.postAfter(sweepInterval, f.sweep)
}
