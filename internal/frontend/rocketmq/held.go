package rocketmqfront

import (
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

const (
	// impatientVersion is 5.3.0. The Java clients of that line stop waiting for a reply as soon as their request's send
	// is answered. So that answer is held until the client has taken the reply, or its time is over.
	impatientVersion = 473
	// heldSize is a heldAnswer with its timer, and without its names.
	heldSize = 512
)

// heldAnswers has the answers to a connection's requests that wait for their replies.
type heldAnswers struct {
	conn      *conn
	byRequest map[gateway.RequestID]*heldAnswer
	// byPush has those whose replies are on their way, by the number that the client's answer will have.
	byPush map[int32]*heldAnswer
}

type heldAnswer struct {
	id    gateway.RequestID
	send  awaited
	timer *time.Timer
	// push is 0 until the reply has come.
	push int32
	// It is sent once it is both stored and released.
	stored, released bool
	receipt          gateway.Receipt
}

func (h *heldAnswer) size() int { return heldSize + len(h.id.Client) + len(h.id.Correlation) }

// hold returns what is to be awaited in the place of send. Without room, that is send itself.
func (all *heldAnswers) hold(id gateway.RequestID, send awaited, wait time.Duration) awaited {
	c, held := all.conn, &heldAnswer{id: id, send: send, receipt: gateway.Receipt{Delayed: true}}
	if all.byRequest[id] != nil || c.client.Reserve(held.size()) != nil {
		return send
	}
	if all.byRequest == nil {
		all.byRequest, all.byPush = map[gateway.RequestID]*heldAnswer{}, map[int32]*heldAnswer{}
	}
	all.byRequest[id] = held
	held.timer = c.client.After(wait, func() { all.release(held) })
	return awaited{then: func(receipt *gateway.Receipt, refusal *broker.Error) {
		if refusal != nil {
			all.release(held)
			c.sender.answer(send, 0, nil, refusal)
			return
		}
		if receipt != nil {
			held.receipt = *receipt
		}
		held.stored = true
		all.answerIfDue(held)
	}}
}

// notePush reports whether a reply must be acknowledged, since an answer waits for that.
func (all *heldAnswers) notePush(id gateway.RequestID, opaque int32) bool {
	held := all.byRequest[id]
	if held == nil || held.push != 0 {
		return false
	}
	held.push = opaque
	all.byPush[opaque] = held
	return true
}

// release takes nil too.
func (all *heldAnswers) release(held *heldAnswer) {
	if held == nil || held.released {
		return
	}
	held.released = true
	held.timer.Stop()
	delete(all.byRequest, held.id)
	delete(all.byPush, held.push)
	all.conn.client.Unreserve(held.size())
	all.answerIfDue(held)
}

func (all *heldAnswers) answerIfDue(held *heldAnswer) {
	if held.stored && held.released {
		all.conn.sender.answer(held.send, 1, &held.receipt, nil)
	}
}

// releaseAll is for a client that is leaving.
func (all *heldAnswers) releaseAll() {
	for _, each := range all.byRequest {
		all.release(each)
	}
}
