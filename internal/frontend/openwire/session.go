package openwirefront

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/openwire"
)

// connectionSession has the consumers that belong to a connection itself. No SessionInfo opens it.
const connectionSession = -1

// linkID is a producer's or a consumer's id, without that of its connection.
type linkID struct{ session, value int64 }

// session has the links that close with it.
type session struct {
	producers map[int64]*producer
	consumers map[int64]*consumer
}

// sessions is a connection's table of them.
type sessions struct {
	conn *conn
	byID map[int64]*session
}

// open may be repeated, as it is when a failover interrupts it.
func (all *sessions) open(id openwire.SessionID) (*session, *broker.Error) {
	c := all.conn
	switch found := all.byID[id.Value]; {
	case id.Connection != c.id:
		return nil, broker.Refuse(broker.OutOfOrder, "the session belongs to the connection %.100q, and this is %q", id.Connection, c.id)
	case found != nil:
		return found, nil
	case len(all.byID) >= c.protocol.MaxSessions:
		return nil, broker.Refuse(broker.LimitExceeded, "the connection has its limit of %d sessions (limits.max_sessions)", c.protocol.MaxSessions)
	}
	if refusal := c.client.Reserve(sessionSize); refusal != nil {
		return nil, refusal
	}
	if all.byID == nil {
		all.byID = map[int64]*session{}
	}
	added := &session{producers: map[int64]*producer{}, consumers: map[int64]*consumer{}}
	all.byID[id.Value] = added
	return added, nil
}

// admitLink returns the session for a new link, whose memory it reserves. The client does not wait for a
// SessionInfo's answer, so a session that was refused is refused here again.
func (all *sessions) admitLink(id openwire.SessionID, size int) (*session, *broker.Error) {
	c := all.conn
	within, refusal := all.open(id)
	if refusal != nil {
		return nil, refusal
	}
	if len(c.producers.byID)+len(c.consumers.byID) >= c.protocol.MaxLinks {
		return nil, broker.Refuse(broker.LimitExceeded, "the connection has its limit of %d producers and consumers (limits.max_links)", c.protocol.MaxLinks)
	}
	return within, c.client.Reserve(size)
}

// close takes the number of the last dispatch that any of the session's consumers gave to the application.
func (all *sessions) close(id, lastDelivered int64) {
	closed := all.byID[id]
	if closed == nil {
		return
	}
	for _, each := range closed.consumers {
		each.close(lastDelivered, each.ledger.numbered(lastDelivered) != nil)
	}
	for _, each := range closed.producers {
		each.close()
	}
	all.conn.advisories.unsubscribeSession(id)
	delete(all.byID, id)
	all.conn.client.Unreserve(sessionSize)
}
