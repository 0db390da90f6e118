package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/topology"
)

// Target describes the far end of a connection that this broker has dialled.
type Target struct {
	// Name is the engine's for it, and Hostname the one that was dialled.
	Name, Hostname string
	Mechanisms     []amqp.Mechanism
	// Up is called once messages can flow. It must not block.
	Up func()
}

// uplink is a connection to a target. Its lanes are consumers like any other, so it shares their batching,
// their fairness and their streaming; it differs in that this side opens and attaches.
type uplink struct {
	*connection
	target Target

	// The links on which it hears of the network, and tells of the paths back.
	adverts, returns *amqp.Link
	reader           advertReader
	cause            error

	// Guarded by the engine's lock.
	learnt []byte
	up     bool
}

// Forward sends a target's messages over socket, which it closes, and returns why that has ended.
func (g *Gateway) Forward(ctx context.Context, socket net.Conn, target Target) error {
	c := newConnection(g, socket)
	u := &uplink{connection: c, target: target}
	c.wire = amqp.NewClient(amqp.Config{
		Mechanisms: target.Mechanisms, Hostname: target.Hostname, OpenTimeout: handshakeTimeout,
		IdleTimeout: min(cmp.Or(g.options.IdleTimeout, routeIdleTimeout), routeIdleTimeout),
	}, u)
	var self topology.BrokerID
	g.options.Core.Do(func(e *engine.Engine) { self = e.ID() })
	err := c.wire.Open(amqp.Open{
		ContainerID: g.options.Name + "/" + self.String(), Hostname: target.Hostname,
		DesiredCapabilities: []amqp.Symbol{routeVersion}, Properties: amqp.Fields{"product": "Towline"},
	})
	if err != nil || !g.enter(func() { g.connections[c] = struct{}{} }) {
		_ = socket.Close()
		return cmp.Or(err, net.ErrClosed)
	}
	defer g.exit(func() { delete(g.connections, c) })
	defer context.AfterFunc(ctx, func() { c.locked(func() { u.end(context.Cause(ctx)) }) })()
	c.serve()

	c.mutex.Lock()
	defer c.mutex.Unlock()
	if u.cause == nil && c.closeError != nil {
		return errors.New(c.closeError.Description)
	}
	return cmp.Or(u.cause, errPanic)
}

func (u *uplink) end(cause error) {
	if !u.leaving {
		u.cause = cause
		u.leave(engine.Orderly, nil)
		u.closeSoon()
	}
}

// reasonOf gives the peer's or the protocol's own words for an ending.
func reasonOf(cause *amqp.Error) string {
	if cause == nil {
		return "no reason was given"
	}
	return cmp.Or(cause.Description, string(cause.Condition))
}

// OnOpen implements amqp.Handler, as do the methods below. The rest are the connection's.
func (u *uplink) OnOpen(open *amqp.Open) {
	product, _ := open.Properties["product"].(string)
	switch {
	case open.Properties[amqp.PropertyEstablishmentFailed] != nil:
		return // the close behind it has the reason
	case slices.Contains(open.OfferedCapabilities, routeVersion):
	case product == "Towline":
		u.end(fmt.Errorf("the target does not speak this broker's version of the route protocol, %s", routeVersion))
		return
	default:
		u.end(fmt.Errorf("the target is not a Towline broker: it calls itself %.80q", cmp.Or(product, open.ContainerID)))
		return
	}
	c := u.connection
	c.opened, c.containerID = true, open.ContainerID
	c.ticker.Reset(c.tickInterval())
	c.openBatch()
	c.connect = func(e *engine.Engine) {
		// No client can have this id, so it is not refused.
		c.client, _ = e.Connect(engine.ClientOptions{ID: "route-" + rand.Text(), Outlet: &c.mailbox})
		// What another target says can show this one to be a repeat.
		e.Watch(c.client, continuation(func() { c.call(u.learn) }))
	}
	err := u.askForAdverts()
	if err == nil && slices.Contains(open.OfferedCapabilities, routeReplies) {
		err = u.offerReturnPaths()
	}
	if err != nil {
		u.end(err)
	}
}

func (u *uplink) askForAdverts() error {
	session, err := u.wire.Begin()
	if err != nil {
		return err
	}
	u.startForwarding(session, u.target.Name)
	u.adverts, err = session.Attach(amqp.Attach{
		Name: advertAddress, Role: amqp.Receiver, SenderSettleMode: amqp.SendSettled, MaxMessageSize: engine.MaxAdvertSize,
		Source: &amqp.Source{Address: advertAddress}, Target: &amqp.Target{}, DesiredCapabilities: []amqp.Symbol{routeLink},
	})
	if err == nil {
		u.adverts.SetCredit(advertCredit)
	}
	return err
}

func (u *uplink) OnTransfer(link *amqp.Link, in *amqp.Incoming) {
	if link != u.adverts {
		u.connection.OnTransfer(link, in)
		return
	}
	if advert := u.reader.read(link, in); advert != nil {
		u.call(func(e *engine.Engine) {
			u.learnt = advert
			u.learn(e)
		})
	}
}

// learn is the engine's owner.
func (u *uplink) learn(e *engine.Engine) {
	if u.learnt == nil {
		return
	}
	if unfit := e.Learn(u.target.Name, u.learnt); unfit != nil {
		u.post(func() { u.end(unfit) })
	} else if !u.up {
		u.up = true
		e.RouteUp(u.target.Name, u.client)
		u.post(u.target.Up)
	}
}

func (u *uplink) OnAttach(link *amqp.Link, attach *amqp.Attach) {
	if sending := outletOf(link); sending != nil {
		sending.answered(attach)
	} else if link != u.adverts && link != u.returns {
		u.admitReplies(link, attach)
	}
}

func (u *uplink) OnDetach(link *amqp.Link, ending amqp.Ending) {
	switch {
	case u.leaving:
	case ending.Cause != amqp.PeerDetached:
		// A fault ends the connection. If it is the connection's own, OnClose follows with the same one.
		u.fail(ending)
	case link == u.adverts, link == u.returns:
		u.end(errors.New("the target refused the route: " + reasonOf(ending.Error)))
	default:
		u.connection.OnDetach(link, ending)
	}
}

func (u *uplink) OnEnd(_ *amqp.Session, ending amqp.Ending) { u.fail(ending) }

func (u *uplink) OnClose(ending amqp.Ending) { u.fail(ending) }

func (u *uplink) fail(ending amqp.Ending) {
	reason := reasonOf(ending.Error)
	switch {
	case ending.Cause != amqp.Failed && ending.Cause != amqp.Lost:
		reason = "the target closed the connection: " + reason
	case !u.opened && ending.Error.Condition == amqp.ConditionFramingError:
		reason = "the target is not a Towline broker, or its URL has the wrong scheme: " + reason
	case !u.opened && ending.Error.Condition == amqp.ConditionResourceLimitExceeded:
		// An HTTP server waits in silence for the rest of a request.
		reason = "the target is stalled, or its URL has the wrong scheme: " + reason
	}
	u.end(errors.New(reason))
}
