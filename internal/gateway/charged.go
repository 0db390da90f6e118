package gateway

// What a client's state takes, in bytes. Tests compare each with the heap.
const (
	// sendSize is a send in a batch.
	sendSize = 400
	// finishingSize is the worker that syncs a large message's file.
	finishingSize = 8 << 10
)

// charged is what the gateway has put on a client's account for the state under its mutex. That state changes
// with each message, so it is counted in plain numbers, and charged once for each batch or round.
type charged struct {
	incoming int
	closed   bool
}

// recount brings the account up to date.
func (c *Client) recount() {
	if c.charged.closed {
		return
	}
	in := &c.intake
	incoming := in.gathered + in.spool.size + in.deferredSize
	if in.gatheredCharge.Load() != int64(in.gathered) {
		in.gatheredCharge.Store(int64(in.gathered))
	}
	c.gateway.incoming.charge(c, incoming-c.charged.incoming)
	c.charged.incoming = incoming
}

// closeAccount takes back the charges of a client that has finished.
func (c *Client) closeAccount() {
	c.gateway.incoming.charge(c, -c.charged.incoming)
	c.charged = charged{closed: true}
}
