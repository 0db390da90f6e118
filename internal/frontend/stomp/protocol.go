// Package stompfront is the front end for STOMP 1.0, 1.1 and 1.2, with ActiveMQ's conventions.
//
// A connection has one anonymous producer, and a consumer for each subscription. Any frame that fails
// ends the connection with an ERROR, as the standard says: a receipt vouches for all earlier frames too,
// so none can follow.
package stompfront

import (
	"bytes"
	"context"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/stomp"
	"github.com/towline-mq/towline/internal/transport"
)

// Protocol implements listener.Protocol.
type Protocol struct {
	// MaxSubscriptions is for each connection.
	MaxSubscriptions int
}

// Name implements listener.Protocol, as do the methods below.
func (*Protocol) Name() string { return "stomp" }

// Detect takes any of a client's commands, and the first in lower case too, so that one who starts wrongly is told so.
func (*Protocol) Detect(first []byte) listener.Match {
	command := bytes.TrimLeft(first, "\r\n")
	return listener.MatchPrefix(command, "CONN", "STOM", "conn", "stom", "SEND", "SUBS", "UNSU", "ACK", "NACK", "BEGI", "COMM", "ABOR", "DISC")
}

func (*Protocol) Subprotocols() []string {
	return []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}
}

func (*Protocol) NewFramer() transport.Framer { return new(stomp.Follower).FollowFrame }

func (p *Protocol) Accept(client *gateway.Client) gateway.Conn { return newConn(p, client) }

// Refuse answers at once, whatever the client says: its reason tells nothing that needs a login.
func (*Protocol) Refuse(_ context.Context, _ gateway.Peer, reason string) listener.Refusal {
	return &refusal{unsent: [][]byte{appendError(nil, stomp.V10, reason, nil)}}
}

type refusal struct{ unsent [][]byte }

func (*refusal) Input(data []byte) int { return len(data) }

func (r *refusal) Output() (vectors [][]byte, done bool) {
	vectors = r.unsent
	r.unsent = nil
	return vectors, true
}

func (*Protocol) Follow() listener.Follower { return new(follower) }

// follower passes every byte at once, since a frame can have any size.
type follower struct{ frames, requests stomp.Follower }

func (f *follower) Overhear(data []byte) { f.requests.Follow(data) }

func (f *follower) Follow(data []byte, _ bool) int {
	f.frames.Follow(data)
	return len(data)
}

// Farewell says nothing in the middle of a frame, where its bytes could pass for the rest of a message.
// After a DISCONNECT the end is no fault, and the receipt or its absence says all.
func (f *follower) Farewell(reason string) []byte {
	if !f.frames.Between() || f.frames.SawError() || f.requests.SawDisconnect() {
		return nil
	}
	return appendError(nil, stomp.V10, reason, nil)
}

func appendError(wire []byte, version stomp.Version, cause string, more stomp.Headers) []byte {
	headers := append(stomp.Headers{{Name: "message", Value: cause}, {Name: contentTypeHeader, Value: "text/plain"}}, more...)
	return stomp.AppendFrame(wire, version, stomp.Error, headers, cause)
}
