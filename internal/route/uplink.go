package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
)

// Dialled describes the far end of a connection that this broker has dialled.
type Dialled struct {
	// Target is its name in the configuration, and Hostname the one that was dialled.
	Target, Hostname string
	Mechanisms       []amqp.Mechanism
	// Up is called once messages can flow. It must not block.
	Up func()
}

// uplink is a connection to a target. It differs from a client's in that this side opens and attaches.
type uplink struct {
	*amqpfront.Conn
	far     Dialled
	session *amqp.Session
	replies inlets

	// The links on which it hears of the network, and tells of the paths back.
	adverts, returns *amqp.Link
	reader           advertReader
	learnt           *core.HeardAdvert
	up               bool
	cause            error
}

// Forward sends a target's messages over socket, which it closes, and returns why that has ended.
func (o *Options) Forward(ctx context.Context, socket net.Conn, far Dialled) error {
	u := &uplink{far: far}
	containerID := o.Name + "/" + o.Core.ID().String()
	var stop func() bool
	told := listener.Carry(o.Gateway, socket, func(client *gateway.Client) gateway.Conn {
		u.open(client, containerID, o.Gateway)
		stop = context.AfterFunc(ctx, func() { client.Locked(func() { u.end(context.Cause(ctx)) }) })
		return u.Conn
	})
	stop()
	var cause error
	u.Client.Locked(func() { cause = u.cause })
	return cmp.Or(cause, told, errors.New("the broker failed"))
}

func (u *uplink) open(client *gateway.Client, containerID string, through *gateway.Gateway) {
	u.Conn = amqpfront.NewConn(client)
	u.replies.conn = u.Conn
	u.Wire = amqp.NewClient(amqp.Config{
		Mechanisms: u.far.Mechanisms, Hostname: u.far.Hostname, OpenTimeout: gateway.HandshakeTimeout,
		IdleTimeout: min(cmp.Or(through.IdleTimeout(), routeIdleTimeout), routeIdleTimeout),
	}, u)
	err := u.Wire.Open(amqp.Open{
		ContainerID: containerID, Hostname: u.far.Hostname,
		DesiredCapabilities: []amqp.Symbol{routeVersion}, Properties: amqp.Fields{"product": "Towline"},
	})
	if err != nil {
		u.end(err)
	}
}

func (u *uplink) end(cause error) {
	if !u.Client.Leaving() {
		u.cause = cause
		u.Client.Lose(nil)
	}
}

// OnOpen implements amqp.Handler, as do the exported methods below. The rest are the front end's.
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
	u.Client.Connect(gateway.ConnectOptions{Name: open.ContainerID}, func() {})
	// What another target says can show this one to be a repeat.
	u.Client.WatchNetwork(u.learn)
	err := u.askForAdverts()
	if err == nil && slices.Contains(open.OfferedCapabilities, routeReplies) {
		err = u.offerReturnPaths()
	}
	if err != nil {
		u.end(err)
	}
}

func (u *uplink) askForAdverts() (err error) {
	u.session, err = u.Wire.Begin()
	if err != nil {
		return err
	}
	startForwarding(u.Conn, u.session, u.far.Target)
	u.adverts, err = u.session.Attach(amqp.Attach{
		Name: advertAddress, Role: amqp.Receiver, SenderSettleMode: amqp.SendSettled, MaxMessageSize: core.MaxAdvertSize,
		Source: &amqp.Source{Address: advertAddress}, Target: &amqp.Target{}, DesiredCapabilities: []amqp.Symbol{routeLink},
	})
	if err == nil {
		u.adverts.SetCredit(advertCredit)
	}
	return err
}

// offerReturnPaths asks the target for the replies to this broker's temporary destinations.
func (u *uplink) offerReturnPaths() (err error) {
	u.returns, err = u.session.Attach(amqp.Attach{
		Name: "returns", Role: amqp.Sender, SenderSettleMode: amqp.SendSettled,
		Source: &amqp.Source{}, Target: &amqp.Target{Address: advertAddress}, DesiredCapabilities: []amqp.Symbol{routeLink},
	})
	if err == nil {
		paths := &advertiser{client: u.Client, link: u.returns, describe: core.DescribeReturnPaths{}}
		paths.start()
	}
	return err
}

func (u *uplink) OnTransfer(link *amqp.Link, in *amqp.Incoming) {
	if link != u.adverts {
		u.Conn.OnTransfer(link, in)
	} else if advert := u.reader.read(link, in); advert != nil {
		u.hear(advert)
	}
}

func (u *uplink) hear(advert []byte) {
	heard, refusal := core.ReadAdvert(advert)
	if refusal != nil {
		u.end(refusal)
		return
	}
	u.learnt = heard
	u.learn()
}

func (u *uplink) learn() {
	if u.learnt == nil {
		return
	}
	u.Client.Ask(core.LearnNetwork{Target: u.far.Target, Advert: u.learnt}, func(answer *core.Answer) {
		if answer.Err != nil {
			u.end(answer.Err)
		} else if !u.up {
			u.up = true
			u.far.Up()
		}
	})
}

// OnAttach takes lanes for replies and nothing else: this broker dialled, and may be one that nobody can dial.
func (u *uplink) OnAttach(link *amqp.Link, attach *amqp.Attach) {
	var refusal *broker.Error
	switch own, isLane := link.Context.(*outlet); {
	case isLane:
		own.Answered(attach)
	case link == u.adverts, link == u.returns:
	case isReplyLane(attach):
		refusal = u.replies.attach(link, attach)
	default:
		refusal = broker.Refuse(broker.NotAllowed, "a target may attach only lanes for replies")
	}
	if refusal != nil {
		link.Refuse(amqpfront.WireError(refusal))
	}
}

func (u *uplink) OnDetach(link *amqp.Link, ending amqp.Ending) {
	switch {
	case u.Client.Leaving():
	case ending.Cause != amqp.PeerDetached:
		// A fault ends the connection. If it is the connection's own, OnClose follows with the same one.
		u.fail(ending)
	case link == u.adverts, link == u.returns:
		u.end(errors.New("the target refused the route: " + reasonOf(ending.Error)))
	default:
		u.Conn.OnDetach(link, ending)
	}
}

func (u *uplink) OnEnd(_ *amqp.Session, ending amqp.Ending) { u.fail(ending) }

func (u *uplink) OnClose(ending amqp.Ending) { u.fail(ending) }

func (u *uplink) fail(ending amqp.Ending) {
	reason := reasonOf(ending.Error)
	switch opened := u.Client.Connected(); {
	case ending.Cause != amqp.Failed && ending.Cause != amqp.Lost:
		reason = "the target closed the connection: " + reason
	case !opened && ending.Error.Condition == amqp.ConditionFramingError:
		reason = "the target is not a Towline broker, or its URL has the wrong scheme: " + reason
	case !opened && ending.Error.Condition == amqp.ConditionResourceLimitExceeded:
		// An HTTP server waits in silence for the rest of a request.
		reason = "the target is stalled, or its URL has the wrong scheme: " + reason
	}
	u.end(errors.New(reason))
}
