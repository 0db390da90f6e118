package gateway

import (
	"time"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/pool"
)

// fileWork is I/O that parsing called for. The reader does it once it has let go of the mutex, or leaves
// it to the spool.
type fileWork struct {
	producer *Producer
	upload   *upload
	data     []byte
	buffer   []byte // that data lies in, unless it is in the reader's
	finish   bool
	// rewrites says that data replaces what was written at offset.
	rewrites bool
	offset   int64
}

func (w *fileWork) write(in *core.Core) error {
	if w.rewrites {
		return w.upload.rewrite(w.offset, w.data)
	}
	return w.upload.write(in, w.data)
}

// spool writes large messages beside the reader, for a client with other traffic that must not wait for
// the disk. Any other client does without the copy, and lets TCP slow its peer.
type spool struct {
	active  bool // for the read that is being parsed
	running bool
	work    []fileWork
	size    int
}

// Pacer slows a producer's spooled messages by its protocol's own means. Otherwise they would fill the
// socket's buffers, and all else that the peer sends would wait behind those.
type Pacer interface {
	// Pace is told of each piece of a large message, and EndPacing of any message's end.
	Pace(size int, now time.Time)
	EndPacing()
	// Spooled is told of each change in how much waits for the disk.
	Spooled(change int)
	// Holds reports whether the peer is being held back, so that its silence is no stall.
	Holds() bool
}

func (in *intake) addFileWork(work fileWork) {
	s := &in.spool
	if !s.active {
		in.fileWork = append(in.fileWork, work)
		return
	}
	if work.buffer == nil {
		work.buffer = newBuffer(work.data)
		work.data = work.buffer
	}
	s.work = append(s.work, work)
	in.countSpooled(work.producer, cap(work.buffer))
	if !s.running {
		s.running = true
		in.client.workers.Go(in.runSpool)
	}
}

// takeFileWork returns the reader's work, in exchange for what it has done.
func (in *intake) takeFileWork(done []fileWork) []fileWork {
	work := in.fileWork
	in.fileWork = done[:0]
	return work
}

func (in *intake) countSpooled(from *Producer, change int) {
	in.spool.size += change
	if pacer := from.options.Pacer; pacer != nil {
		pacer.Spooled(change)
	}
}

func (in *intake) runSpool() {
	c := in.client
	for {
		var work fileWork
		c.Locked(func() { work = in.spool.next() })
		from := work.producer
		if from == nil {
			return
		}
		size := cap(work.buffer)
		c.Guard(func() { in.doFileWork(&work) })
		c.Locked(func() {
			in.countSpooled(from, -size)
			c.recount()
			c.reader.resumed.Signal()
			if c.conn.Pending() {
				c.mailbox.Ring()
			}
		})
	}
}

// next returns the zero value, and stops the spool, if there is no work.
func (s *spool) next() (work fileWork) {
	s.running = len(s.work) > 0
	if s.running {
		work = s.work[0]
		s.work[0] = fileWork{}
		s.work = s.work[1:]
	} else {
		s.work = nil
	}
	return work
}

// doFileWork runs without the mutex, and empties work.
func (in *intake) doFileWork(work *fileWork) {
	c, from, file := in.client, work.producer, work.upload
	if work.finish {
		in.finishing <- struct{}{}
		c.workers.Go(func() { in.finishUpload(file) })
	} else if err := work.write(c.options.Core); err != nil {
		c.Locked(func() {
			if from.assembly != nil && from.assembly.upload == file {
				from.spoilAssembly(errStoring(err))
				from.cutIfSpoilt()
				c.mailbox.Ring()
			}
		})
	}
	pool.Bytes.Put(work.buffer)
	*work = fileWork{}
}

func (in *intake) finishUpload(file *upload) {
	defer func() { <-in.finishing }()
	finish := func() {
		in.convert(file)
		file.finish(in.client.gateway.syncing)
	}
	if !in.client.Guard(finish) {
		file.abort()
	}
	in.client.Guard(func() { in.endUpload(file) })
}

// abandonFileWork refuses the whole messages among what a reader has left undone.
func (in *intake) abandonFileWork(undone []fileWork) {
	in.client.Locked(func() { undone = append(undone, in.takeFileWork(nil)...) })
	for _, each := range undone {
		if each.finish {
			each.upload.abort()
			in.endUpload(each.upload)
		}
	}
}
