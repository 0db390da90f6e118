package gateway

import (
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// Sender is a front end's side of a Producer.
type Sender interface {
	// Answered reports what became of sends. Each message that ended, or was cut off, is answered once.
	Answered(Answer)
	// Interrupted reports that the producer takes no more, once its earlier sends are answered.
	Interrupted(cause *broker.Error)
}

// Answer says that the sends from Token to Token+Count-1 are stored, or refused. A refusal may overtake
// the answers to earlier sends, and so may any answer while a full destination blocks those.
type Answer struct {
	Token   uint64
	Count   int
	Refusal *broker.Error
	// Cut says that the message was refused before its end, and that the rest of it is ignored.
	Cut bool
	// Receipt says where a stored message is retained, if its producer wants Receipts and it is.
	Receipt *Receipt
}

// cutFlag marks the token of a message that was cut off. A front end's tokens leave it clear.
const cutFlag = 1 << 63

// ProducerOptions describes a producer.
type ProducerOptions struct {
	// Address has no name if each message says where it goes. That is an anonymous producer.
	Address broker.Address
	// Temporary makes a destination of the address's kind, which ends with the producer.
	Temporary bool
	// Patient gives a message that is refused on its way a moment to end, for a protocol in which
	// cutting it off costs the peer more.
	Patient bool
	Pacer   Pacer // or nil
	// Replaces is a producer of the same client that is interrupted first, or nil.
	Replaces *Producer
	// Identity is the client's globally unique name for the producer, or empty. A message that comes
	// again with the same user, Identity and Sequence is confirmed, and is stored once. See Retire.
	Identity string
	// Receipts has the topics that it sends to retain their messages.
	Receipts bool
	// Copies is for an anonymous producer that sends only to pull groups' retry and dead-letter topics. A group's
	// members may do that with no grant, so the core checks it.
	Copies bool
}

func (o *ProducerOptions) size() int { return producerSize + len(o.Address.Name) + len(o.Identity) }

// Producer takes a client's messages.
type Producer struct {
	client  *Client
	id      core.ID
	sender  Sender
	options ProducerOptions
	// checksEach says that the gateway checks each message's address, as for most anonymous producers.
	checksEach bool
	held       *HeldPermit
	identity   broker.ProducerID
	// audited says that a send has had a sequence.
	audited bool
	// forwarded is nil unless the messages come from another broker.
	forwarded *forwarded

	// assembly is the message that is being received in pieces, or nil.
	assembly *assembly
	// deferred counts the sends that wait for an upload.
	deferred int
	// failure is why it was interrupted.
	failure *broker.Error
}

// OpenProducer adds a producer, unless its user may not have it or there is no room. opened is called once its destination is
// stored, with the name of a temporary one. The producer must be closed even if that brings a refusal.
func (c *Client) OpenProducer(options ProducerOptions, sender Sender, opened func(temporary string, refusal *broker.Error)) (*Producer, *broker.Error) {
	// An anonymous producer needs no permit, and each of its messages is checked.
	permit := auth.SendTo(options.Address)
	if options.Temporary {
		permit = auth.CreateTemporary
	}
	if !c.HasRoom(options.size()) {
		return nil, errNoRoomForLinks
	}
	p, refusal := c.addProducer(options, sender, permit)
	if refusal != nil {
		return nil, refusal
	}
	if options.Identity != "" {
		p.identity = broker.IdentifyProducer(c.login.user.Name(), options.Identity)
	}
	request := core.OpenProducer{ID: p.id, Identity: p.identity, Address: options.Address, Temporary: options.Temporary, Receipts: options.Receipts, Copies: options.Copies}
	c.commands.ask(request, func(answer *core.Answer) { opened(answer.Name, answer.Err) })
	return p, nil
}

func (c *Client) addProducer(options ProducerOptions, sender Sender, permit auth.Permit) (p *Producer, refusal *broker.Error) {
	p = &Producer{client: c, id: c.links.newID(), sender: sender, options: options}
	p.checksEach = options.Address.Name == "" && !options.Temporary && !options.Copies
	p.held, refusal = c.Require(permit, p.Interrupt)
	if refusal != nil {
		return nil, refusal
	}
	c.links.producers[p.id] = p
	c.reserve(options.size())
	if options.Replaces != nil {
		options.Replaces.Interrupt(broker.ErrStolen)
		p.options.Replaces = nil
	}
	return p, nil
}

// Piece is a message in the stored encoding, or a part of one. The gateway keeps none of its slices
// beyond the Input that brought them.
type Piece struct {
	// Token names the message in its Answer, and is less than 1<<63. The last piece's counts. Consecutive
	// tokens are answered together.
	Token       uint64
	First, Last bool
	Data        []byte
	// Borrowed says that Data lasts only for the call, so the gateway copies what it needs.
	Borrowed bool
	// Transaction may first be named by a later piece.
	Transaction *Transaction
	// Fault is the front end's reason to refuse the message. The refusal still fails the message's
	// transaction, or fences its ordering group.
	Fault *broker.Error
	// To, in the first piece, is where an anonymous producer's message goes. Without it, its head says.
	To broker.Address
	// Sequence, in the first piece, is the message's number among its producer's, or 0. It counts only
	// with an Identity, and outside a transaction.
	Sequence uint64
	// DropsLateReply, in the first piece, confirms and counts a message for a temporary destination that is gone. It is
	// for a send that nobody waits for, where a refusal would end the connection and so let a requester stop a service.
	DropsLateReply bool

	// Route is the route header of a message from another broker. Offset, unless it is 0, says that the
	// message resumes a broken transfer, and leaves out its head and so much of its body.
	Route  []byte
	Offset int64
}

// Receive takes a message, or the next piece of one.
func (p *Producer) Receive(piece *Piece) {
	size := int64(len(piece.Data))
	if !piece.First || !piece.Last || piece.Offset > 0 || size > p.client.options.LargeMessageSize {
		p.receivePiece(piece)
		return
	}
	// Filled in place, since a literal of this size is built apart and then copied.
	var whole received
	whole.token = piece.Token
	whole.transaction = piece.Transaction
	whole.fault = piece.Fault
	whole.to = piece.To
	whole.sequence = piece.Sequence
	whole.dropsLateReply = piece.DropsLateReply
	whole.size = size
	whole.wire = piece.Data
	if piece.Borrowed {
		whole.wire = p.client.commands.batch().hold(piece.Data)
	}
	whole.route = piece.Route
	if whole.fault == nil {
		whole.fault = p.failure
	}
	p.send(&whole)
}

// Receiving reports whether a message has begun, and has neither ended nor been cut off.
func (p *Producer) Receiving() bool { return p.assembly != nil }

// Interrupted reports whether Interrupt has been called.
func (p *Producer) Interrupted() bool { return p.failure != nil }

func (p *Producer) answer(event *core.Event) {
	answer := Answer{Token: event.Token &^ cutFlag, Count: event.Count, Refusal: event.Err, Cut: event.Token&cutFlag != 0, Receipt: event.Receipt}
	p.forwarded.forget(answer)
	p.sender.Answered(answer)
}

// Interrupt refuses the producer's later messages, and those that a full destination blocks.
func (p *Producer) Interrupt(cause *broker.Error) {
	c := p.client
	if p.failure != nil || c.life.leaving {
		return
	}
	p.failure = cause
	c.intake.afterUploads(func() {
		c.commands.ask(core.StopProducer{ID: p.id}, func(*core.Answer) {
			p.loseAssembly()
			p.sender.Interrupted(cause)
		})
	})
}

// RefuseBlocked refuses the sends that a full destination blocks, for a protocol whose clients wait only so long.
func (p *Producer) RefuseBlocked() { p.client.commands.tell(core.RefuseBlocked{ID: p.id}) }

// Close ends the producer behind all that it has received whole, and calls then once that is answered.
func (p *Producer) Close(then func()) {
	c := p.client
	p.held.Release()
	p.loseAssembly()
	c.intake.afterUploads(func() {
		c.commands.ask(core.CloseProducer{ID: p.id}, func(*core.Answer) {
			delete(c.links.producers, p.id)
			c.Unreserve(p.options.size())
			then()
		})
	})
}
