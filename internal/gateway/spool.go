package gateway

// spool writes large messages beside the reader, for a connection with other links that must not wait
// for the disk. A connection with one link does without the copy, and lets TCP slow its peer.
type spool struct {
	active  bool // for the read that is being parsed
	running bool
	work    []fileWork
	size    int
}

func (c *connection) addFileWork(work fileWork) {
	s := &c.spool
	if !s.active {
		c.fileWork = append(c.fileWork, work)
		return
	}
	if work.buffer == nil {
		work.buffer = newBuffer()
		work.buffer.bytes = append(work.buffer.bytes, work.data...)
		work.data = work.buffer.bytes
	}
	s.work = append(s.work, work)
	c.countSpooled(work.producer, cap(work.buffer.bytes))
	if !s.running {
		s.running = true
		c.workers.Go(c.runSpool)
	}
}

func (c *connection) countSpooled(from *producer, size int) {
	c.spool.size += size
	sessionOf(from.link).pacer.count(size)
}

func (c *connection) runSpool() {
	var (
		work fileWork
		from *producer
		size int
	)
	next := func() {
		s := &c.spool
		if from != nil {
			c.countSpooled(from, -size)
			if c.resumed.Signal(); c.wire.Pending() {
				c.mailbox.wake()
			}
		}
		if from, s.running = nil, len(s.work) > 0; s.running {
			work, s.work[0], s.work = s.work[0], fileWork{}, s.work[1:]
			from, size = work.producer, cap(work.buffer.bytes)
		}
	}
	for c.locked(next); from != nil; c.locked(next) {
		c.guard(func() { c.doFileWork(&work) })
	}
}
