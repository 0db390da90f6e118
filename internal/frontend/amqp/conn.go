package amqpfront

import (
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

// Conn implements gateway.Conn over the state machine of one AMQP connection, whose amqp.Handler it is.
type Conn struct {
	amqp.NopHandler

	Client *gateway.Client
	Wire   *amqp.Conn
	// Extended is the Extension's.
	Extended any

	protocol *Protocol // nil if this broker dialled
	output   amqp.Output
	product  string // as the peer's open names it
	// closeError takes the place of the gateway's cause, for a fault that only AMQP has.
	closeError   *amqp.Error
	unseenDrains int
	// unansweredSize is the memory of its inlets' unanswered sends.
	unansweredSize int

	maxSessions, openSessions int
	lastSession               uint64
	links                     links
	transactions              transactions
}

// NewConn returns a connection that still needs its Wire.
func NewConn(client *gateway.Client) *Conn {
	return &Conn{Client: client, maxSessions: amqp.DefaultChannelMax + 1, transactions: transactions{prefix: client.ID()}}
}

// Input implements gateway.Conn, as do the other methods in this file.
func (c *Conn) Input(data []byte) (used int) {
	used = c.Wire.Input(data)
	c.closeFaultyLinks()
	return used
}

func (c *Conn) Congested() bool { return c.Wire.Congested() || c.unseenDrains > maxUnseenDrains }

func (*Conn) Multiplexes() bool { return true }

func (c *Conn) Interleaves() bool { return len(c.links.named) > 1 }

func (c *Conn) Pending() bool { return c.Wire.Pending() }

func (c *Conn) QueuedSize() int { return c.Wire.QueuedSize() }

func (c *Conn) Output() [][]byte {
	c.Wire.Output(&c.output)
	c.unseenDrains = 0
	c.closeFaultyLinks()
	return c.output.Vectors()
}

func (c *Conn) OutputMemory() int { return c.output.Memory() }

func (c *Conn) Release() { c.output.Release() }

func (c *Conn) Tick(now time.Time) { c.Wire.Tick(now) }

func (c *Conn) TickInterval() time.Duration { return c.Wire.TickInterval() }

func (c *Conn) Touch() { c.Wire.Touch() }

func (c *Conn) Depart(orderly bool) {
	for _, each := range c.links.named {
		if receiver, ok := each.(*consumer); ok && orderly {
			receiver.followDefaultOutcome(amqp.PeerClosed)
		}
	}
}

func (c *Conn) Close(cause *broker.Error) {
	if c.closeError == nil {
		c.closeError = connectionError(cause)
	}
	c.Wire.Close(c.closeError)
}

func (c *Conn) Abort(cause error) { c.Wire.Abort(cause) }

func (c *Conn) Count() (sessions, links int) { return c.openSessions, len(c.links.attached) }
