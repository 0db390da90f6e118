package gateway

import (
	"bytes"

	"github.com/towline-mq/towline/internal/broker"
)

// received is a message that has ended, well or badly.
type received struct {
	token          uint64
	sequence       uint64
	transaction    *Transaction
	fault          *broker.Error
	to             broker.Address
	dropsLateReply bool
	size           int64
	// wire is all of the message, or the head of one with an upload. It lies in buffer, or in the reader's.
	wire   []byte
	buffer []byte
	upload *upload
	// route may lie in the reader's buffer.
	route []byte
}

// memory returns what the message takes while it waits for its file, or for an earlier one's.
func (r *received) memory() int {
	if r.upload != nil {
		return cap(r.wire) + finishingSize
	}
	return cap(r.wire)
}

// send passes a message to the core, behind any of the producer's that wait for their files.
func (p *Producer) send(whole *received) {
	if p.deferred > 0 || whole.upload != nil {
		p.sendLater(*whole)
	} else {
		p.sendNow(whole)
	}
}

func (p *Producer) sendNow(whole *received) {
	open := p.client.commands.batch()
	send := open.Send(p.id)
	send.Token = whole.token
	send.Transaction = whole.transaction.coreID()
	send.To = whole.to
	send.DropsLateReply = whole.dropsLateReply
	if whole.sequence != 0 && whole.transaction == nil && p.options.Identity != "" {
		send.Sequence = whole.sequence
		p.audited = true
	}
	send.Wire = whole.wire
	send.Size = whole.size
	send.Fault = p.client.intake.describe(send, p.checksEach)
	if whole.fault != nil {
		send.Fault = whole.fault
	}
	if len(send.DuplicateKey) > 0 {
		send.DuplicateKey = open.keep(send.DuplicateKey)
	}
	if whole.upload != nil {
		send.Blob = whole.upload.blob
	}
	open.size += sendSize
	if whole.buffer != nil {
		open.size += cap(whole.buffer)
		open.buffers = append(open.buffers, whole.buffer)
	}
	if p.forwarded != nil {
		p.forwarded.hand(send, whole)
	}
}

func (p *Producer) sendLater(whole received) {
	if whole.buffer == nil && whole.upload == nil {
		whole.buffer = newBuffer(whole.wire)
		whole.wire = whole.buffer
	}
	whole.route = bytes.Clone(whole.route)
	p.deferred++
	p.client.intake.postpone(deferral{upload: whole.upload, size: whole.memory(), step: func() {
		p.deferred--
		if whole.upload != nil && whole.upload.err != nil {
			whole.fault = errStoring(whole.upload.err)
		} else if whole.upload != nil && whole.upload.convert != nil {
			whole.size = int64(len(whole.wire)) + whole.upload.blob.Size()
		}
		p.sendNow(&whole)
	}})
}
