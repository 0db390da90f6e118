package gateway

import (
	"bytes"
	"errors"
	"sync"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/store"
)

var errAborted = errors.New("the upload was aborted")

// upload is the file of a large message that is arriving. One goroutine writes it, and another finishes or
// aborts it, so it has a mutex of its own.
type upload struct {
	mutex sync.Mutex
	blob  *store.Blob // nil before the first write, and after an error
	err   error
	// partial is set, before the first write, for a message from another broker.
	partial *partial
	// finished says that the file is the engine's to have, and synced that it is whole and on disk.
	finished, synced bool

	// ended is guarded by the connection's mutex. Once it is set, the rest no longer changes.
	ended bool
}

func (u *upload) write(in *core.Core, data []byte) error {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.err != nil {
		return nil
	}
	var err error
	missing := data
	if u.partial != nil {
		missing, err = u.partial.inherit(u, data)
	}
	if err == nil && u.blob == nil {
		u.blob, err = in.CreateBlob()
	}
	if err == nil && len(missing) > 0 {
		_, err = u.blob.Write(missing)
	}
	if err == nil && u.partial != nil {
		u.partial.advance(u, data)
	}
	u.fail(err)
	return err
}

func (u *upload) finish() {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.err == nil {
		u.finished = true
		if u.partial.withdraw(); !u.synced {
			u.fail(u.blob.Finish())
		}
	}
}

func (u *upload) abort() {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.fail(errAborted)
}

func (u *upload) fail(err error) {
	if err == nil || u.err != nil {
		return
	}
	u.partial.withdraw()
	if u.err = err; u.blob != nil {
		u.blob.Abort()
		u.blob = nil
	}
}

// fileWork is I/O that parsing called for. The reader does it once it has let go of the mutex, or leaves
// it to the spool.
type fileWork struct {
	producer *producer
	upload   *upload
	data     []byte
	buffer   *buffer // that data lies in, unless it is in the reader's
	finish   bool
}

func (c *connection) doFileWork(work *fileWork) {
	from, file := work.producer, work.upload
	if work.finish {
		c.finishing <- struct{}{}
		c.workers.Go(func() {
			defer func() { <-c.finishing }()
			if !c.guard(file.finish) {
				file.abort()
			}
			c.guard(func() { c.endUpload(file) })
		})
	} else if err := file.write(c.options.Core, work.data); err != nil {
		c.locked(func() {
			if from.arrival != nil && from.arrival.upload == file {
				from.spoilArrival(errStoring(err))
				c.mailbox.wake()
			}
		})
	}
	work.buffer.recycle()
	*work = fileWork{}
}

func (c *connection) abandonFileWork(work []fileWork) {
	c.locked(func() { work, c.fileWork = append(work, c.fileWork...), nil })
	for _, each := range work {
		if each.finish {
			each.upload.abort()
			c.endUpload(each.upload)
		}
	}
}

// deferral is a step that waits for the uploads before it, and for its own if it has one.
type deferral struct {
	upload *upload
	size   int
	step   func()
}

// afterUploads runs step once every large message that has arrived whole is with the engine.
func (c *connection) afterUploads(step func()) {
	if len(c.deferred) == 0 {
		step()
	} else {
		c.postpone(deferral{step: step})
	}
}

func (c *connection) postpone(added deferral) {
	const overhead = 256
	added.size += overhead
	c.deferred = append(c.deferred, added)
	c.deferredSize += added.size
}

func (p *producer) sendLater(whole received) {
	if whole.buffer == nil && whole.upload == nil {
		whole.buffer = newBuffer()
		whole.buffer.bytes = append(whole.buffer.bytes, whole.wire...)
		whole.wire = whole.buffer.bytes
	}
	whole.route = bytes.Clone(whole.route)
	p.deferred++
	p.connection.postpone(deferral{upload: whole.upload, size: cap(whole.wire), step: func() {
		if p.deferred--; whole.upload != nil && whole.upload.err != nil {
			whole.fault = errStoring(whole.upload.err)
		}
		p.sendNow(&whole)
	}})
}

func (c *connection) endUpload(file *upload) {
	// A leaving connection's writer waits for the last deferral.
	defer c.mailbox.wake()
	c.submit(func() {
		file.ended = true
		for len(c.deferred) > 0 && (c.deferred[0].upload == nil || c.deferred[0].upload.ended) {
			due := c.deferred[0]
			c.deferred[0], c.deferred = deferral{}, c.deferred[1:]
			c.deferredSize -= due.size
			due.step()
		}
		c.resumed.Signal()
	})
}
