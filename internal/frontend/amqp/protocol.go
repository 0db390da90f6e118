// Package amqpfront is the front end for AMQP 1.0: it maps connections, sessions and links onto the gateway.
//
// A link on which the peer sends is a producer or a coordinator, and one on which it receives is a consumer.
// An Extension adds other kinds, as those between brokers are.
package amqpfront

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/transport"
)

// The limits that are not configured. docs/amqp.md states each.
const (
	// openTimeout bounds the gap after SASL: Qpid JMS opens a connection only when it is first used.
	openTimeout = 24 * time.Hour
	// maxFrameSize holds an attach with the longest selector.
	maxFrameSize = filter.MaxLength + amqp.MaxPerformativeSize
	// maxUnseenDrains pauses the reader of a peer that asks for drains and does not read the answers.
	maxUnseenDrains = 1 << 14
)

// Protocol implements listener.Protocol. A zero limit takes its default.
type Protocol struct {
	// ContainerID is the broker's name.
	ContainerID string
	Authority   *auth.Authority
	// MaxSessions and MaxLinks are for each connection.
	MaxSessions, MaxLinks int
	IdleTimeout           time.Duration
	// Alternatives gives the URLs at which a cluster's other members take such a client. It may be nil.
	Alternatives func(transport.Origin) []*url.URL
	// Extension may be nil.
	Extension Extension
}

// Extension serves the links of another part of the broker.
type Extension interface {
	// Capabilities are offered to every peer.
	Capabilities() []amqp.Symbol
	// Attach reports whether a link that the peer attached is the extension's. If so, it refuses the link by
	// returning a reason, or gives it an Endpoint as its Context and sees to the answer.
	Attach(c *Conn, link *amqp.Link, attach *amqp.Attach) (taken bool, refusal *amqp.Error)
}

// Name implements listener.Protocol, as do the methods below.
func (*Protocol) Name() string { return "amqp" }

func (*Protocol) Detect(first []byte) listener.Match { return listener.MatchPrefix(first, "AMQP") }

func (*Protocol) Subprotocols() []string { return []string{transport.AMQPSubprotocol} }

func (*Protocol) NewFramer() transport.Framer { return nil }

func (p *Protocol) Accept(client *gateway.Client) gateway.Conn {
	c := NewConn(client)
	c.protocol = p
	c.maxSessions = cmp.Or(p.MaxSessions, c.maxSessions)
	c.Wire = amqp.NewServer(amqp.Config{
		ContainerID: p.ContainerID, Mechanisms: p.mechanisms(client), RequireSASL: p.Authority.Anonymous() == nil,
		MaxLinks: cmp.Or(p.MaxLinks, amqp.DefaultMaxLinks), MaxLinksKey: "limits.max_links",
		// Spare channels let a session too many be refused without ending the connection.
		ChannelMax:  uint16(min(c.maxSessions+256, math.MaxUint16)),
		IdleTimeout: p.IdleTimeout, OpenTimeout: openTimeout, MaxFrameSize: maxFrameSize,
	}, c)
	return c
}

// mechanisms returns what the peer may log in with. Each step goes through the gateway, since it can wait.
func (p *Protocol) mechanisms(client *gateway.Client) []amqp.Mechanism {
	var proven *auth.User
	offer := p.Authority.Mechanisms(client.Context(), client.Peer().Login(), func(user *auth.User) { proven = user })
	for index, mechanism := range offer {
		offer[index].Start = func() amqp.Exchange {
			exchange := mechanism.Start()
			return func(response []byte) (step amqp.Step, err error) {
				err = client.Authenticate(func() (*auth.User, error) {
					var failure error
					step, failure = exchange(response)
					return proven, failure
				})
				if client.Leaving() {
					return amqp.Step{Code: amqp.SASLSystemTemporary}, context.Canceled
				}
				return step, err
			}
		}
	}
	return offer
}
