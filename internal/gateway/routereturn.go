package gateway

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// returnLink is the link on which a broker that has dialled this one says which brokers' replies it takes.
// Only then does this side attach links of its own, and only for those replies.
type returnLink struct {
	connection *connection
	link       *amqp.Link
	reader     advertReader
}

func isReturnLink(attach *amqp.Attach) bool {
	return isRouteLink(attach) && attach.Role == amqp.Sender && attach.Target != nil && attach.Target.Address == advertAddress
}

func (c *connection) attachReturnLink(link *amqp.Link, attach *amqp.Attach) *broker.Error {
	if c.forwarder != nil {
		return refuse(broker.Invalid, "a route sends on one link to the address %q", advertAddress)
	}
	answer := attach.Answer()
	answer.OfferedCapabilities, answer.MaxMessageSize = []amqp.Symbol{routeLink}, engine.MaxReturnPathsSize
	if accept(link, answer, nil) {
		link.Context = &returnLink{connection: c, link: link}
		link.SetCredit(advertCredit)
		c.startForwarding(link.Session(), c.containerID)
	}
	return nil
}

func (r *returnLink) transfer(in *amqp.Incoming) {
	if paths := r.reader.read(r.link, in); paths != nil {
		r.learn(paths)
	}
}

func (r *returnLink) learn(paths []byte) {
	c := r.connection
	c.call(func(e *engine.Engine) {
		if refusal := e.LearnReturnPaths(c.client, paths); refusal != nil {
			c.post(func() { c.expel(wireError(refusal)) })
		}
	})
}

func (r *returnLink) close(amqp.Ending) {
	r.learn(nil)
	r.link.Detach(true, nil)
}

// offerReturnPaths asks a target for the replies to this broker's temporary destinations.
func (u *uplink) offerReturnPaths() error {
	link, err := u.forwarder.session.Attach(amqp.Attach{
		Name: "returns", Role: amqp.Sender, SenderSettleMode: amqp.SendSettled,
		Source: &amqp.Source{}, Target: &amqp.Target{Address: advertAddress}, DesiredCapabilities: []amqp.Symbol{routeLink},
	})
	if err == nil {
		u.returns = link
		u.advertise(link, (*engine.Engine).ReturnPaths)
	}
	return err
}

// admitReplies answers a link that the target attaches. This broker dialled, and may be one that nobody can
// dial, so it takes replies and nothing else.
func (u *uplink) admitReplies(link *amqp.Link, attach *amqp.Attach) {
	refusal := refuse(broker.NotAllowed, "a target may attach only lanes for replies")
	if isReplyLane(attach) {
		refusal = u.attachRoute(link, attach)
	}
	if refusal != nil {
		link.Refuse(wireError(refusal))
	}
}
