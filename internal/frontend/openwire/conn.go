package openwirefront

import (
	"fmt"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// conn implements gateway.Conn for one connection.
type conn struct {
	protocol *Protocol
	client   *gateway.Client
	frames   frames
	incoming incoming
	outgoing outgoing
	output   serial.Output
	// held is set while a command waits for an answer, and the later ones with it.
	held bool

	terms     terms
	keepAlive keepAlive
	// id is empty until the client has given it.
	id       openwire.ConnectionID
	labels   broker.Labels
	failover failover
	// opening is the ConnectionInfo until it is answered, and closing the connection's RemoveInfo.
	opening, closing *openwire.Header

	sessions     sessions
	producers    producers
	consumers    consumers
	advisories   advisories
	transactions transactions
}

func newConn(protocol *Protocol, client *gateway.Client) *conn {
	c := &conn{protocol: protocol, client: client}
	c.incoming.inbound.Names = &names{conn: c}
	c.outgoing.outbound.Names = c.incoming.inbound.Names
	c.sessions.conn = c
	c.producers.conn = c
	c.consumers.conn = c
	c.advisories.conn = c
	c.transactions.conn = c
	c.transactions.watch.conn = c
	return c
}

// Input implements gateway.Conn, as do the other exported methods in this file.
func (c *conn) Input(data []byte) (used int) {
	if len(data) > 0 {
		c.keepAlive.heard.Note()
	}
	// What the client has heard of through another connection must reach this one before any later response.
	c.advisories.catchUp()
	used = c.readFrames(data)
	c.consumers.flow()
	return used
}

// take acts on any command but a message, which comes through incoming.
func (c *conn) take(command openwire.Command) {
	header := *command.CommandHeader()
	switch command := command.(type) {
	case *openwire.WireFormatInfo:
		c.negotiate(command)
	case *openwire.KeepAliveInfo:
		c.failover.endReplay()
		if header.ResponseRequired {
			c.write(&openwire.KeepAliveInfo{})
		}
	case *openwire.ShutdownInfo:
		c.client.Leave(nil)
	case *openwire.ConnectionControl, *openwire.Flush:
		c.answer(header, nil)
	case *openwire.Response:
		// After a failover the client sends one in place of each step of a transaction that had no answer.
		c.answer(header, nil)
	case *openwire.ConnectionInfo:
		c.connect(command)
	case *openwire.BrokerInfo:
		c.fail(errNetwork)
	default:
		if c.isOpen(command) {
			c.act(command)
		}
	}
}

var errNetwork = broker.Refuse(broker.NotImplemented, "Towline joins no network of ActiveMQ brokers: bridge the two with a client, or use Towline's routing")

// isOpen refuses a command that comes before the login, or after the close.
func (c *conn) isOpen(command openwire.Command) bool {
	open := c.id != "" && c.closing == nil
	if !open {
		c.answer(*command.CommandHeader(), broker.Refuse(broker.OutOfOrder, "%v needs an open connection, which ConnectionInfo makes", command.Type()))
	}
	return open
}

func (c *conn) act(command openwire.Command) {
	switch command := command.(type) {
	case *openwire.MessageAck:
		c.consumers.acknowledge(command)
	case *openwire.MessagePull:
		c.consumers.pull(command)
	case *openwire.TransactionInfo:
		c.transactions.take(command)
	case *openwire.SessionInfo:
		_, refusal := c.sessions.open(command.Session)
		c.answer(command.Header, refusal)
	case *openwire.ProducerInfo:
		c.producers.open(command)
	case *openwire.ConsumerInfo:
		c.consumers.open(command)
	case *openwire.ConsumerControl:
		c.consumers.control(command)
	case *openwire.RemoveInfo:
		c.remove(command)
	case *openwire.RemoveSubscriptionInfo:
		c.consumers.unsubscribe(command)
	case *openwire.DestinationInfo:
		c.changeDestination(command)
	default:
		c.answer(*command.CommandHeader(), broker.Refuse(broker.NotAllowed, "only a broker sends %v", command.Type()))
	}
}

// remove takes an unknown id for one that is closed already, as it may be after a failover.
func (c *conn) remove(info *openwire.RemoveInfo) {
	// A replay removes the producers that had closed inside a transaction, and then goes on with the next one.
	if _, isProducer := info.Object.(openwire.ProducerID); !isProducer {
		c.failover.endReplay()
	}
	header := info.Header
	switch id := info.Object.(type) {
	case openwire.ConnectionID:
		c.disconnect(header, info.LastDelivered)
		return
	case openwire.SessionID:
		c.sessions.close(id.Value, info.LastDelivered)
	case openwire.ConsumerID:
		c.advisories.unsubscribe(id)
		if found := c.consumers.find(id); found != nil {
			found.close(info.LastDelivered, true)
		}
	case openwire.ProducerID:
		if found := c.producers.find(id); found != nil {
			found.close()
		}
	}
	c.confirm(header)
}

// hold stops the input until resume is called.
func (c *conn) hold() (resume func()) {
	c.held = true
	resumeReader := c.client.HoldInput()
	return func() {
		c.held = false
		resumeReader()
	}
}

// fail ends a connection that cannot go on.
func (c *conn) fail(cause *broker.Error) {
	c.client.LogFailure(cause, false)
	c.client.Leave(cause)
}

func (c *conn) Congested() bool {
	return c.producers.awaitAnswers() || c.output.Size() > serial.MaxUnread
}

// Multiplexes is false, and so is Interleaves: nothing can pass a frame that has begun.
func (*conn) Multiplexes() bool { return false }

func (*conn) Interleaves() bool { return false }

func (c *conn) Pending() bool { return c.output.Pending() || c.advisories.pending() }

// QueuedSize is 0, since all that a consumer is sent goes into the next Output.
func (*conn) QueuedSize() int { return 0 }

func (c *conn) Output() [][]byte {
	c.advisories.catchUp()
	c.outgoing.endRound()
	if c.output.Pending() {
		c.keepAlive.spoke.Note()
	}
	return c.output.Take()
}

func (c *conn) OutputMemory() int { return c.output.Memory() }

func (c *conn) Release() { c.output.Release() }

func (c *conn) Tick(now time.Time) {
	c.checkKeepAlive(now)
	c.producers.checkStall(now)
}

func (c *conn) TickInterval() time.Duration {
	return min(c.keepAlive.tickInterval(), serial.StallLimit(c.client)/4)
}

func (c *conn) Touch() { c.keepAlive.heard.Note() }

// Depart concerns the consumers that the client has not closed, and of which it has not said what it saw.
func (c *conn) Depart(orderly bool) {
	if !orderly {
		return
	}
	for _, each := range c.consumers.byID {
		each.inGateway.Reached()
	}
}

func (c *conn) Close(cause *broker.Error) {
	switch {
	case cause == nil && c.closing != nil && c.producers.unanswered == 0:
		c.answer(*c.closing, nil)
	case cause == nil || !c.terms.agreed || c.failover.hides(cause):
	case c.opening != nil:
		c.refuseLogin(*c.opening, cause)
	default:
		c.report(c.exceptionOf(cause))
	}
	c.output.Close()
}

func (c *conn) Abort(cause error) {
	if !c.client.Leaving() {
		c.client.Lose(nil)
		c.client.LogFailure(fmt.Errorf("the connection ended without being closed: %w", cause), true)
	}
}

func (c *conn) Count() (sessions, links int) {
	return len(c.sessions.byID), len(c.producers.byID) + len(c.consumers.byID)
}
