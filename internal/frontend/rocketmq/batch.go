package rocketmqfront

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// maxBatchEntries keeps the ids in a batch's answer to a few hundred KiB.
const maxBatchEntries = 10_000

// batch is a send of several messages, which is one transaction. Short messages take many times their size in the
// gateway, so a long batch is passed on over several Inputs, and its frame stays with the gateway meanwhile.
type batch struct {
	awaited
	transaction *gateway.Transaction
	// used is how much of the body has been passed on, in count entries.
	used, count int
	// refusal is that of the first entry to have one.
	refusal *broker.Error
	note    func(*gateway.Receipt, *broker.Error)
}

// sendBatch begins a batch, or goes on with the one that is under way.
func (s *sender) sendBatch(frame *rocketmq.Frame, m *outgoing) *broker.Error {
	if s.batch == nil {
		if refusal := s.beginBatch(frame, m); refusal != nil {
			return refusal
		}
	}
	b := s.batch
	m.transaction = b.transaction
	m.Queue = b.queue
	for b.refusal == nil && b.used < len(frame.Body) {
		entry, rest, _ := rocketmq.NextEntry(frame.Body[b.used:]) // beginBatch has checked it
		b.used = len(frame.Body) - len(rest)
		b.count++
		m.Flag, m.Properties, m.body = entry.Flag, entry.Properties, entry.Body
		b.note(nil, s.pass(m, awaited{then: b.note}))
		if len(rest) > 0 && s.conn.client.MustYield() {
			return nil
		}
	}
	s.batch = nil
	b.transaction.End(b.refusal == nil, func(failure *broker.Error) {
		s.answer(b.awaited, b.count, b.transaction.Receipt(), cmp.Or(b.refusal, failure))
	})
	return nil
}

func (s *sender) beginBatch(frame *rocketmq.Frame, m *outgoing) *broker.Error {
	if m.codec != rocketmq.Plain {
		return broker.Refuse(broker.Invalid, "a batch cannot be compressed")
	}
	if refusal := cmp.Or(checkEntries(frame.Body), m.through.prepare()); refusal != nil {
		return refusal
	}
	transaction, refusal := s.conn.client.Begin(0)
	if refusal != nil {
		return refusal
	}
	// All of a batch goes to one queue.
	b := &batch{awaited: awaited{request: frame.Header, queue: max(m.Queue, 0)}, transaction: transaction}
	b.note = func(_ *gateway.Receipt, refusal *broker.Error) {
		if b.refusal == nil && refusal != nil && refusal.Code != broker.RolledBack {
			b.refusal = refusal
		}
	}
	s.batch = b
	return nil
}

func checkEntries(body []byte) *broker.Error {
	for count := 1; count <= maxBatchEntries; count++ {
		_, rest, err := rocketmq.NextEntry(body)
		if err != nil || len(rest) == 0 {
			return invalid(err)
		}
		body = rest
	}
	return broker.Refuse(broker.TooLarge, "the batch has more than %d messages: split it", maxBatchEntries)
}
