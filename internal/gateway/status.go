package gateway

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// ConnectionStatus describes a client that has logged in.
type ConnectionStatus struct {
	// ID is not reused, by this gateway or another.
	ID uint64
	// ClientID is empty until the client opens, which a JMS client does on first use.
	ClientID string
	User     string
	Peer     string
	// Transport is amqp, amqps, ws or wss.
	Transport       string
	Since           time.Time
	Sessions, Links int
}

// firstConnectionID returns a random number of 18 digits. Counting from there,
// no other broker, run or leader has the ids that an operator is shown here.
func firstConnectionID() uint64 { return 1e17 + rand.Uint64N(8e17) }

// Connections returns the clients, oldest first. The engine's owner must not call it.
func (g *Gateway) Connections() []ConnectionStatus {
	var all []ConnectionStatus
	for _, c := range g.snapshot() {
		c.locked(func() {
			if c.seated {
				all = append(all, ConnectionStatus{
					ID: c.id, ClientID: c.containerID, User: c.user.Load().Name(), Peer: c.peer.Address, Transport: c.peer.Transport,
					Since: c.accepted, Sessions: c.openSessions, Links: len(c.permits),
				})
			}
		})
	}
	slices.SortFunc(all, func(a, b ConnectionStatus) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// CloseConnection disconnects a client, and reports whether there was one with that id. Its unsettled
// messages are marked redelivered, and count as no failure.
func (g *Gateway) CloseConnection(id uint64) (found bool) {
	for _, c := range g.snapshot() {
		if c.id == id {
			c.locked(func() {
				if found = c.seated; found {
					c.expel(amqp.Errorf(amqp.ConditionConnectionForced, "an operator closed the connection"))
				}
			})
		}
	}
	return found
}

func (g *Gateway) snapshot() []*connection {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return slices.Collect(maps.Keys(g.connections))
}
