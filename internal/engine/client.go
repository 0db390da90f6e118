package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// EventKind says what an Event is.
type EventKind uint8

// The kinds of event. Those of one consumer come in order.
const (
	// Confirmed says that the sends with the tokens from Token to
	// Token+Count-1 are stored, or that the Commit or Rollback with Token is done.
	Confirmed EventKind = iota
	// Refused says that the send or Commit with Token failed, for Err. It may
	// overtake the confirmations of earlier sends.
	Refused
	// Delivered carries Delivery and Body. The receiver must release Body,
	// whatever has become of the link.
	Delivered
	// Drained ends the drain that Flow asked for with Token.
	Drained
	// Evicted says that the engine has closed the consumer, for Err.
	Evicted
	// Stored answers Barrier.
	Stored
	// Abandoned hands back the Blob of a send that stored none. The receiver
	// must abort it, which is I/O.
	Abandoned
	// Changed answers Watch.
	Changed
	// Pending says that the *Lane in Link has messages and no consumer.
	Pending
)

// Event is something that a client must be told.
type Event struct {
	Kind     EventKind
	Link     any // as given with the producer, the consumer or the command
	Token    uint64
	Count    int
	Err      *broker.Error
	Delivery queue.Delivery
	Body     store.Body
	Blob     *store.Blob
	hop      hop
}

// Outlet takes a client's events.
type Outlet interface {
	// Post is called by the engine's owner, so it must neither block nor call
	// the engine. It keeps events, and returns an empty slice for the engine to
	// fill next, or nil. Events may follow Disconnect: the last is the answer
	// to a Barrier made after it.
	Post(events []Event) (spare []Event)
}

// ClientOptions describes a connection.
type ClientOptions struct {
	// ID is the container id, which is the JMS client id.
	ID string
	// Sole says that no other connection may have the same ID.
	Sole   bool
	Outlet Outlet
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
	temporaries  ordered.Table[*destination]
	events       []Event
	gone         bool
	route        *route
}

type clientID struct {
	connections int
	sole        bool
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
	holders := e.clientIDs[options.ID]
	if holders == nil {
		holders = &clientID{sole: options.Sole}
		e.clientIDs[options.ID] = holders
	} else if holders.sole || options.Sole {
		return nil, broker.Refuse(broker.ClientIDTaken, "another connection has the client id %q", options.ID)
	}
	holders.connections++
	return &Client{ClientOptions: options}, nil
}

// Disconnect closes all that a client has: its consumers, producers,
// transactions and temporary destinations. Durable subscriptions stay.
func (e *Engine) Disconnect(client *Client, how Departure) {
	if client.gone {
		return
	}
	client.gone = true
	if holders := e.clientIDs[client.ID]; holders.connections == 1 {
		delete(e.clientIDs, client.ID)
	} else {
		holders.connections--
	}
	e.leaveNetwork(client)
	e.dropBlocked(func(send *blockedSend) bool { return send.producer.client == client }, errProducerClosed())
	for _, consumer := range values(&client.parting) {
		e.finishParting(consumer)
	}
	consumers := values(&client.consumers)
	for _, consumer := range consumers {
		e.detach(consumer)
	}
	outcome := outcomeOf(how, client)
	client.connection.NoteLoss()
	for _, transaction := range values(&client.transactions) {
		consumers = append(consumers, e.abandon(transaction, how)...)
	}
	for _, consumer := range consumers {
		e.recall(consumer, outcome)
	}
	for _, temporary := range values(&client.temporaries) {
		e.delete(temporary)
	}
}

func outcomeOf(how Departure, client *Client) queue.Outcome {
	switch {
	case how == Orderly:
		return queue.Unseen
	case how == Interrupted:
		return queue.Interrupted
	case client.connection.Unsettled() == 1:
		return queue.LostAlone
	default:
		return queue.Lost
	}
}

func values[V any](table *ordered.Table[V]) []V {
	all := make([]V, 0, table.Len())
	for _, each := range table.All() {
		all = append(all, each)
	}
	return all
}

// emit adds an empty event to a client's next post.
func (e *Engine) emit(client *Client, link any) *Event {
	if len(client.events) == 0 {
		e.touched = append(e.touched, client)
	}
	client.events = append(client.events, Event{Link: link})
	return &client.events[len(client.events)-1]
}

func (e *Engine) emitAnswer(answer *waiter) {
	event := e.emit(answer.client, answer.link)
	event.Kind, event.Token, event.Count = answer.kind, answer.token, answer.count
}

func (e *Engine) emitRefusal(client *Client, link any, token uint64, cause *broker.Error) {
	event := e.emit(client, link)
	event.Kind, event.Token, event.Count, event.Err = Refused, token, 1, cause
}

// confirm posts Confirmed once all that is appended has been applied.
func (e *Engine) confirm(client *Client, link any, token uint64) {
	if count := len(e.log.waiting); count > 0 {
		last := &e.log.waiting[count-1]
		// A range that the next flush would end is not stretched into the one after.
		if last.consumer == nil && last.kind == Confirmed && last.link == link && last.token+uint64(last.count) == token &&
			last.sequence > e.log.stepped {
			last.sequence = e.horizon()
			e.log.awaited = last.sequence
			last.count++
			return
		}
	}
	e.wait(waiter{client: client, kind: Confirmed, link: link, token: token, count: 1})
}

func (e *Engine) post() {
	for _, client := range e.touched {
		client.events = client.Outlet.Post(client.events)[:0]
	}
	clear(e.touched)
	e.touched = e.touched[:0]
	e.log.stepped = e.log.appended
}
