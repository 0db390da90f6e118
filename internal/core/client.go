package core

import (
	"cmp"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// ClientOptions describes a client.
type ClientOptions struct {
	// Name is the JMS client id.
	Name string
	// Sole says that no other client may have the same Name.
	Sole bool
	// User is checked where only the core knows what an address means. It is nil for a broker that this
	// one has dialled, which opens nothing that needs a check.
	User    *auth.User
	Mailbox *Mailbox
	// Account is charged with the memory that the client holds in the core. It may be nil.
	Account *budget.Account
}

// Departure says how a client leaves, and so what becomes of its unsettled messages.
type Departure = engine.Departure

// The ways to leave.
const (
	Orderly     = engine.Orderly
	Interrupted = engine.Interrupted
	Lost        = engine.Lost
)

// clients is the table of those that are connected. The core's lock guards it, and all that it leads to.
type clients struct {
	engine *engine.Engine
	byID   map[ClientID]*client
	// subscribers has the consumers of unshared durable subscriptions.
	subscribers map[subscriberName]*consumer
	// described is the latest answer to DescribeNetwork, or nil.
	described *Description
}

func newClients(e *engine.Engine) clients {
	return clients{engine: e, byID: map[ClientID]*client{}, subscribers: map[subscriberName]*consumer{}}
}

// client turns one client's ids into the engine's objects, and the engine's events into plain ones.
type client struct {
	all     *clients
	engine  *engine.Engine
	id      ClientID
	at      *engine.Client
	user    *auth.User
	mailbox *Mailbox
	gone    bool
	demand  demand

	producers    map[ID]*producer
	consumers    map[ID]*consumer
	transactions map[ID]*engine.Transaction
	lanes        map[broker.Address]*lane
	routeUp      bool
	// pulls has those that are not yet answered, by token.
	pulls map[uint64]*engine.Pull
	// refusedJoins has why each is in no branch.
	refusedJoins map[ID]*broker.Error
	reconnected  bool
}

// connect returns nil if the client is refused.
func (all *clients) connect(id ClientID, options *ClientOptions, token uint64) *client {
	added := &client{
		all: all, engine: all.engine, id: id, user: options.User, mailbox: options.Mailbox,
		producers: map[ID]*producer{}, consumers: map[ID]*consumer{}, transactions: map[ID]*engine.Transaction{},
	}
	var answer Answer
	added.at, answer.Err = all.engine.Connect(engine.ClientOptions{ID: options.Name, Sole: options.Sole, Sink: added, Account: options.Account, MayCreate: added.mayCreate})
	options.Mailbox.postOne(Event{Kind: Answered, Token: token, Answer: &answer})
	if answer.Err != nil {
		return nil
	}
	all.byID[id] = added
	return added
}

func (c *client) mayCreate(kind broker.Kind, name string) bool {
	if c.user == nil || c.user.May(auth.Create, name) {
		return true
	}
	return kind == broker.Topic && c.rights().check(auth.Create, name) == nil
}

func (c *client) run(batch *Batch, next *command) {
	switch next.kind {
	case sendCommand:
		c.send(next.link, &batch.sends[next.number])
	case settleCommand:
		c.settle(next.link, next.number, &next.settlement)
	case flowCommand:
		if to := c.consumers[next.link]; to != nil {
			c.engine.Flow(to.at, next.grant, next.number)
		}
	case barrierCommand:
		if to := c.consumers[next.link]; to != nil {
			c.engine.Barrier(c.at, to, next.number)
		}
	case requestCommand:
		next.request.run(c)
	default:
		c.ask(next.request, next.number)
	}
}

func (c *client) ask(request Request, token uint64) {
	answer := new(Answer)
	if request != nil {
		*answer = request.run(c)
	}
	c.engine.Barrier(c.at, answer, token)
}

// Post implements engine.Sink.
func (c *client) Post(events []engine.Event) []engine.Event {
	c.mailbox.post(len(events), func(to *posts) {
		others := 0
		for index := range events {
			c.translate(&events[index], to)
			if events[index].Kind != engine.Delivered {
				others++
			}
		}
		if !c.gone {
			to.charge(c.at.Account, others)
		}
	})
	clear(events)
	return events
}

func (c *client) translate(from *engine.Event, to *posts) {
	event := extend(&to.events)
	event.Kind = eventKinds[from.Kind]
	event.Token = from.Token
	event.Count = from.Count
	event.Err = from.Err
	event.Blob = from.Blob
	event.Receipt = from.Receipt
	switch link := from.Link.(type) {
	case *consumer:
		event.Link = link.id
		event.Delivery = from.Delivery
		event.Source = from.Source
		event.Body = from.Body
		event.Last = from.Last
		if link.lane != nil && from.Kind == engine.Delivered {
			event.Route = to.keepRoute(from)
		}
	case ID:
		event.Link = link
		if from.Kind == engine.Ended {
			delete(c.transactions, link)
		}
	case *engine.Verdict:
		event.Kind = Answered
		event.Answer = &Answer{Err: cmp.Or(from.Err, link.Err), ReadOnly: link.ReadOnly}
	case *Answer:
		event.Kind = Answered
		event.Answer = link
	case *engine.Pull:
		event.Answer = c.answerPull(link)
	case *engine.Lane:
		event.Lane = c.offerLane(link)
	}
}

// Disconnect closes all that a client has. Durable subscriptions stay.
type Disconnect struct{ How Departure }

func (r Disconnect) run(c *client) Answer {
	// No application has seen what is still in the mailbox, so it must not be taken for lost.
	c.mailbox.peek(func(event *Event) {
		if event.Kind == Delivered {
			c.settle(event.Link, event.Delivery.Position, &Settlement{Outcome: queue.Unseen})
		}
	})
	for _, each := range c.consumers {
		each.unclaim()
	}
	c.engine.Disconnect(c.at, r.How)
	c.gone = true
	delete(c.all.byID, c.id)
	return Answer{}
}

// ReplaceUser gives a client new permissions, and evicts the consumers that they do not allow.
type ReplaceUser struct{ User *auth.User }

func (r ReplaceUser) run(c *client) Answer {
	c.user = r.User
	for _, each := range c.consumers {
		if refusal := each.checkPermits(); refusal != nil {
			c.engine.Interrupt(each.at, refusal)
		}
		c.engine.ReviewWildcards(each.at)
	}
	return Answer{}
}
