package gateway

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/message"
)

// intake is what a client's producers share: the memory of unfinished messages, the file work of large
// ones, and the steps that must not overtake those.
//
// A large message goes to the core only once its file is synced, which a worker does beside the reader.
// Its producer's later sends, and whatever must follow all sends, wait in deferred meanwhile.
type intake struct {
	client    *Client
	view      message.View
	addresses map[string]checkedAddress
	// addressesSize is the memory of addresses.
	addressesSize int

	// receiving has the producers that are in the middle of a message, and receivingSize what those count
	// against maxReceivingSize.
	receiving     map[*Producer]struct{}
	receivingSize int
	// gathered is the memory of those messages. gatheredCharge is that as last charged, and needs no mutex.
	gathered       int
	gatheredCharge atomic.Int64

	fileWork []fileWork
	spool    spool
	// finishing has a token for each file that is being synced. It needs no mutex.
	finishing chan struct{}
	// converting has the client's files converted one at a time, so that it cannot take every turn.
	converting sync.Mutex

	deferred     []deferral
	deferredSize int
}

// isFull reports whether the reader must wait for the disk to take some of what the client has sent.
func (in *intake) isFull() bool {
	if in.deferredSize == 0 && in.spool.size == 0 {
		return false
	}
	return in.deferredSize > maxDeferredSize || in.spool.size > MaxSpoolSize || in.client.account.Room(budget.Incoming) == 0
}

// abortAll drops the unfinished messages of a client that is leaving.
func (in *intake) abortAll() {
	for each := range in.receiving {
		each.Abort()
	}
	in.client.recount()
}

func (in *intake) tick(now time.Time, listening bool) {
	for each := range in.receiving {
		each.checkProgress(now, listening)
	}
	in.forgetAddresses()
	in.view = message.View{} // a long head has grown it
	if len(in.receiving) == 0 {
		in.receiving = nil
	}
}

// deferral is a step that waits for the uploads before it, and for its own if it has one.
type deferral struct {
	upload *upload
	size   int
	step   func()
}

// afterUploads runs step once every large message that has arrived whole is with the core.
func (in *intake) afterUploads(step func()) {
	if len(in.deferred) == 0 {
		step()
	} else {
		in.postpone(deferral{step: step})
	}
}

func (in *intake) postpone(added deferral) {
	const overhead = 256
	added.size += overhead
	in.deferred = append(in.deferred, added)
	in.deferredSize += added.size
}

// endUpload runs the steps that waited for a file. Its caller does not hold the mutex.
func (in *intake) endUpload(file *upload) {
	c := in.client
	// A leaving client's writer waits for the last deferral.
	defer c.mailbox.Ring()
	c.submit(func() {
		file.ended = true
		for len(in.deferred) > 0 && (in.deferred[0].upload == nil || in.deferred[0].upload.ended) {
			due := in.deferred[0]
			in.deferred[0] = deferral{}
			in.deferred = in.deferred[1:]
			in.deferredSize -= due.size
			due.step()
		}
		if len(in.deferred) == 0 {
			in.deferred = nil
		}
		_ = in.view.Reset(nil) // it points into a buffer
		c.reader.resumed.Signal()
	})
}
