package gateway

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/transport"
)

// writer is the state of a connection's writing goroutine, which alone uses it.
type writer struct {
	*connection

	events  []engine.Event
	handled int // of events
	// staged has the deliveries that this round reads from the store.
	staged   []*parcel
	outgoing message.View
	heads    []byte
	// renewals has the consumers whose windows are half used.
	renewals []*consumer

	output    amqp.Output
	unwritten net.Buffers
	deadline  time.Time
	broken    bool // the socket takes no more
	throttled bool // the socket keeps little unsent

	// writingSince is when the write under way began, in epoch milliseconds, or 0. Any goroutine may read it.
	writingSince atomic.Int64

	// What the round found under the mutex.
	commands, more, awaiting, done bool
}

func (w *writer) run() {
	w.unstage()
	w.output.Release()
	for {
		if w.begin() {
			w.load()
			w.end()
		}
		if w.commands {
			w.submit(nil)
		}
		w.write()
		w.output.Release()
		switch {
		case w.done:
			return
		case w.more || len(w.renewals) > 0:
		case w.awaiting:
			select {
			case <-w.mailbox.bell:
			case <-w.options.Core.Failed():
				w.locked(w.dismiss)
			}
		default:
			<-w.mailbox.bell
		}
	}
}

// begin handles the mailbox, and reports whether it staged bodies to read. If not, the round's output is ready.
func (w *writer) begin() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.handleEvents()
	w.renewWindows()
	switch {
	case !w.leaving:
		w.stage()
	case !w.disconnected && len(w.deferred) == 0:
		w.depart()
	}
	if len(w.staged) == 0 {
		w.collect()
	}
	return len(w.staged) > 0
}

func (w *writer) end() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for index, each := range w.staged {
		w.staged[index] = nil
		each.to.send(each)
	}
	w.collect()
	w.staged = w.staged[:0]
}

func (w *writer) collect() {
	w.wire.Output(&w.output)
	w.pruneBusy()
	w.unseenDrains = 0
	w.resumed.Signal()
	progress := len(w.staged) > 0 || w.output.Size() > 0
	w.more = w.wire.Pending() || (progress && len(w.busy) > 0)
	w.commands = w.batch != nil || len(w.faulty) > 0
	w.awaiting, w.done = w.disconnected, w.dismissed && !w.wire.Pending()
}

func (w *writer) handleEvents() {
	if w.handled == len(w.events) {
		w.events, w.handled = w.mailbox.take(w.events), 0
	}
	for w.handled < len(w.events) {
		event := &w.events[w.handled]
		w.handled++
		switch link := event.Link.(type) {
		case *consumer:
			link.handle(event)
		case *producer:
			link.handle(event)
		case *transaction:
			link.discharged(event.Err)
		case *engine.Lane:
			w.forwarder.offer(link)
		case continuation:
			link()
		}
	}
}

// depart takes the connection out of the engine, behind everything that it sent whole.
func (w *writer) depart() {
	c, how := w.connection, w.departure
	c.disconnected = true
	if c.opened {
		// The commands are added last, whatever happens here.
		defer func() {
			c.call(func(e *engine.Engine) { c.disconnect(e, how) })
			c.whenStored(c.dismiss)
		}()
	} else {
		c.dismiss()
	}
	for each := range c.arriving {
		each.dropArrival()
	}
	for _, each := range c.busy {
		each.depart()
	}
	for _, link := range c.links {
		if receiver, ok := link.(*consumer); ok && how == engine.Orderly {
			receiver.followDefaultOutcome(amqp.PeerClosed)
		}
	}
}

// write gives up only when the peer takes nothing for the idle timeout.
func (w *writer) write() {
	timeout := w.options.IdleTimeout
	for w.unwritten = w.output.Vectors(); len(w.unwritten) > 0 && !w.broken; {
		now := time.Now()
		// Moving a deadline costs more than reading the clock, so it is set with some to spare.
		if timeout > 0 && w.deadline.Sub(now) < timeout {
			w.deadline = now.Add(timeout + timeout/8)
			_ = w.socket.SetWriteDeadline(w.deadline)
		}
		w.writingSince.Store(now.UnixMilli())
		count, err := transport.WriteBuffers(w.socket, &w.unwritten)
		w.writingSince.Store(0)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if count > 0 {
				continue
			}
			err = fmt.Errorf("the peer read nothing for the idle timeout of %v", timeout)
		}
		if err != nil {
			w.broken, w.more = true, true
			w.locked(func() { w.wire.Abort(err) })
			_ = w.socket.Close()
		}
	}
}

// finish lets go of every body and file that is left, once nothing else runs.
func (w *writer) finish() {
	if !w.dismissed {
		w.options.Core.Do(func(e *engine.Engine) {
			if w.client != nil {
				w.disconnect(e, engine.Interrupted)
			}
		})
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.unstage()
	w.handleEvents()
	for _, each := range w.busy {
		each.stop()
	}
	w.wire.Abort(nil)
	w.wire.Output(&w.output)
	w.output.Release()
}
