package route

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	"github.com/towline-mq/towline/internal/gateway"
)

// returnLink is the link on which a broker that has dialled this one says which brokers' replies it takes.
// Only then does this side attach links of its own, and only for those replies.
type returnLink struct {
	client *gateway.Client
	link   *amqp.Link
	permit *gateway.HeldPermit
	reader advertReader
	// reserved is for the part of an advert that has come.
	reserved int
}

func (d *downlink) attachReturnLink(link *amqp.Link, attach *amqp.Attach) *broker.Error {
	client := d.conn.Client
	permit, refusal := client.Require(routesSomewhere, client.Expel)
	if refusal != nil {
		return refusal
	}
	if d.forwards {
		permit.Release()
		return broker.Refuse(broker.Invalid, "a route sends on one link to the address %q", advertAddress)
	}
	answer := attach.Answer()
	answer.OfferedCapabilities = []amqp.Symbol{routeLink}
	answer.MaxMessageSize = core.MaxReturnPathsSize
	d.forwards = true
	if amqpfront.Answer(link, answer, nil) {
		link.Context = &returnLink{client: client, link: link, permit: permit}
		link.SetCredit(advertCredit)
		startForwarding(d.conn, link.Session(), client.Name())
	}
	return nil
}

// Transfer implements amqpfront.Inbound.
func (r *returnLink) Transfer(in *amqp.Incoming) {
	if r.client.Leaving() {
		return
	}
	advert := r.reader.read(r.link, in)
	if refusal := r.recount(); refusal != nil {
		r.client.Expel(refusal)
		return
	}
	if advert == nil {
		return
	}
	paths, refusal := core.ReadReturnPaths(advert)
	if refusal != nil {
		r.client.Expel(refusal)
		return
	}
	r.learn(paths)
}

func (r *returnLink) recount() *broker.Error {
	growth := cap(r.reader.arriving) - r.reserved
	if growth <= 0 {
		r.client.Unreserve(-growth)
	} else if refusal := r.client.Reserve(growth); refusal != nil {
		return refusal
	}
	r.reserved += growth
	return nil
}

func (r *returnLink) learn(paths core.HeardPaths) {
	r.client.Ask(core.LearnReturnPaths{Paths: paths}, func(answer *core.Answer) {
		if answer.Err != nil {
			r.client.Expel(answer.Err)
		}
	})
}

// Detached implements amqpfront.Endpoint.
func (r *returnLink) Detached(amqp.Ending) {
	r.permit.Release()
	r.client.Unreserve(r.reserved)
	r.learn(core.HeardPaths{})
	r.link.Detach(true, nil)
}
