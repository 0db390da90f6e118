package openwirefront

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// producer implements gateway.Sender. Each message names its destination, so the gateway's producer is anonymous.
type producer struct {
	all       *producers
	id        openwire.ProducerID
	session   *session
	inGateway *gateway.Producer
	// hasWindow says that the client counts its sends that want no response, until a ProducerAck.
	hasWindow bool
	// lastNamed is the destination of the last message, and lastAddress what that means.
	lastNamed   openwire.Destination
	lastAddress broker.Address

	unanswered int
	// closed says that the client has closed it. It lives on until its sends are answered.
	closed bool
}

// A send's token says how it is answered. Its low bits are the command's id, or the size for a ProducerAck.
const (
	tokenValue      = 1<<32 - 1
	tokenResponds   = 1 << 40
	tokenInWindow   = 1 << 41
	tokenTransacted = 1 << 42
)

// tokenOf takes a message's size in its producer's window.
func (p *producer) tokenOf(message *openwire.Message, size int32) uint64 {
	token := uint64(uint32(message.CommandID))
	switch {
	case message.ResponseRequired:
		token |= tokenResponds
	case p.hasWindow:
		token = tokenInWindow | uint64(uint32(size))
	}
	if !message.Transaction.IsZero() {
		token |= tokenTransacted
	}
	return token
}

// describe fills in a message's first piece, but for its token and data. The caller must then pass it to the
// gateway, which answers it even if it has a fault.
func (p *producer) describe(message *openwire.Message, piece *gateway.Piece) {
	c := p.all.conn
	p.unanswered++
	p.all.unanswered++
	if message.Destination != p.lastNamed || p.lastNamed.IsZero() {
		p.lastNamed = message.Destination
		p.lastAddress, piece.Fault = c.addressOf(message.Destination)
	}
	if piece.Fault != nil {
		p.lastNamed = openwire.Destination{}
		p.lastAddress = broker.Address{}
		piece.Fault = broker.Refuse(broker.NotFound, "%s", piece.Fault.Text)
	}
	piece.To = p.lastAddress
	piece.DropsLateReply = !message.ResponseRequired
	if message.Transaction.IsZero() {
		c.failover.endReplay()
		// With trackMessages a client also repeats the sends that wanted no response.
		if c.failover.enabled && message.ID.Producer == p.id {
			piece.Sequence = uint64(max(message.ID.Sequence, 0))
		}
		return
	}
	within := c.transactions.byID[message.Transaction]
	if within == nil {
		piece.Fault = errUnknownTransaction
		return
	}
	within.sentFrom = p.session
	within.hasWork = true
	c.transactions.watch.heard = true
	piece.Transaction = within.inGateway
}

// Answered implements gateway.Sender.
func (p *producer) Answered(answer gateway.Answer) {
	c := p.all.conn
	for offset := range uint64(answer.Count) {
		token := answer.Token + offset
		request := openwire.Header{CommandID: int32(token & tokenValue), ResponseRequired: token&tokenResponds != 0}
		// A transaction's send that nobody waits for fails the commit, which says why.
		if request.ResponseRequired || token&tokenTransacted == 0 {
			c.answer(request, answer.Refusal)
		}
		if token&tokenInWindow != 0 && !p.closed {
			c.write(&openwire.ProducerAck{Producer: p.id, Size: int32(token & tokenValue)})
		}
	}
	p.unanswered -= answer.Count
	p.all.unanswered -= answer.Count
	p.all.progress.Note()
	p.retireIfDone()
	c.leaveIfDone()
}

// Interrupted implements gateway.Sender. An anonymous producer holds nothing that it could lose.
func (*producer) Interrupted(*broker.Error) {}

func (p *producer) close() {
	p.closed = true
	delete(p.all.byID, linkID{p.id.Session, p.id.Value})
	delete(p.session.producers, p.id.Value)
	p.retireIfDone()
}

// retireIfDone waits for the answers, since the gateway would refuse the sends that a full destination blocks.
func (p *producer) retireIfDone() {
	if p.closed && p.unanswered == 0 && !p.all.conn.client.Leaving() {
		p.all.conn.client.Unreserve(producerSize)
		p.inGateway.Retire(func() {})
	}
}
