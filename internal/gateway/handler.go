package gateway

import (
	"context"
	"log/slog"
	"slices"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// OnOpen implements amqp.Handler, as do the other methods in this file. It runs within submit.
func (c *connection) OnOpen(open *amqp.Open) {
	if refusal := c.checkOpen(); refusal != nil {
		c.answerOpen(refusal)
		return
	}
	sole := slices.Contains(open.DesiredCapabilities, amqp.CapabilitySoleConnection)
	if sole && open.Properties[amqp.PropertySolePolicy] == closeExisting {
		if c.unlocked(func() { c.displace(open.ContainerID) }); c.leaving {
			return
		}
	}
	c.opened, c.containerID = true, open.ContainerID
	c.product, _ = open.Properties["product"].(string)
	c.ticker.Reset(c.tickInterval())
	options := engine.ClientOptions{ID: open.ContainerID, Sole: sole, Outlet: &c.mailbox, MayCreate: c.mayCreate}
	c.openBatch()
	c.connect = func(e *engine.Engine) {
		var refusal *broker.Error
		c.client, refusal = e.Connect(options)
		c.mailbox.Post([]engine.Event{{Kind: engine.Stored, Link: continuation(func() { c.answerOpen(refusal) })}})
	}
}

// closeExisting is the policy of a sole connection that takes the place of others.
const closeExisting = uint32(1)

// displace ends the same user's connections that have a container id. Those have opened and this one has
// not, so no two wait for each other.
func (c *connection) displace(containerID string) {
	for _, other := range c.gateway.snapshot() {
		displaced := false
		other.locked(func() {
			if displaced = other.opened && other.containerID == containerID && other.user.Load().Name() == c.user.Load().Name(); displaced {
				other.expel(&amqp.Error{
					Condition: amqp.ConditionResourceLocked, Description: "another connection has taken this one's container id",
					Info: amqp.Fields{"sole-connection-enforcement": true},
				})
			}
		})
		if displaced {
			<-other.ended
		}
	}
}

func (c *connection) answerOpen(refusal *broker.Error) {
	if refusal != nil {
		c.options.Logger.Info("refused a connection", "peer", c.socket.RemoteAddr(), "reason", refusal.Text)
		c.leave(engine.Orderly, nil)
		c.disconnected, c.closeError = true, wireError(refusal)
		c.dismiss()
		return
	}
	open := amqp.Open{
		OfferedCapabilities: []amqp.Symbol{
			amqp.CapabilityAnonymousRelay, amqp.CapabilityDelayedDelivery, amqp.CapabilitySharedSubs, amqp.CapabilitySoleConnection,
			routeVersion, routeReplies,
		},
		Properties: amqp.Fields{"product": "Towline"},
	}
	if servers := c.otherServers(); len(servers) > 0 {
		open.Properties[amqp.PropertyFailoverServers] = servers
	}
	err := c.wire.Open(open)
	if err != nil {
		// The list must not be why a peer that takes only small frames cannot connect.
		delete(open.Properties, amqp.PropertyFailoverServers)
		err = c.wire.Open(open)
	}
	if err != nil {
		c.leave(engine.Orderly, amqp.Errorf(amqp.ConditionFrameSizeTooSmall, "%v", err))
	}
}

func (c *connection) OnClose(ending amqp.Ending) {
	if c.leaving {
		return
	}
	if ending.Error == nil {
		c.leave(engine.Orderly, nil)
		return
	}
	c.leave(engine.Lost, nil)
	c.closeSoon()
	level := slog.LevelInfo
	if c.loginFailed || (ending.Cause == amqp.Lost && !c.opened) {
		level = slog.LevelDebug // logged already, or a port probe
	}
	c.options.Logger.Log(context.Background(), level, "a connection failed",
		"peer", c.socket.RemoteAddr(), "client", c.containerID, "error", ending.Error)
}

// sessionState is the Context of a session.
type sessionState struct {
	id    uint64
	pacer pacer
	// transacted says that it has had a coordinator.
	transacted bool
}

func sessionOf(link *amqp.Link) *sessionState {
	state, _ := link.Session().Context.(*sessionState)
	return state
}

func (c *connection) OnBegin(session *amqp.Session, _ *amqp.Begin) {
	c.sessions++
	session.Context = &sessionState{id: c.sessions, pacer: pacer{session: session}}
	if c.openSessions++; c.openSessions > c.options.MaxSessions {
		session.End(amqp.Errorf(amqp.ConditionResourceLimitExceeded,
			"the connection has its limit of %d sessions (limits.max_sessions)", c.options.MaxSessions))
	}
}

func (c *connection) OnEnd(session *amqp.Session, ending amqp.Ending) {
	c.openSessions--
	if ending.Cause == amqp.PeerEnded {
		c.afterUploads(func() { c.whenStored(func() { session.End(nil) }) })
	}
}

// endpoint is the Context of a link that was not refused at once.
type endpoint interface {
	// close undoes the link in the engine, and answers the peer's detach if it made one.
	close(ending amqp.Ending)
}

func (c *connection) OnAttach(link *amqp.Link, attach *amqp.Attach) {
	if sending := outletOf(link); sending != nil {
		sending.answered(attach)
		return
	}
	needed, refusal := permitFor(attach)
	if refusal == nil {
		refusal = c.check(needed)
	}
	switch {
	case refusal != nil:
	case isRouteLink(attach):
		refusal = c.attachRoute(link, attach)
	case attach.Role == amqp.Receiver:
		refusal = c.attachConsumer(link, attach)
	case attach.Coordinator != nil:
		c.attachCoordinator(link, attach)
	default:
		refusal = c.attachProducer(link, attach)
	}
	if refusal != nil {
		link.Refuse(wireError(refusal))
		return
	}
	c.permits[link] = needed
}

// accept answers an attach, and reports whether the link is up.
func accept(link *amqp.Link, answer amqp.Attach, refusal *broker.Error) bool {
	if refusal != nil {
		link.Refuse(wireError(refusal))
		return false
	}
	err := link.Accept(answer)
	if err != nil && answer.Source != nil && len(answer.Source.Filter) > 0 {
		// A peer can send a selector that is longer than the frames that it takes.
		answer.Source.Filter = nil
		err = link.Accept(answer)
	}
	if err != nil {
		link.Refuse(amqp.Errorf(amqp.ConditionFrameSizeTooSmall, "cannot answer the attach: %v", err))
		return false
	}
	return true
}

func (c *connection) OnDetach(link *amqp.Link, ending amqp.Ending) {
	delete(c.permits, link)
	detached, ok := link.Context.(endpoint)
	switch {
	case !ok || c.leaving:
	case outletOf(link) != nil:
		outletOf(link).detached(ending.Error)
	case ending.Cause == amqp.PeerDetached || ending.Cause == amqp.PeerEnded:
		detached.close(ending)
	case ending.Cause == amqp.Failed:
		c.faulty = append(c.faulty, detached)
	}
}

// closeFaultyLinks is apart from OnDetach, which cannot tell whether a fault ends the whole connection.
// If it does, the links must stay for Disconnect to count their messages as lost.
func (c *connection) closeFaultyLinks() {
	faulty := c.faulty
	c.faulty = nil
	for _, each := range faulty {
		if !c.leaving {
			each.close(amqp.Ending{Cause: amqp.Failed})
		}
	}
}

func (c *connection) OnFlow(link *amqp.Link) {
	if to, ok := link.Context.(*consumer); ok {
		to.flow()
	}
}

func (c *connection) OnTransfer(link *amqp.Link, in *amqp.Incoming) {
	switch from := link.Context.(type) {
	case *producer:
		from.transfer(in)
	case *coordinator:
		from.transfer(in)
	case *returnLink:
		from.transfer(in)
	}
}

func (c *connection) OnDisposition(link *amqp.Link, update *amqp.Update) {
	if sending := outletOf(link); sending != nil {
		sending.disposition(update)
	} else if to, ok := link.Context.(*consumer); ok {
		to.disposition(update)
	}
}

func (c *connection) OnAbandoned(link *amqp.Link, position uint64, started bool) {
	if to, ok := link.Context.(*consumer); ok && !started {
		to.giveBack(position)
	}
}

// linkName identifies a link within its connection.
type linkName struct {
	name string
	role amqp.Role
}

// stealable is a link that a later one with its name takes over.
type stealable interface{ interrupt(cause *broker.Error) }

func (c *connection) claimName(link *amqp.Link, claimant stealable) {
	name := linkName{link.Name(), link.Role()}
	if holder := c.links[name]; holder != nil {
		holder.interrupt(errStolen())
	}
	c.links[name] = claimant
}

func (c *connection) releaseName(link *amqp.Link, holder stealable) {
	if name := (linkName{link.Name(), link.Role()}); c.links[name] == holder {
		delete(c.links, name)
	}
}
