package route

import (
	"bytes"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	"github.com/towline-mq/towline/internal/gateway"
)

// routesSomewhere is what it takes to exchange adverts with this broker.
var routesSomewhere = auth.Permit{Action: auth.Route, Somewhere: true}

// advertiser is a link on which another broker hears of the network, again after each change: one that
// forwards to this broker hears what lies downstream, and a target hears the paths back for replies.
type advertiser struct {
	client *gateway.Client
	link   *amqp.Link
	// describe is the request whose answer has the advert.
	describe core.Request
	sent     []byte
	// stale is set by a change, and resting from the making of an advert until the next may be made.
	stale, resting, closed bool
}

func (d *downlink) attachAdvertiser(link *amqp.Link, attach *amqp.Attach) *broker.Error {
	a := &advertiser{client: d.conn.Client, link: link, describe: core.DescribeNetwork{}}
	permit, refusal := a.client.Require(routesSomewhere, a.close)
	if refusal != nil {
		return refusal
	}
	if attach.Source == nil || attach.Source.Address != advertAddress || d.advertises {
		permit.Release()
		return broker.Refuse(broker.Invalid, "a route receives on one link, from the address %q", advertAddress)
	}
	answer := attach.Answer()
	answer.OfferedCapabilities = []amqp.Symbol{routeLink}
	answer.SenderSettleMode = amqp.SendSettled
	d.advertises = true
	// The links for adverts and for return paths leave all of limits.max_links to the lanes.
	d.conn.Wire.ExemptLinks(2)
	if amqpfront.Answer(link, answer, nil) {
		a.start()
	}
	return nil
}

func (a *advertiser) start() {
	a.link.Context = a
	a.client.WatchNetwork(a.changed)
	a.changed()
}

func (a *advertiser) changed() {
	a.stale = true
	if a.resting || a.closed || a.client.Leaving() {
		return
	}
	a.stale = false
	a.resting = true
	a.client.Ask(a.describe, func(answer *core.Answer) {
		if answer.Description != nil {
			answer.Advert = answer.Description.Advert()
		}
		a.send(answer.Advert)
		a.client.After(advertInterval, a.wake)
	})
}

func (a *advertiser) wake() {
	a.resting = false
	if a.stale {
		a.changed()
	}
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

func (a *advertiser) close(cause *broker.Error) {
	a.closed = true
	a.link.Detach(true, amqpfront.WireError(cause))
}

// Detached implements amqpfront.Endpoint.
func (a *advertiser) Detached(amqp.Ending) { a.close(nil) }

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
