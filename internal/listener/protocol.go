package listener

import (
	"bytes"
	"context"
	"net"
	"time"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/transport"
)

// Protocol is one that clients may speak on any port.
type Protocol interface {
	// Name is in lower case, as in a URL.
	Name() string
	// Detect says whether a client's first bytes are this protocol's.
	Detect(first []byte) Match
	// Subprotocols are those under which it is spoken over a WebSocket, best first.
	Subprotocols() []string
	// NewFramer returns nil unless its clients expect each frame in a WebSocket message of its own.
	NewFramer() transport.Framer
	// Accept returns the front end for a client.
	Accept(*gateway.Client) gateway.Conn
	// Refuse returns a front end that only tells a client why it cannot be served now. It may wait for a
	// login's check until ctx ends.
	Refuse(ctx context.Context, peer gateway.Peer, reason string) Refusal
	// Follow returns a Follower at the start of a connection.
	Follow() Follower
}

// Match is the result of Detect. More bytes never change a Yes or a No.
type Match uint8

// The results.
const (
	No Match = iota
	NeedMore
	Yes
)

// MatchPrefix is Detect for a protocol that starts with one of some words.
func MatchPrefix(first []byte, words ...string) Match {
	best := No
	for _, word := range words {
		if bytes.HasPrefix(first, []byte(word)) {
			return Yes
		}
		if bytes.HasPrefix([]byte(word), first) {
			best = NeedMore
		}
	}
	return best
}

// Refusal is the part of a front end that it takes to turn a client away.
type Refusal interface {
	transport.Parser
	// Output returns what there is to write, which lasts until the next call, and whether that is the end.
	Output() (vectors [][]byte, done bool)
}

// Follower follows what a broker sends a client, so that a relay between them can end the connection
// in the protocol's own way.
type Follower interface {
	// Overhear is given what the client sends. It may be called beside Follow, but not beside Farewell.
	Overhear(data []byte)
	// Follow returns how many of the bytes may be passed on now. The rest comes again, with what follows.
	// Unless there is room to hold a frame until it is whole, it keeps back only a few bytes.
	Follow(data []byte, hasRoom bool) (pass int)
	// Farewell returns what tells the client that it must connect again, or nil if nothing can or need be said.
	Farewell(reason string) []byte
}

// Protocols are those of a broker. The first also answers a client that speaks none of them.
type Protocols []Protocol

// maxFirstBytes bounds what is read to tell the protocol.
const maxFirstBytes = 512

// choose returns nil if only more bytes can tell. Of two protocols that say Yes, the earlier counts.
func (all Protocols) choose(first []byte) Protocol {
	for _, each := range all {
		switch match := each.Detect(first); {
		case match == Yes:
			return each
		case match == NeedMore && len(first) < maxFirstBytes:
			return nil
		}
	}
	return all[0]
}

// Detect reads a client's first bytes, and returns them with their protocol. If the socket ends, or the
// client does not speak before the timeout or the end of ctx, it closes the socket and returns nil.
func (all Protocols) Detect(ctx context.Context, socket net.Conn, timeout time.Duration) (protocol Protocol, first []byte) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	keepOpen := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer keepOpen()
	first = make([]byte, 0, maxFirstBytes)
	for protocol == nil {
		count, err := socket.Read(first[len(first):cap(first)])
		first = first[:len(first)+count]
		protocol = all.choose(first)
		if err != nil && protocol == nil {
			_ = socket.Close()
			return nil, nil
		}
	}
	if !keepOpen() {
		return nil, nil
	}
	transport.Frame(socket, protocol.NewFramer)
	return protocol, first
}

// Subprotocols returns those of all the protocols.
func (all Protocols) Subprotocols() (each []string) {
	for _, protocol := range all {
		each = append(each, protocol.Subprotocols()...)
	}
	return each
}
