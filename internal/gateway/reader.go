package gateway

import (
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// read is the reader's goroutine. It ends when the socket does.
func (c *connection) read() {
	var (
		input       amqp.ReadBuffer
		count       int
		err         error
		work        []fileWork
		wake, pause bool
	)
	defer input.Free()
	parse := func() {
		if !c.leaving {
			c.now, c.spool.active = time.Now(), len(c.links) > 1 || c.spool.running
			if input.Feed(c.wire, count) == 0 {
				c.trickledAt = c.now
			}
		}
		work, c.fileWork = c.fileWork, work[:0]
		wake, c.wakeWriter, pause = c.wakeWriter || c.wire.Pending(), false, c.mustPause()
	}
	// Large messages that have arrived whole must end one way or the other, even after a panic.
	defer func() { c.abandonFileWork(work) }()
	for err == nil {
		space := input.Space()
		c.listening.Store(true)
		count, err = c.socket.Read(space)
		c.listening.Store(false)
		sent := c.submit(parse)
		if wake || pause {
			c.mailbox.wake()
		}
		for index := range work {
			c.doFileWork(&work[index])
		}
		if sent {
			c.options.Core.WaitForRoom()
		}
		if pause {
			c.locked(c.pause)
		}
	}
	c.locked(func() {
		// A peer may stop sending once it has closed, and still wait for the answer.
		if !c.leaving {
			c.wire.Abort(err)
		}
	})
}

func (c *connection) mustPause() bool {
	return !c.leaving &&
		(c.wire.Congested() || c.deferredSize > maxDeferredSize || c.spool.size > maxSpoolSize || c.unseenDrains > maxUnseenDrains)
}

func (c *connection) pause() {
	for c.mustPause() {
		c.resumed.Wait()
	}
}
