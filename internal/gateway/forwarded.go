package gateway

import (
	"crypto/sha256"
	"slices"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/pool"
)

// forwarded is what a producer has more of when its messages come from another broker: a large one that
// was broken off, or refused for now, need not be sent again from its start.
type forwarded struct {
	producer *Producer
	key      laneKey
	// offer is the broken transfer that the other broker was told of.
	offer progress
	// handed has the uploads that the core has not answered for. Only the first to be refused for now is
	// kept, since it is the first to come again.
	handed []handedUpload
	keeps  bool
}

type handedUpload struct {
	token  uint64
	upload *upload
}

// OpenForwarded is OpenProducer for another broker's lane. opened is told how much of a broken transfer is here.
func (c *Client) OpenForwarded(options ProducerOptions, sender Sender, opened func(ResumePoint, *broker.Error)) (*Producer, *broker.Error) {
	permit := auth.Permit{Action: auth.Route, Name: options.Address.Name}
	if core.IsReplyLane(options.Address) {
		// A reply reaches only a destination whose secret name its sender has been told.
		permit = auth.Permit{Action: auth.Route, Somewhere: true}
	}
	p, refusal := c.addProducer(options, sender, permit)
	if refusal != nil {
		return nil, refusal
	}
	f := &forwarded{producer: p, key: laneKey{c.login.name, options.Address}}
	p.forwarded = f
	c.commands.ask(core.OpenProducer{ID: p.id, Address: options.Address, Forwarded: true}, func(answer *core.Answer) {
		f.offer = c.gateway.partials.find(f.key)
		opened(f.offer.ResumePoint, answer.Err)
	})
	return p, nil
}

// resume makes a message the rest of the broken transfer, if the piece says that it is.
func (f *forwarded) resume(m *assembly, piece *Piece) *broker.Error {
	m.route = piece.Route
	if piece.Offset == 0 || m.upload != nil || m.fault != nil {
		return nil
	}
	offer := f.offer
	f.offer = progress{}
	if offer.Offset != piece.Offset || !offer.isFor(piece.Route) {
		return errNotResumable
	}
	pool.Bytes.Put(m.buffer)
	m.buffer = nil
	m.wire = offer.head
	m.size += int64(len(offer.head)) + offer.Offset
	m.sections = offer.sections
	m.upload = &upload{partial: f.producer.client.gateway.partials.start(f.key, offer)}
	return f.producer.reserve(len(m.wire)+uploadWeight, true)
}

var errNotResumable = broker.Refuse(broker.LimitExceeded, "the first part of a large message is no longer here")

// track has an upload that starts from nothing kept if its transfer breaks.
func (f *forwarded) track(m *assembly) {
	start := progress{ResumePoint: ResumePoint{Digest: sha256.Sum256(m.route)}, head: m.wire, sections: m.sections}
	m.upload.partial = f.producer.client.gateway.partials.start(f.key, start)
}

// hand completes a send for the core.
func (f *forwarded) hand(send *core.Send, whole *received) {
	send.Route = whole.route
	send.Fault = forwardedFault(send.Fault)
	if send.Blob != nil {
		f.handed = append(f.handed, handedUpload{whole.token, whole.upload})
	}
}

// forget drops the uploads that an answer covers. f may be nil.
func (f *forwarded) forget(answer Answer) {
	if f != nil {
		f.handed = slices.DeleteFunc(f.handed, func(each handedUpload) bool {
			return each.token >= answer.Token && each.token < answer.Token+uint64(answer.Count)
		})
	}
}

// keepsRefused reports whether it keeps the file that the first of the events abandons. The core gives a file
// back just before it refuses the file's message, in the same post. f may be nil.
func (f *forwarded) keepsRefused(events []core.Event) bool {
	if f == nil || f.keeps || len(events) < 2 {
		return false
	}
	abandoned, next := &events[0], &events[1]
	if next.Kind != core.Refused || next.Link != abandoned.Link || !next.Err.Passing() {
		return false
	}
	c := f.producer.client
	for _, each := range f.handed {
		if each.upload.blob == abandoned.Blob && each.token == next.Token {
			f.keeps = true
			kept := c.gateway.partials.relist(each.upload)
			c.workers.Go(func() { c.gateway.keepPartial(kept) })
		}
	}
	return f.keeps
}

// forwardedFault lets a fault pass unless it lies in the message itself.
func forwardedFault(fault *broker.Error) *broker.Error {
	if fault == nil || fault.Passing() {
		return fault
	}
	switch fault.Code {
	case broker.TooLarge, broker.Malformed, broker.Invalid, broker.Unauthorized, broker.NotImplemented:
		return fault
	default:
		return &broker.Error{Code: broker.LimitExceeded, Text: fault.Text}
	}
}
