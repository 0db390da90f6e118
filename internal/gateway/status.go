package gateway

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
)

// ConnectionStatus describes a client that has logged in.
type ConnectionStatus struct {
	Peer
	ID uint64
	// ClientID is empty until the client connects, which a JMS client does on first use.
	ClientID        string
	User            string
	Sessions, Links int
	// Memory is what the client holds of each kind, in bytes.
	Memory [budget.Kinds]int64
}

// firstClientID returns a random number of 18 digits. Counting from there,
// no other broker, run or leader has the ids that an operator is shown here.
func firstClientID() uint64 { return 1e17 + rand.Uint64N(8e17) }

// Connections returns the clients, oldest first.
func (g *Gateway) Connections() []ConnectionStatus {
	var all []ConnectionStatus
	for _, c := range g.snapshot() {
		c.Locked(func() {
			if c.login.seated {
				sessions, links := c.conn.Count()
				all = append(all, ConnectionStatus{c.peer, c.id, c.login.name, c.login.user.Name(), sessions, links, c.heldMemory()})
			}
		})
	}
	slices.SortFunc(all, func(a, b ConnectionStatus) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (c *Client) heldMemory() (held [budget.Kinds]int64) {
	for kind := range budget.Kinds {
		held[kind] = c.account.Held(kind)
	}
	return held
}

// CloseConnection disconnects a client, and reports whether there was one with that id. Its unsettled
// messages are marked redelivered, and count as no failure.
func (g *Gateway) CloseConnection(id uint64) (found bool) {
	for _, c := range g.snapshot() {
		c.Locked(func() {
			if c.id == id && c.login.seated {
				found = true
				c.Expel(broker.Refuse(broker.Forced, "an operator closed the connection"))
			}
		})
	}
	return found
}
