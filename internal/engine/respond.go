package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
)

// responder answers the sends that are not stored.
type responder struct {
	counters *brokerCounters
	journal  *journal
	notifier *notifier
	fencer   *fencer

	// A buffer.
	seen record.Publication
}

// refuse also keeps later sends from overtaking this one. The destination is nil if there is none.
func (r *responder) refuse(send *submission, to *destination, cause *broker.Error) {
	if to != nil {
		to.counters.addRefused()
	}
	producer := send.producer
	switch {
	case send.isInbound():
		if cause.Passing() {
			producer.inbound.stall = cause
		}
	case send.Transaction != nil:
		send.Transaction.Fail(cause)
	default:
		r.fencer.raise(send, cause)
	}
	r.abandonBlob(send)
	r.notifier.refuse(producer.client, producer.link, send.Token, cause)
}

// confirmUnstored confirms a send that enters no backlog. One from another broker
// is logged as seen, or its copy on another path could enter a subscription made meanwhile.
func (r *responder) confirmUnstored(send *submission) {
	if send.isInbound() {
		r.logSeen(send, send.Durable)
	}
	r.confirmUnlogged(send)
}

// confirmUnrouted is confirmUnstored for a send that no subscription takes. One that is not durable
// promises nothing about the disk, so it waits for no record.
func (r *responder) confirmUnrouted(send *submission) {
	if send.Durable || send.isInbound() {
		r.confirmUnstored(send)
		return
	}
	r.abandonBlob(send)
	r.notifier.confirmNow(send.producer, send.Token)
}

// confirmRepeat confirms a send that has been accepted before, once that one is stored. The destination
// is nil if it is gone.
func (r *responder) confirmRepeat(send *submission, to *destination) {
	if to != nil {
		to.counters.addDuplicate()
	} else {
		r.counters.sums.Queues.Duplicates++
	}
	r.confirmUnlogged(send)
}

// confirmUnlogged confirms a send of which nothing needs to be remembered.
func (r *responder) confirmUnlogged(send *submission) {
	r.abandonBlob(send)
	r.notifier.confirmSend(send.producer, send.Token)
}

// dropReply confirms a message whose temporary destination is gone. Refusing it
// would undo the responder's transaction, whose work would then run again for
// nobody; and another broker has nobody to pass a refusal to.
func (r *responder) dropReply(send *submission) {
	r.counters.droppedReplies++
	r.confirmUnstored(send)
}

// logSeen stores the number of another broker's message, apart from the message.
func (r *responder) logSeen(send *submission, durable bool) {
	send.claimNumber(&r.seen)
	r.journal.append(r.seen.AppendSeen(r.journal.begin()), durable)
}

func (r *responder) abandonBlob(send *submission) {
	if send.Blob != nil {
		r.notifier.emit(send.producer.client, send.producer.link, Abandoned).Blob = send.Blob
	}
}
