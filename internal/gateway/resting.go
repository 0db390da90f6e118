package gateway

// restingList orders the resting readers by how long they have rested. Its links are in their inputs, so a
// rest allocates nothing.
type restingList struct{ oldest, newest *Client }

func (l *restingList) push(c *Client) {
	c.input.older = l.newest
	if l.newest == nil {
		l.oldest = c
	} else {
		l.newest.input.newer = c
	}
	l.newest = c
}

func (l *restingList) remove(c *Client) {
	older, newer := c.input.older, c.input.newer
	if older == nil {
		l.oldest = newer
	} else {
		older.input.newer = newer
	}
	if newer == nil {
		l.newest = older
	} else {
		newer.input.older = older
	}
	c.input.older = nil
	c.input.newer = nil
}
