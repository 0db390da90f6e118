package amqpfront

import (
	"slices"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

// A send's token is its delivery id, with these flags.
const (
	// refuseByDetach marks a send whose refusal no outcome can carry.
	refuseByDetach = 1 << 62
	transactional  = 1 << 61
	tokenFlags     = refuseByDetach | transactional
)

// Inlet is a link on which the peer sends messages, as a gateway.Sender.
type Inlet struct {
	// Producer is set by whoever opens it.
	Producer *gateway.Producer

	conn *Conn
	link *amqp.Link
	// format is the only message format that it takes, and credit bounds its unanswered sends.
	format uint32
	credit int
	// rejects says that the peer understands the outcome rejected.
	rejects bool

	// unanswered counts the messages that have used credit, from their first frame.
	unanswered int
	// within is the transaction of the message that is arriving, or nil.
	within *transaction
	// runs says which transaction each unanswered send is in, oldest first.
	runs   []transactionRun
	pacing linkPacer
	// The anonymous relay names a refused message by its tag, so it keeps those of unanswered sends.
	anonymous bool
	tags      deliveryTags
	failedTag []byte
}

type transactionRun struct {
	last        amqp.DeliveryID
	transaction *transaction
	unanswered  int
}

// NewInlet returns an inlet that still needs its Producer, and has given no credit.
func NewInlet(c *Conn, link *amqp.Link, format uint32, credit int) *Inlet {
	return &Inlet{conn: c, link: link, format: format, credit: credit, rejects: true, pacing: linkPacer{session: &sessionOf(link).pacer}}
}

// Options returns what the inlet needs of its Producer.
func (p *Inlet) Options(address broker.Address) gateway.ProducerOptions {
	// A client can take an outcome only at a message's end, and the alternative costs it the link.
	return gateway.ProducerOptions{Address: address, Patient: true, Pacer: &p.pacing}
}

// Open answers the attach.
func (p *Inlet) Open(answer amqp.Attach, refusal *broker.Error) {
	if Answer(p.link, answer, refusal) {
		p.link.SetCredit(uint32(p.credit))
	}
}

func (c *Conn) attachProducer(link *amqp.Link, attach *amqp.Attach) (refusal *broker.Error) {
	answer := attach.Answer()
	if answer.Target == nil {
		answer.Target = &amqp.Target{}
	}
	target := answer.Target
	// A target keeps nothing beyond its link, whatever was asked for.
	target.Durable, target.ExpiryPolicy, target.TimeoutSeconds = amqp.DurableNone, amqp.ExpiryLinkDetach, 0
	p := NewInlet(c, link, 0, gateway.MaxUnanswered)
	p.rejects = takesRejections(attach.Source)
	p.anonymous = target.Address == "" && !target.Dynamic
	var address broker.Address
	if !p.anonymous {
		address, refusal = addressOf(target.Address, target.Dynamic, target.Capabilities)
		if refusal != nil {
			return refusal
		}
	}
	options := p.Options(address)
	options.Temporary = target.Dynamic
	if earlier, ok := c.links.holderOf(link).(*Inlet); ok {
		options.Replaces = earlier.Producer
	}
	p.Producer, refusal = c.Client.OpenProducer(options, p, func(temporary string, refusal *broker.Error) {
		if temporary != "" {
			target.Address = temporary
			target.DynamicNodeProperties = lifetime()
		}
		p.Open(answer, refusal)
	})
	if refusal != nil {
		return refusal
	}
	link.Context = p
	c.links.claimName(link, p)
	return nil
}

// Transfer implements Inbound.
func (p *Inlet) Transfer(in *amqp.Incoming) { p.TransferForwarded(in, nil, 0) }

// TransferForwarded is Transfer with the Route and the Offset of a gateway.Piece.
func (p *Inlet) TransferForwarded(in *amqp.Incoming, route []byte, offset int64) {
	if in.First {
		p.countUnanswered(1)
		p.within = nil
	} else if !p.Producer.Receiving() {
		return // it was cut off
	}
	if p.anonymous {
		p.tags.note(in)
	}
	if in.Aborted {
		p.abort(in.ID)
		return
	}
	piece := gateway.Piece{Token: uint64(in.ID), First: in.First, Last: !in.More, Data: in.Payload, Route: route, Offset: offset}
	if in.First && in.Format != p.format {
		piece.Fault = p.errFormat(in.Format)
	}
	if in.TxnID != nil && p.within == nil && !p.enlist(in) {
		piece.Fault = errUnknownTransaction(in.TxnID)
	}
	if p.within != nil {
		piece.Transaction = p.within.Transaction
		piece.Token |= transactional
	}
	if in.Settled || !p.rejects {
		piece.Token |= refuseByDetach
	}
	p.pacing.frameSize = in.LongFrameSize
	p.Producer.Receive(&piece)
}

func (p *Inlet) errFormat(format uint32) *broker.Error {
	if p.format == 0 {
		return broker.Refuse(broker.NotImplemented, "the message has format %#x, and only the standard format 0 is supported", format)
	}
	return broker.Refuse(broker.NotImplemented, "the message has format %#x, and a route's link takes only %#x", format, p.format)
}

// enlist puts the arriving message in its transaction, and reports whether that is open.
func (p *Inlet) enlist(in *amqp.Incoming) bool {
	p.within = p.conn.transactions.find(in.TxnID)
	if p.within == nil {
		return false
	}
	if count := len(p.runs); count == 0 || p.runs[count-1].transaction != p.within {
		p.runs = append(p.runs, transactionRun{transaction: p.within})
	}
	run := &p.runs[len(p.runs)-1]
	run.last = in.ID
	run.unanswered++
	return true
}

// delist takes a send out of its run, and returns the id of its transaction.
func (p *Inlet) delist(id amqp.DeliveryID) (transactionID []byte) {
	index := 0
	for index < len(p.runs)-1 && p.runs[index].last < id {
		index++
	}
	run := &p.runs[index]
	transactionID = run.transaction.id[:]
	run.unanswered--
	if run.unanswered == 0 {
		p.runs = slices.Delete(p.runs, index, index+1)
	}
	return transactionID
}

func (p *Inlet) abort(id amqp.DeliveryID) {
	p.Producer.Abort()
	if p.within != nil {
		p.delist(id)
	}
	p.returnCredit(1)
}

// Answered implements gateway.Sender.
func (p *Inlet) Answered(answer gateway.Answer) {
	first := amqp.DeliveryID(answer.Token &^ tokenFlags)
	detach := answer.Refusal != nil && (answer.Cut || answer.Token&refuseByDetach != 0)
	if detach && !p.Producer.Interrupted() {
		p.failedTag = p.tags.of(first)
	}
	for id := first; id < first+amqp.DeliveryID(answer.Count); id++ {
		state := amqp.State{Outcome: amqp.Accepted}
		if answer.Refusal != nil {
			state = amqp.State{Outcome: amqp.Rejected, Error: errorAbout(p.tags.of(id), answer.Refusal)}
		}
		p.tags.forget(id)
		if answer.Token&transactional != 0 {
			state.TxnID = p.delist(id)
		}
		if !detach {
			p.link.Settle(id, state)
		}
	}
	if detach {
		p.Producer.Interrupt(answer.Refusal)
	}
	p.returnCredit(answer.Count)
}

// returnCredit does so in large steps, and only for answered sends: a full destination that answers none
// thus stops its producer.
func (p *Inlet) returnCredit(answered int) {
	p.countUnanswered(-answered)
	room := p.credit - p.unanswered
	if room-int(p.link.Credit()) >= p.credit/4 && !p.Producer.Interrupted() {
		p.link.SetCredit(uint32(room))
	}
}

// Interrupted implements gateway.Sender.
func (p *Inlet) Interrupted(cause *broker.Error) {
	p.link.Detach(true, errorAbout(p.failedTag, cause))
	p.conn.transactions.failSession(sessionOf(p.link), cause)
}

// Detached implements Endpoint.
func (p *Inlet) Detached(ending amqp.Ending) {
	p.conn.links.releaseName(p.link, p)
	if ending.Cause == amqp.Failed {
		p.conn.transactions.failSession(sessionOf(p.link), broker.Refuse(broker.NotAllowed, "a sender of its session broke the protocol"))
	}
	p.Producer.Close(func() {
		// A message that the link's end has broken off is never answered.
		p.countUnanswered(-p.unanswered)
		if ending.Cause == amqp.PeerDetached {
			p.link.Detach(false, nil)
		}
	})
}
