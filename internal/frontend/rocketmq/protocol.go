// Package rocketmqfront is the front end for RocketMQ's remoting protocol. It is both name server and broker.
//
// A topic is a topic that retains, a queue is a partition of its log, and a consumer group is a pull group.
// Requests are independent: each is answered when it is done, and one that fails costs only itself. Only a
// frame that cannot be read ends the connection.
package rocketmqfront

import (
	"context"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/rocketmq"
	"github.com/towline-mq/towline/internal/transport"
)

// Protocol implements listener.Protocol.
type Protocol struct {
	Advertised transport.Advertised
	// MaxLinks bounds a connection's subscriptions, and its pulls that wait.
	MaxLinks int
}

// Name implements listener.Protocol, as do the methods below.
func (*Protocol) Name() string { return "rocketmq" }

func (*Protocol) Detect(first []byte) listener.Match {
	switch is, sure := rocketmq.Detect(first); {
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

// Refuse answers the first request, whatever that is: the reason tells nothing that needs a login. The client
// tries its next name server once the socket has closed.
func (*Protocol) Refuse(_ context.Context, _ gateway.Peer, reason string) listener.Refusal {
	return &refusal{reason: reason}
}

type refusal struct {
	reason   string
	requests rocketmq.Follower
	unsent   []byte
	done     bool
}

func (r *refusal) Input(data []byte) int {
	r.requests.Follow(data, func(request rocketmq.Header) {
		r.done = true
		if takesPassingRefusal(request) {
			answer := rocketmq.Begin(r.unsent, request.Answer(rocketmq.Unavailable), r.reason)
			r.unsent = answer.End(0)
		}
	})
	return len(data)
}

func (r *refusal) Output() (vectors [][]byte, done bool) {
	if len(r.unsent) > 0 {
		vectors = [][]byte{r.unsent}
	}
	r.unsent = nil
	return vectors, r.done
}

// takesPassingRefusal is false for a query of an offset. A client of release 4.9 takes any refusal of that to
// mean that its group is new, and skips the backlog. Without an answer it asks again.
func takesPassingRefusal(request rocketmq.Header) bool {
	return !request.IsAnswer() && !request.IsOneWay() && request.Code != rocketmq.QueryOffset
}

func (*Protocol) Follow() listener.Follower { return new(follower) }

// follower passes every byte at once, since a frame can be large.
type follower struct{ pulls rocketmq.OpenPulls }

func (f *follower) Overhear(data []byte) { f.pulls.FromClient(data) }

func (f *follower) Follow(data []byte, _ bool) int {
	f.pulls.FromBroker(data)
	return len(data)
}

// Farewell answers the pulls that wait, since the clients would go on waiting for half a minute after the socket has closed.
func (f *follower) Farewell(reason string) []byte {
	return f.pulls.Refuse(rocketmq.Unavailable, reason)
}
