package gateway

import (
	"slices"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// A send's token is its delivery id, with these flags.
const (
	// refuseByDetach marks a send whose refusal no outcome can carry.
	refuseByDetach = 1 << 63
	transactional  = 1 << 62
	tokenFlags     = refuseByDetach | transactional
)

// producer is a link on which the peer sends.
type producer struct {
	connection *connection
	link       *amqp.Link
	anonymous  bool
	rejects    bool // the peer understands the outcome rejected
	// inlet is set if the peer is a broker that forwards.
	inlet *inlet

	// unanswered counts the messages that have used credit, from their first frame.
	unanswered int
	// runs says which transaction each unanswered send is in, oldest first.
	runs     []transactionRun
	arrival  *arrival
	deferred int // sends that wait for an upload
	// failure is why the link is about to be detached.
	failure *broker.Error
	// The anonymous relay names a refused message by its tag, so it keeps those of unanswered sends.
	tags      deliveryTags
	failedTag []byte

	// Guarded by the engine's lock.
	at        *engine.Producer
	temporary string
}

type transactionRun struct {
	last        amqp.DeliveryID
	transaction *transaction
	unanswered  int
}

func (c *connection) attachProducer(link *amqp.Link, attach *amqp.Attach) (refusal *broker.Error) {
	answer := attach.Answer()
	if answer.Target == nil {
		answer.Target = &amqp.Target{}
	}
	target := answer.Target
	// A target keeps nothing beyond its link, whatever was asked for.
	target.Durable, target.ExpiryPolicy, target.TimeoutSeconds = amqp.DurableNone, amqp.ExpiryLinkDetach, 0
	p := &producer{connection: c, link: link, anonymous: target.Address == "" && !target.Dynamic, rejects: takesRejections(attach.Source)}
	var address broker.Address
	if !p.anonymous {
		if address, refusal = addressOf(target.Address, target.Dynamic, target.Capabilities); refusal != nil {
			return refusal
		}
	}
	link.Context = p
	c.claimName(link, p)
	var outcome *broker.Error
	c.call(func(e *engine.Engine) {
		if target.Dynamic {
			if p.temporary, outcome = e.CreateTemporary(c.client, address.Kind); outcome != nil {
				return
			}
			address.Name, target.Address, target.DynamicNodeProperties = p.temporary, p.temporary, lifetime()
		}
		p.at, outcome = e.OpenProducer(c.client, p, address)
	})
	c.whenStored(func() {
		if accept(link, answer, outcome) {
			link.SetCredit(producerCredit)
		}
	})
	return nil
}

func (p *producer) transfer(in *amqp.Incoming) {
	c := p.connection
	if in.First {
		p.unanswered++
	}
	if p.anonymous && p.inlet == nil {
		p.tags.note(in)
	}
	var wrapping envelope
	if p.inlet != nil {
		in = p.inlet.unwrap(in)
		wrapping = p.inlet.envelope
	}
	if !in.First || in.More || in.Aborted || wrapping.offset > 0 || int64(len(in.Payload)) > c.options.LargeMessageSize {
		p.receivePiece(in)
		return
	}
	whole := received{id: in.ID, settled: in.Settled, wire: in.Payload, size: int64(len(in.Payload)), route: wrapping.header}
	whole.transaction, whole.fault = p.admit(in)
	p.send(&whole)
}

// admit returns a message's transaction, and any reason to refuse it whatever it holds.
func (p *producer) admit(in *amqp.Incoming) (within *transaction, fault *broker.Error) {
	if in.TxnID != nil {
		if within = p.connection.transactionFor(in.TxnID); within == nil {
			return nil, errUnknownTransaction(in.TxnID)
		}
	}
	if p.inlet != nil && in.Format != routeFormat {
		return nil, refuse(notImplemented, "the message has format %#x, and a route's link takes only %#x", in.Format, routeFormat)
	}
	if p.inlet == nil && in.Format != 0 {
		return within, refuse(notImplemented, "the message has format %#x, and only the standard format 0 is supported", in.Format)
	}
	return within, p.failure
}

// send passes a message to the engine, behind any of the link's that wait for their files.
func (p *producer) send(whole *received) {
	if p.deferred > 0 || whole.upload != nil {
		p.sendLater(*whole)
	} else {
		p.sendNow(whole)
	}
}

func (p *producer) sendNow(whole *received) {
	c := p.connection
	open := c.openBatch()
	open.sends = append(open.sends, engine.Send{Token: uint64(whole.id), Wire: whole.wire, Size: whole.size, Fault: whole.fault})
	send := &open.sends[len(open.sends)-1]
	if fault := c.describe(send, p.anonymous); send.Fault == nil {
		send.Fault = fault
	}
	if p.inlet != nil {
		send.Route, send.Fault = whole.route, routeFault(send.Fault)
	}
	if len(send.DuplicateKey) > 0 {
		start := len(open.keys)
		open.keys = append(open.keys, send.DuplicateKey...)
		send.DuplicateKey = open.keys[start:]
	}
	if whole.upload != nil {
		if send.Blob = whole.upload.blob; p.inlet != nil && send.Blob != nil {
			p.inlet.handed = append(p.inlet.handed, handedUpload{whole.id, whole.upload})
		}
	}
	if whole.buffer != nil {
		open.buffers = append(open.buffers, whole.buffer)
	}
	if whole.settled || !p.rejects {
		send.Token |= refuseByDetach
	}
	if whole.transaction != nil {
		send.Token |= transactional
		if count := len(p.runs); count == 0 || p.runs[count-1].transaction != whole.transaction {
			p.runs = append(p.runs, transactionRun{transaction: whole.transaction})
		}
		run := &p.runs[len(p.runs)-1]
		run.last = whole.id
		run.unanswered++
	}
	c.enqueue(command{kind: sendCommand, producer: p, transaction: whole.transaction, number: uint64(len(open.sends) - 1)})
}

func (p *producer) handle(event *engine.Event) {
	if p.inlet != nil && p.followUploads(event) {
		return
	}
	if event.Kind == engine.Abandoned {
		p.connection.workers.Go(event.Blob.Abort)
		return
	}
	state := amqp.State{Outcome: amqp.Accepted}
	detach := event.Kind == engine.Refused && event.Token&refuseByDetach != 0
	first := amqp.DeliveryID(event.Token &^ tokenFlags)
	for id := first; id < first+amqp.DeliveryID(event.Count); id++ {
		if event.Kind == engine.Refused {
			tag := p.tags.of(id)
			state.Outcome, state.Error = amqp.Rejected, errorAbout(tag, event.Err)
			if detach && id == first && p.failure == nil {
				p.failedTag = tag
			}
		}
		if p.tags != nil {
			delete(p.tags, id)
		}
		if event.Token&transactional != 0 {
			state.TxnID = p.answerInTransaction(id)
		}
		if !detach {
			p.link.Settle(id, state)
		}
	}
	if detach {
		p.interrupt(event.Err)
	}
	p.answered(event.Count)
}

func (p *producer) answerInTransaction(id amqp.DeliveryID) (transactionID []byte) {
	index := 0
	for index < len(p.runs)-1 && p.runs[index].last < id {
		index++
	}
	run := &p.runs[index]
	transactionID = run.transaction.id[:]
	if run.unanswered--; run.unanswered == 0 {
		p.runs = slices.Delete(p.runs, index, index+1)
	}
	return transactionID
}

// answered returns credit in large steps, and only for answered sends: a full destination that answers
// none thus stops its producer.
func (p *producer) answered(count int) {
	p.unanswered -= count
	credit := producerCredit
	if p.inlet != nil {
		credit = laneCredit
	}
	if room := credit - p.unanswered; room-int(p.link.Credit()) >= credit/4 && p.failure == nil {
		p.link.SetCredit(uint32(room))
	}
}

// interrupt detaches the link, once its earlier sends are answered.
func (p *producer) interrupt(cause *broker.Error) {
	c := p.connection
	if p.failure != nil || c.leaving {
		return
	}
	p.failure = cause
	c.afterUploads(func() {
		c.call(p.leaveEngine)
		c.whenStored(func() {
			p.link.Detach(true, errorAbout(p.failedTag, cause))
			p.loseArrival()
			c.failTransactions(sessionOf(p.link), cause)
		})
	})
}

func (p *producer) leaveEngine(e *engine.Engine) {
	if p.at != nil {
		e.CloseProducer(p.at)
	}
	if p.temporary != "" {
		e.DeleteTemporary(p.connection.client, p.temporary)
		p.temporary = ""
	}
}

func (p *producer) close(ending amqp.Ending) {
	c := p.connection
	c.releaseName(p.link, p)
	p.loseArrival()
	if ending.Cause == amqp.Failed {
		c.failTransactions(sessionOf(p.link), errSenderBrokeProtocol())
	}
	c.afterUploads(func() {
		c.call(p.leaveEngine)
		if ending.Cause == amqp.PeerDetached {
			c.whenStored(func() { p.link.Detach(false, nil) })
		}
	})
}

func errSenderBrokeProtocol() *broker.Error {
	return refuse(broker.NotAllowed, "a sender of its session broke the protocol")
}
