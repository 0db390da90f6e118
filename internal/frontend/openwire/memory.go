package openwirefront

// What a connection keeps, in bytes and without the names that its client chose. Tests compare these with the heap.
const (
	sessionSize  = 192
	producerSize = 320
	consumerSize = 448
	// dispatchSize is a message in a ledger.
	dispatchSize = 48
	// noteSize is an entry in a connection's small tables of names and positions.
	noteSize = 160
)

// Kept implements gateway.Conn.
func (c *conn) Kept() (frames, deliveries int) {
	notes := 2*len(c.advisories.inOrder) + len(c.consumers.resends)
	return c.frames.kept() + cap(c.outgoing.end) + notes*noteSize, c.consumers.dispatches * dispatchSize
}
