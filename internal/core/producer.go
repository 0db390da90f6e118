package core

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

type producer struct {
	at *engine.Producer
	// temporary is the destination that was made for it, and ends with it.
	temporary string
	copies    bool
}

// OpenProducer adds a producer, which is anonymous if its address has no name.
type OpenProducer struct {
	ID      ID
	Address broker.Address
	// Temporary makes a destination of the address's kind for the producer, and answers with its Name.
	Temporary bool
	// Forwarded says that the sends come from another broker, and have a Route.
	Forwarded bool
	// Identity has the sends that come with a Sequence stored once, on whatever connections they come.
	Identity broker.ProducerID
	// Receipts has the topics that it sends to retain their messages. A send that is stored is then confirmed
	// with its Receipt. In a transaction that comes with the commit, for the first such send. Each message must name its topic.
	Receipts bool
	// Copies says that it sends only to pull groups' retry and dead-letter topics, and has the core check its right to.
	Copies bool
}

func (r OpenProducer) run(c *client) (answer Answer) {
	if r.Temporary {
		answer = CreateTemporary{Kind: r.Address.Kind}.run(c)
		if answer.Err != nil {
			return answer
		}
		r.Address.Name = answer.Name
	}
	open := c.engine.OpenProducer
	if r.Forwarded {
		open = c.engine.OpenRouteProducer
	}
	at, refusal := open(c.at, r.ID, r.Address)
	if refusal != nil {
		c.deleteTemporary(answer.Name)
		return Answer{Err: refusal}
	}
	at.Identify(r.Identity)
	if r.Receipts {
		at.WantReceipts()
	}
	c.producers[r.ID] = &producer{at: at, temporary: answer.Name, copies: r.Copies}
	return answer
}

// StopProducer refuses a producer's sends that a full destination blocks, and deletes its temporary
// destination. Later sends are still answered, since a refusal must fail its transaction.
type StopProducer struct{ ID ID }

func (r StopProducer) run(c *client) Answer {
	if stopped := c.producers[r.ID]; stopped != nil {
		c.engine.CloseProducer(stopped.at)
		c.deleteTemporary(stopped.temporary)
		stopped.temporary = ""
	}
	return Answer{}
}

// RefuseBlocked refuses a producer's sends that a full destination blocks, and leaves it open.
type RefuseBlocked struct{ ID ID }

func (r RefuseBlocked) run(c *client) Answer {
	if impatient := c.producers[r.ID]; impatient != nil {
		c.engine.RefuseBlocked(impatient.at)
	}
	return Answer{}
}

// CloseProducer stops a producer and forgets it.
type CloseProducer struct{ ID ID }

func (r CloseProducer) run(c *client) Answer {
	StopProducer(r).run(c)
	delete(c.producers, r.ID)
	return Answer{}
}

// ForgetProducers drops the sequences of identified producers that will send nothing again.
type ForgetProducers []broker.ProducerID

func (r ForgetProducers) run(c *client) Answer {
	for _, id := range r {
		c.engine.ForgetProducer(id)
	}
	return Answer{}
}

func (c *client) deleteTemporary(name string) {
	if name != "" {
		c.engine.DeleteTemporary(c.at, name)
	}
}

func (c *client) send(from ID, send *Send) {
	sender := c.producers[from]
	if sender == nil {
		c.refuseStray(from, send)
		return
	}
	if sender.copies {
		c.admitCopy(send)
	}
	c.engine.Send(sender.at, &engine.Send{
		Token: send.Token, Transaction: c.transaction(send.Transaction), To: send.To, Wire: send.Wire, Blob: send.Blob,
		Fault: send.Fault, Denied: send.Denied, Route: send.Route, DropsLateReply: send.DropsLateReply, Sequence: send.Sequence,
		Size: send.Size, Durable: send.Durable, Priority: send.Priority, Partition: send.Partition, Expires: send.Expires, Due: send.Due, Scheduled: send.Scheduled,
		Group: send.Group, ClosesGroup: send.ClosesGroup, Ordering: send.Ordering, DuplicateKey: send.DuplicateKey,
	})
}

// refuseStray answers a send whose producer was refused, or is closed.
func (c *client) refuseStray(from ID, send *Send) {
	refusal := broker.Refuse(broker.NotAllowed, "the message's producer is not open")
	FailTransaction{send.Transaction, refusal}.run(c)
	if send.Blob != nil {
		c.mailbox.postOne(Event{Kind: Abandoned, Link: from, Blob: send.Blob})
	}
	c.mailbox.postOne(Event{Kind: Refused, Link: from, Token: send.Token, Count: 1, Err: refusal})
}
