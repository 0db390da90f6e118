package rocketmqfront

import (
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const (
	// With answerPatience, a blocked send's refusal comes within the three seconds for which a client waits. Nobody
	// waits for a one-way send, but enough of those keep the connection from being read.
	answerPatience = time.Second
	oneWayPatience = 30 * time.Second
	// fenceTime is how long after a refusal the client's sends may still have been made in ignorance of it.
	fenceTime = 3 * time.Second
)

// awaited is a send that has no answer yet.
type awaited struct {
	request rocketmq.Header
	// queue is the one that the client chose.
	queue int32
	// then, unless it is nil, takes the answer in place of the client. The receipt may be nil.
	then func(*gateway.Receipt, *broker.Error)
}

// producer is one of a connection's anonymous producers, which is opened at its first use.
//
// A refusal fences the message's ordering group until the message comes again, or the producer is reopened. A
// client cannot do that, so it is done for it once it must have heard of the refusal.
type producer struct {
	conn    *conn
	options gateway.ProducerOptions
	// patience is the step in which sends are given up that a full destination blocks. Each waits for one or two.
	patience time.Duration

	open       *gateway.Producer
	lastToken  uint64
	unanswered map[uint64]awaited
	// refusedAt is the time of the last refusal that may have raised a fence, or zero.
	refusedAt time.Time
	// watching says that a timer looks for sends that are still unanswered.
	watching bool
}

// begin returns the producer for one send, and that send's token.
func (p *producer) begin(send awaited) (*gateway.Producer, uint64) {
	c := p.conn
	if !p.refusedAt.IsZero() && len(p.unanswered) == 0 && c.client.Now().Sub(p.refusedAt) >= fenceTime {
		p.reopen()
	}
	p.lastToken++
	p.unanswered[p.lastToken] = send
	if !p.watching {
		p.watch()
	}
	return p.open, p.lastToken
}

// prepare must come before begin.
func (p *producer) prepare() (refusal *broker.Error) {
	if p.open == nil {
		p.unanswered = map[uint64]awaited{}
		p.open, refusal = p.conn.client.OpenProducer(p.options, p, func(string, *broker.Error) {})
	}
	return refusal
}

func (p *producer) reopen() {
	fenced := p.open
	p.open = nil
	if p.prepare() != nil {
		p.open = fenced
		return
	}
	fenced.Close(func() {})
	p.refusedAt = time.Time{}
}

func (p *producer) watch() {
	p.watching = true
	watched := p.lastToken
	p.conn.client.After(p.patience, func() {
		p.watching = false
		for token := range p.unanswered {
			if token <= watched {
				p.open.RefuseBlocked()
				break
			}
		}
		if len(p.unanswered) > 0 {
			p.watch()
		} else {
			p.unanswered = map[uint64]awaited{} // a burst may have grown it
		}
	})
}

// Answered implements gateway.Sender.
func (p *producer) Answered(answer gateway.Answer) {
	if answer.Refusal != nil && (answer.Refusal.Code != broker.OutOfOrder || p.refusedAt.IsZero()) {
		p.refusedAt = time.Now()
	}
	for offset := range uint64(answer.Count) {
		token := answer.Token + offset
		send := p.unanswered[token]
		delete(p.unanswered, token)
		if send.then != nil {
			send.then(answer.Receipt, answer.Refusal)
		} else {
			p.conn.sender.answer(send, 1, answer.Receipt, answer.Refusal)
		}
	}
}

// Interrupted implements gateway.Sender.
func (p *producer) Interrupted(cause *broker.Error) { p.conn.client.Expel(cause) }
