package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
)

// ClientOptions describes a connection.
type ClientOptions struct {
	// ID is the container id, which is the JMS client id.
	ID string
	// Sole says that no other connection may have the same ID.
	Sole bool
	Sink Sink
	// Account is charged with the memory that the client holds. With nil, Connect opens one.
	Account *budget.Account
	// MayCreate says whether using a destination may create it; nil is always.
	MayCreate func(kind broker.Kind, name string) bool
}

// Client is one connection.
type Client struct {
	ClientOptions

	connection   queue.Connection
	consumers    ordered.Table[*Consumer]
	parting      ordered.Table[*Consumer]
	transactions ordered.Table[*Transaction]
	branches     ordered.Table[*member]
	temporaries  ordered.Table[*destination]
	pulls        ordered.Table[*Pull]
	// puller is nil until it pulls for a group.
	puller    *puller
	events    []Event
	usualPost int // about the most events of a recent post
	gone      bool
	// occupations counts its commands that jobs are still carrying out.
	occupations int
	blocked     blockedList
	// While any dismissals of its blocked sends are under way, its answers are postponed.
	dismissals int
	postponed  []answer
	// fenceMemory is what its producers' fences have been charged.
	fenceMemory int64
	// recalls counts those of its consumers' messages that are unfinished. Its barriers wait for them.
	recalls  int
	barriers []answer
	// route is set if this is the connection to a target.
	route *route
}

// clientIDs counts the connections that have each client id.
type clientIDs map[string]*clientID

type clientID struct {
	connections int
	sole        bool
}

func (c clientIDs) claim(id string, sole bool) *broker.Error {
	holders := c[id]
	if holders == nil {
		holders = &clientID{sole: sole}
		c[id] = holders
	} else if holders.sole || sole {
		return broker.Refuse(broker.ClientIDTaken, "another connection has the client id %q", id)
	}
	holders.connections++
	return nil
}

func (c clientIDs) release(id string) {
	c[id].connections--
	if c[id].connections == 0 {
		delete(c, id)
	}
}

// Departure says how a client or a consumer leaves, and so what becomes of its
// unsettled messages.
type Departure uint8

// The ways to leave.
const (
	// Orderly is a detach, an end or a close. It counts against nothing.
	Orderly Departure = iota
	// Interrupted is the broker's doing. The messages are marked redelivered.
	Interrupted
	// Lost is a connection that broke, which a message may have caused.
	Lost
)

// Connect adds a client.
func (e *Engine) Connect(options ClientOptions) (*Client, *broker.Error) {
	if err := e.clientIDs.claim(options.ID, options.Sole); err != nil {
		return nil, err
	}
	if options.Account == nil {
		options.Account = e.memory.Open()
	}
	return &Client{ClientOptions: options}, nil
}

// Disconnect closes all that a client has: its consumers, producers,
// transactions and temporary destinations. Durable subscriptions and prepared transactions stay.
func (e *Engine) Disconnect(client *Client, how Departure) {
	if client.gone {
		return
	}
	client.gone = true
	e.clientIDs.release(client.ID)
	e.routes.disconnect(client)
	e.returns.disconnect(client)
	e.advertiser.unwatch(client)
	e.branches.leave(client)
	e.pulls.leave(client)
	e.blocked.dismiss(&client.blocked, client)
	client.chargeFences(-client.fenceMemory)

	var taken [][]takenMessage
	for _, transaction := range values(&client.transactions) {
		taken = append(taken, e.transactions.abandon(transaction))
	}
	e.consumers.dismiss(client, how, taken)
}
