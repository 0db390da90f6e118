package stompfront

import (
	"github.com/towline-mq/towline/internal/gateway"
)

// What a connection keeps, in bytes and without the names that its client chose. Tests compare these with the heap.
const (
	subscriptionSize = 320
	aliasSize        = 256
	// incompleteSize is a frame that is not yet answered, and owedSize its receipt.
	incompleteSize, owedSize = 64, 48
	// unacknowledgedSize is a message that waits for an ACK, with an id of the usual length.
	unacknowledgedSize = 224
	lapsedSize         = 32

	// fewReceipts is the memory of unanswered frames that any connection may have.
	fewReceipts = 4 << 10
)

// Kept implements gateway.Conn.
func (c *conn) Kept() (frames, deliveries int) {
	all := &c.subscriptions
	lapsed := len(all.lapsed.newer) + len(all.lapsed.older)
	return c.receipts.memory() + lapsed*lapsedSize, len(all.unacknowledged) * unacknowledgedSize
}

// awaitsAnswers reports whether no more frames may be read until earlier ones are answered.
func (c *conn) awaitsAnswers() bool {
	return c.receipts.waiting() >= gateway.MaxUnanswered || (c.receipts.memory() > fewReceipts && !c.client.HasRoom(1))
}
