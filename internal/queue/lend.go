package queue

// Lend is Allow for a consumer that shares its link's credit with consumers of other queues. It first takes
// over the link's totals, so that its deliveries are numbered among theirs.
func (q *Queue) Lend(consumer *Consumer, delivered, cost uint64, grant Grant) {
	if !consumer.Browse {
		q.credit -= credit(consumer.grant.Messages, consumer.delivered)
	}
	consumer.grant.Messages = delivered
	consumer.delivered = delivered
	consumer.cost = cost
	q.Allow(consumer, grant)
}

// Totals returns what the consumer has used of its grants.
func (c *Consumer) Totals() (delivered, cost uint64) { return c.delivered, c.cost }

// Undecided counts the consumer's messages that have no outcome yet, not even in a transaction.
func (c *Consumer) Undecided() int { return c.flights.Len() - c.enlisted }

func (c *Consumer) isAtPrefetch() bool { return c.Prefetch > 0 && c.Undecided() >= c.Prefetch }

// countEnlisted follows a flight's entering a transaction, or with -1 its leaving one.
func (q *Queue) countEnlisted(consumer *Consumer, change int) {
	consumer.enlisted += change
	q.reviewPrefetch(consumer)
}

func (q *Queue) reviewPrefetch(consumer *Consumer) {
	if consumer.Prefetch > 0 {
		q.relist(consumer)
	}
}
