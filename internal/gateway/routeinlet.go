package gateway

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// inlet is what a producer has more of when it is the receiving end of another broker's lane.
type inlet struct {
	key laneKey
	// offer is the broken transfer that the answer to the attach told of.
	offer progress
	// handed has the uploads that the engine has not answered for. Only the first to be refused for now is
	// kept, since it is the first to come again.
	handed []handedUpload
	keeps  bool

	// Of the message that is arriving.
	envelope
	gathered  []byte // the start of an envelope that spans frames
	unwrapped bool
	size      uint64
	piece     amqp.Incoming
}

type handedUpload struct {
	id amqp.DeliveryID
	*upload
}

func (c *connection) attachRoute(link *amqp.Link, attach *amqp.Attach) *broker.Error {
	if attach.Role == amqp.Receiver {
		return c.attachAdvertiser(link, attach)
	}
	if isReturnLink(attach) {
		return c.attachReturnLink(link, attach)
	}
	if attach.Target == nil {
		return refuse(broker.Invalid, "a route's link must name a queue or a topic")
	}
	address, refusal := broker.ParseAddress(attach.Target.Address, broker.AnyKind)
	if refusal != nil {
		return refusal
	}
	p := &producer{connection: c, link: link, rejects: true, inlet: &inlet{key: laneKey{c.containerID, address}}}
	link.Context = p
	c.call(func(e *engine.Engine) { p.at, refusal = e.OpenRouteProducer(c.client, p, address) })
	c.whenStored(func() {
		answer := attach.Answer()
		answer.OfferedCapabilities = []amqp.Symbol{routeLink}
		answer.Properties = amqp.Fields{maxSizeProperty: c.options.MaxMessageSize}
		if offer := c.gateway.partials.find(p.inlet.key); offer.offset > 0 {
			p.inlet.offer = offer
			answer.Properties[resumeProperty], answer.Properties[offsetProperty] = offer.digest[:], offer.offset
		}
		if accept(link, answer, refusal) {
			link.SetCredit(laneCredit)
		} else {
			link.Context = nil
		}
	})
	return nil
}

// unwrap returns a piece of a message as it would be without its envelope. A message with a bad one is
// left without a route header, for which the engine refuses it.
func (i *inlet) unwrap(in *amqp.Incoming) *amqp.Incoming {
	if in.First {
		i.envelope, i.gathered, i.unwrapped, i.size = envelope{}, nil, false, 0
	}
	i.piece = *in
	i.piece.TxnID = nil
	if !i.unwrapped {
		data := in.Payload
		if in.More || !in.First {
			i.gathered = append(i.gathered, data...)
			data = i.gathered
		}
		var size int
		i.envelope, size = readEnvelope(data)
		if i.unwrapped = size > 0 || len(data) > maxEnvelopeSize; size == 0 {
			size = len(data)
		}
		i.piece.Payload = data[size:]
		if i.unwrapped && i.gathered != nil {
			i.header, i.gathered = bytes.Clone(i.header), nil
		}
	}
	i.size += uint64(len(i.piece.Payload))
	i.piece.Size = i.size
	return &i.piece
}

// resume makes the arrival the rest of a broken transfer, if its envelope says that it is.
func (p *producer) resume() *broker.Error {
	i, a := p.inlet, p.arrival
	if a.route = i.header; i.offset == 0 || a.upload != nil || a.fault != nil {
		return nil
	}
	offer := i.offer
	if i.offer = (progress{}); offer.offset != i.offset || !offer.isFor(i.header) {
		return errNotResumable()
	}
	i.size += uint64(len(offer.head)) + uint64(offer.offset)
	a.buffer.recycle()
	a.buffer, a.wire, a.size, a.sections = nil, offer.head, int64(i.size), offer.sections
	a.upload = &upload{partial: p.connection.gateway.partials.start(i.key, offer)}
	return p.reserve(len(a.wire)+uploadMemory, true)
}

// track has an upload that starts from nothing kept if its transfer breaks.
func (p *producer) track(head []byte) {
	a := p.arrival
	start := progress{resumePoint: resumePoint{digest: sha256.Sum256(a.route)}, head: head, sections: sectionScanner{size: int64(len(head))}}
	a.upload.partial = p.connection.gateway.partials.start(p.inlet.key, start)
}

// followUploads sees an event before the producer does, and reports whether it has dealt with it.
func (p *producer) followUploads(event *engine.Event) bool {
	c, i := p.connection, p.inlet
	if event.Kind != engine.Abandoned {
		first := amqp.DeliveryID(event.Token &^ tokenFlags)
		i.handed = slices.DeleteFunc(i.handed, func(each handedUpload) bool {
			return each.id >= first && each.id < first+amqp.DeliveryID(event.Count)
		})
		return false
	}
	// The engine gives a file back just before it refuses the file's message, in the same post.
	rest := c.writer.events[c.writer.handled:]
	if i.keeps || len(rest) == 0 || rest[0].Kind != engine.Refused || rest[0].Link != p || !rest[0].Err.Passing() {
		return false
	}
	for _, each := range i.handed {
		if each.blob == event.Blob && each.id == amqp.DeliveryID(rest[0].Token&^tokenFlags) {
			i.keeps = true
			kept := c.gateway.partials.relist(each.upload)
			c.workers.Go(func() { c.gateway.keepPartial(kept) })
		}
	}
	return i.keeps
}

func errNotResumable() *broker.Error {
	return refuse(broker.LimitExceeded, "the first part of a large message is no longer here")
}

// routeFault lets a fault pass unless it lies in the message itself.
func routeFault(fault *broker.Error) *broker.Error {
	if fault == nil || fault.Passing() {
		return fault
	}
	switch fault.Code {
	case broker.TooLarge, broker.Malformed, broker.Invalid, broker.Unauthorized, notImplemented:
		return fault
	default:
		return &broker.Error{Code: broker.LimitExceeded, Text: fault.Text}
	}
}
