package gateway

import "github.com/towline-mq/towline/internal/core"

// links has a client's producers, consumers and transactions by the ids that the core knows them by.
// Each stays until the core has said its last of it.
type links struct {
	lastID       core.ID
	producers    map[core.ID]*Producer
	consumers    map[core.ID]*Consumer
	transactions map[core.ID]*Transaction
	// openTransactions counts those that have not been asked to end.
	openTransactions int
}

func newLinks() links {
	return links{producers: map[core.ID]*Producer{}, consumers: map[core.ID]*Consumer{}, transactions: map[core.ID]*Transaction{}}
}

func (l *links) newID() core.ID {
	l.lastID++
	return l.lastID
}

// dispatch passes on the first of the events that are left of a round's.
func (c *Client) dispatch(events []core.Event) {
	event := &events[0]
	switch event.Kind {
	case core.Delivered, core.Drained, core.Evicted, core.Stored:
		if to := c.links.consumers[event.Link]; to != nil {
			to.handle(event)
		} else if event.Kind == core.Delivered {
			event.Body.Release()
			c.outbox.holdings.finished++
		}
	case core.Confirmed, core.Refused:
		if from := c.links.producers[event.Link]; from != nil {
			from.answer(event)
		} else if ended := c.links.transactions[event.Link]; ended != nil {
			ended.receipt = event.Receipt
			ended.finish(event.Err)
		}
	case core.Ended:
		if joined := c.links.transactions[event.Link]; joined != nil {
			joined.endBranch(BranchEnd(event.Count))
		}
	case core.Abandoned:
		if from := c.links.producers[event.Link]; from == nil || !from.forwarded.keepsRefused(events) {
			c.workers.Go(event.Blob.Abort)
		}
	case core.Answered:
		c.commands.answer(event)
	case core.NetworkChanged, core.LanePending:
		c.network.handle(event)
	}
}
