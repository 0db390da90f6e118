package gateway

import (
	"bytes"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// advertiser is a link on which another broker hears of the network, again after each change: one that
// forwards to this broker hears what lies downstream, and a target hears the paths back for replies.
type advertiser struct {
	connection *connection
	link       *amqp.Link
	describe   func(*engine.Engine) []byte
	sent       []byte
	// stale is set by a change, and resting from the making of an advert until the next may be made.
	stale, resting, closed bool
}

// post has the writer run then under the mutex, unless the connection is leaving. Anyone may call it.
func (c *connection) post(then func()) {
	c.mailbox.Post([]engine.Event{{Kind: engine.Stored, Link: continuation(func() {
		if !c.leaving {
			then()
		}
	})}})
}

func (c *connection) postAfter(delay time.Duration, then func()) *time.Timer {
	return time.AfterFunc(delay, func() { c.post(then) })
}

func (c *connection) attachAdvertiser(link *amqp.Link, attach *amqp.Attach) *broker.Error {
	// The name is never released, because a watch lasts as long as its connection.
	name := linkName{advertAddress, amqp.Sender}
	if attach.Source == nil || attach.Source.Address != advertAddress || c.links[name] != nil {
		return refuse(broker.Invalid, "a route receives on one link, from the address %q", advertAddress)
	}
	answer := attach.Answer()
	answer.OfferedCapabilities, answer.SenderSettleMode = []amqp.Symbol{routeLink}, amqp.SendSettled
	if accept(link, answer, nil) {
		c.links[name] = c.advertise(link, (*engine.Engine).Advert)
	}
	return nil
}

func (c *connection) advertise(link *amqp.Link, describe func(*engine.Engine) []byte) *advertiser {
	a := &advertiser{connection: c, link: link, describe: describe}
	link.Context = a
	c.call(func(e *engine.Engine) { e.Watch(c.client, continuation(a.changed)) })
	a.changed()
	return a
}

func (a *advertiser) changed() {
	c := a.connection
	if a.stale = true; a.resting || a.closed || c.leaving {
		return
	}
	a.stale, a.resting = false, true
	var advert []byte
	c.call(func(e *engine.Engine) { advert = a.describe(e) })
	c.whenStored(func() {
		a.send(advert)
		c.postAfter(advertInterval, func() {
			if a.resting = false; a.stale {
				a.changed()
			}
		})
	})
}

// send keeps at most one advert queued for a peer that does not take them.
func (a *advertiser) send(advert []byte) {
	switch {
	case bytes.Equal(advert, a.sent):
	case a.link.Queued() > 0:
		a.stale = true
	case a.link.Send(&amqp.Delivery{Settled: true, Format: routeFormat, Payload: [3][]byte{advert}}) == nil:
		a.sent = advert
	}
}

func (a *advertiser) interrupt(cause *broker.Error) {
	a.closed = true
	a.link.Detach(true, wireError(cause))
}

func (a *advertiser) close(amqp.Ending) { a.interrupt(nil) }

const advertCredit = 16

// advertReader gathers what another broker's advertiser sends.
type advertReader struct{ arriving []byte }

// read returns an advert once it is whole, and else nil.
func (r *advertReader) read(link *amqp.Link, in *amqp.Incoming) []byte {
	r.arriving = append(r.arriving, in.Payload...)
	if in.More && !in.Aborted {
		return nil
	}
	advert := r.arriving
	r.arriving = nil
	link.SetCredit(advertCredit)
	if in.Aborted {
		return nil
	}
	return advert
}
