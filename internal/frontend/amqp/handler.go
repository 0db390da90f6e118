package amqpfront

import (
	"slices"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/gateway"
)

// closeExisting is the policy of a sole connection that takes the place of others.
const closeExisting = uint32(1)

// OnOpen implements amqp.Handler, as do the other exported methods in this file.
func (c *Conn) OnOpen(open *amqp.Open) {
	c.product, _ = open.Properties["product"].(string)
	c.Client.Connect(gateway.ConnectOptions{
		Name:     open.ContainerID,
		Sole:     slices.Contains(open.DesiredCapabilities, amqp.CapabilitySoleConnection),
		Displace: open.Properties[amqp.PropertySolePolicy] == closeExisting,
	}, c.answerOpen)
}

func (c *Conn) answerOpen() {
	open := amqp.Open{
		OfferedCapabilities: []amqp.Symbol{
			amqp.CapabilityAnonymousRelay, amqp.CapabilityDelayedDelivery, amqp.CapabilitySharedSubs, amqp.CapabilitySoleConnection,
		},
		Properties: amqp.Fields{"product": "Towline"},
	}
	if extension := c.protocol.Extension; extension != nil {
		open.OfferedCapabilities = append(open.OfferedCapabilities, extension.Capabilities()...)
	}
	if servers := c.protocol.otherServers(c.Client.Peer()); len(servers) > 0 {
		open.Properties[amqp.PropertyFailoverServers] = servers
	}
	err := c.Wire.Open(open)
	if err != nil {
		// The list must not be why a peer that takes only small frames cannot connect.
		delete(open.Properties, amqp.PropertyFailoverServers)
		err = c.Wire.Open(open)
	}
	if err != nil && !c.Client.Leaving() {
		c.closeError = amqp.Errorf(amqp.ConditionFrameSizeTooSmall, "%v", err)
		c.Client.Leave(nil)
	}
}

func (c *Conn) OnClose(ending amqp.Ending) {
	switch {
	case c.Client.Leaving():
	case ending.Error == nil:
		c.Client.Leave(nil)
	default:
		c.Client.Lose(nil)
		c.Client.LogFailure(ending.Error, ending.Cause == amqp.Lost)
	}
}

// sessionState is the Context of a session.
type sessionState struct {
	id    uint64
	pacer pacer
	// transacted says that it has had a coordinator.
	transacted bool
	refused    bool
}

func sessionOf(link *amqp.Link) *sessionState {
	state, _ := link.Session().Context.(*sessionState)
	return state
}

func (c *Conn) OnBegin(session *amqp.Session, _ *amqp.Begin) {
	c.lastSession++
	c.openSessions++
	state := &sessionState{id: c.lastSession, pacer: pacer{session: session}}
	session.Context = state
	if refusal := c.admitSession(); refusal != nil {
		state.refused = true
		session.End(refusal)
		c.Client.Overdraw(sessionSize)
	}
}

func (c *Conn) admitSession() *amqp.Error {
	if c.openSessions > c.maxSessions {
		return amqp.Errorf(amqp.ConditionResourceLimitExceeded, "the connection has its limit of %d sessions (limits.max_sessions)", c.maxSessions)
	}
	return WireError(c.Client.Reserve(sessionSize))
}

func (c *Conn) OnEnd(session *amqp.Session, ending amqp.Ending) {
	c.openSessions--
	if state, begun := session.Context.(*sessionState); begun && state.refused {
		c.Client.Overdraw(-sessionSize)
	} else if begun {
		c.Client.Unreserve(sessionSize)
	}
	if ending.Cause == amqp.PeerEnded {
		c.Client.WhenStored(func() { session.End(nil) })
	}
}

func (c *Conn) OnAttach(link *amqp.Link, attach *amqp.Attach) {
	if own, ok := link.Context.(Initiator); ok {
		own.Answered(attach)
		return
	}
	reserved, refusal := c.attach(link, attach)
	if refusal != nil {
		c.refuseLink(link, refusal)
		return
	}
	c.links.add(link, reserved)
}

// attach returns what it has reserved for the link. An extension counts its own.
func (c *Conn) attach(link *amqp.Link, attach *amqp.Attach) (reserved int, refusal *amqp.Error) {
	if extension := c.protocol.Extension; extension != nil {
		if taken, refusal := extension.Attach(c, link, attach); taken {
			return 0, refusal
		}
	}
	if refusal := c.Client.Reserve(sizeOf(link)); refusal != nil {
		return 0, WireError(refusal)
	}
	if refusal := c.attachOwn(link, attach); refusal != nil {
		c.Client.Unreserve(sizeOf(link))
		return 0, refusal
	}
	return sizeOf(link), nil
}

func (c *Conn) attachOwn(link *amqp.Link, attach *amqp.Attach) *amqp.Error {
	switch {
	case attach.Role == amqp.Receiver:
		return WireError(c.attachConsumer(link, attach))
	case attach.Coordinator != nil:
		c.attachCoordinator(link, attach)
		return nil
	default:
		return WireError(c.attachProducer(link, attach))
	}
}

func (c *Conn) OnDetach(link *amqp.Link, ending amqp.Ending) {
	c.forgetLink(link)
	detached, ok := link.Context.(Endpoint)
	_, own := detached.(Initiator)
	switch {
	case !ok || c.Client.Leaving():
	case own || ending.Cause == amqp.PeerDetached || ending.Cause == amqp.PeerEnded:
		detached.Detached(ending)
	case ending.Cause == amqp.Failed:
		c.links.faulty = append(c.links.faulty, detached)
	}
}

// closeFaultyLinks is apart from OnDetach, which cannot tell whether a fault ends the whole connection.
// If it does, the links must stay, so that their messages count as lost.
func (c *Conn) closeFaultyLinks() {
	faulty := c.links.faulty
	c.links.faulty = nil
	for _, each := range faulty {
		if !c.Client.Leaving() {
			each.Detached(amqp.Ending{Cause: amqp.Failed})
		}
	}
}

func (c *Conn) OnTransfer(link *amqp.Link, in *amqp.Incoming) {
	if from, ok := link.Context.(Inbound); ok {
		from.Transfer(in)
	}
}

func (c *Conn) OnFlow(link *amqp.Link) {
	if to, ok := link.Context.(Outbound); ok {
		if link.Draining() {
			c.unseenDrains++
		}
		to.Flow()
	}
}

func (c *Conn) OnDisposition(link *amqp.Link, update *amqp.Update) {
	if to, ok := link.Context.(Outbound); ok {
		to.Disposition(update)
	}
}

func (c *Conn) OnSent(link *amqp.Link, position uint64) {
	if to, ok := link.Context.(*consumer); ok {
		to.Consumer.Written(position)
	}
}

func (c *Conn) OnAbandoned(link *amqp.Link, position uint64, started bool) {
	if to, ok := link.Context.(Outbound); ok && !started {
		to.Unsent(position)
	}
}
