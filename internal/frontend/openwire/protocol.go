// Package openwirefront is the front end for OpenWire, the protocol of ActiveMQ's own clients.
//
// A command that fails costs only itself: it gets an exception as its response, or a ConnectionError if it
// wanted none. The client redelivers what it rolls back, so the broker never takes a message from a live consumer.
package openwirefront

import (
	"context"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/openwire"
	"github.com/towline-mq/towline/internal/transport"
)

// Protocol implements listener.Protocol.
type Protocol struct {
	BrokerName string
	// MaxSessions and MaxLinks are for each connection. A link is a producer or a consumer.
	MaxSessions, MaxLinks int
}

// Name implements listener.Protocol, as do the methods below.
func (*Protocol) Name() string { return "openwire" }

func (*Protocol) Detect(first []byte) listener.Match {
	switch is, sure := openwire.Detect(first); {
	case !sure:
		return listener.NeedMore
	case is:
		return listener.Yes
	default:
		return listener.No
	}
}

func (*Protocol) Subprotocols() []string { return nil }

func (*Protocol) NewFramer() transport.Framer { return nil }

func (p *Protocol) Accept(client *gateway.Client) gateway.Conn { return newConn(p, client) }

// Refuse says nothing. A client that fails over takes any answer for a success, and would not back off or go elsewhere.
func (*Protocol) Refuse(context.Context, gateway.Peer, string) listener.Refusal { return silence{} }

func (*Protocol) Follow() listener.Follower { return new(follower) }

type silence struct{}

func (silence) Input(data []byte) int                 { return len(data) }
func (silence) Output() (vectors [][]byte, done bool) { return nil, true }
