package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/towline-mq/towline/internal/replica"
)

const (
	// The queues take more than Raft has in flight. What does not fit is dropped, and Raft sends it again.
	queueLength        = 1024
	appendsQueueLength = 2 * replica.MaxInFlight
	// The pause between attempts to connect doubles from the one to the other.
	retryInterval        = 10 * time.Millisecond
	longestRetryInterval = 500 * time.Millisecond
)

// peer is the way to another member. Entries have a connection of their own, so
// that neither a full one nor a large message holds up heartbeats and votes.
type peer struct {
	*session
	seat replica.Seat

	life             context.Context
	end              context.CancelFunc
	control, appends stream
	recalls          chan uint64
	entryReader      soleReader
	// endpoints is what the member last said of its listeners.
	endpoints atomic.Pointer[map[string]string]

	// The mutex guards the rest.
	mutex sync.Mutex
	// contact lasts as long as the control connection, and is nil before the first.
	contact context.Context
	pushes  map[uint64]*push
	pushing int
	idle    []*cargoWire
}

// stream is one connection for messages, made again whenever it ends.
type stream struct {
	purpose string
	queue   chan replica.Message
	// hurry cuts short the pause before the next attempt.
	hurry chan struct{}
}

func (s *session) newPeer(seat replica.Seat) *peer {
	p := &peer{session: s, seat: seat, recalls: make(chan uint64, queueLength), pushes: map[uint64]*push{}}
	p.life, p.end = context.WithCancel(s.life)
	p.control = stream{forControl, make(chan replica.Message, queueLength), make(chan struct{}, 1)}
	p.appends = stream{forAppends, make(chan replica.Message, appendsQueueLength), make(chan struct{}, 1)}
	p.entryReader.slot = make(slots, 1)
	s.workers.Go(func() { p.keep(&p.control) })
	s.workers.Go(func() { p.keep(&p.appends) })
	s.workers.Go(p.sendRecalls)
	return p
}

func (s *session) send(message replica.Message) {
	to := s.peer(message.Raft.GetTo())
	if to == nil {
		return
	}
	queue := to.control.queue
	if kind := message.Raft.GetType(); kind == pb.MsgApp || kind == pb.MsgSnap {
		queue = to.appends.queue
	}
	select {
	case queue <- message:
	default:
	}
}

// reachable returns a context that ends once the member stops answering, or nil if it has.
func (p *peer) reachable() context.Context {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.contact == nil || p.contact.Err() != nil {
		return nil
	}
	return p.contact
}

func (p *peer) keep(out *stream) {
	about := subject{p.seat.Name, p.seat.ID}
	report := func(err error) {
		if out == &p.control && p.life.Err() == nil {
			p.complaints.note(about, p.addressOf(p.seat), err)
		}
	}
	defer p.complaints.forget(about)
	for interval := retryInterval; p.life.Err() == nil; interval = min(2*interval, longestRetryInterval) {
		w, theirs, err := p.dial(p.life, p.seat, out.purpose, nil)
		if report(err); err == nil {
			began := time.Now()
			if err = p.carry(out, w, theirs); time.Since(began) > longestRetryInterval {
				interval = retryInterval
			}
			p.logger.Debug("a connection to a member has ended", "member", p.seat.Name, "purpose", out.purpose, "cause", err)
		}
		select {
		case <-time.After(interval):
		case <-out.hurry:
		case <-p.life.Done():
		}
	}
}

// carry writes messages until the connection fails, or the member's signs of life on it end.
func (p *peer) carry(out *stream, w *wire, theirs *greeting) error {
	ctx, fail := context.WithCancelCause(p.life)
	defer fail(nil)
	context.AfterFunc(ctx, w.drop)
	p.workers.Go(func() {
		var sign [64]byte
		for ctx.Err() == nil {
			if _, err := (paced{w, p.patience()}).Read(sign[:]); err != nil {
				fail(err)
			}
		}
	})
	// What waited is stale. Word of a snapshot, for one, would have the member fetch another.
	for len(out.queue) > 0 {
		<-out.queue
	}
	p.mutex.Lock()
	if out == &p.control {
		p.contact = ctx
	} else {
		p.forgetPushes()
	}
	p.mutex.Unlock()
	p.core.Control(func(r *replica.Replica, _ time.Time) { r.Unreachable(p.seat.ID) })
	writer := &messageWriter{peer: p, wire: w, theirs: theirs, ctx: ctx}
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case message := <-out.queue:
			err := w.gather(func() (err error) {
				for err = writer.write(message); err == nil && len(out.queue) > 0; {
					err = writer.write(<-out.queue)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
}

// receive takes a member's messages, and sends it signs of life.
func (s *session) receive(w *wire, from *peer, theirs *greeting) {
	ctx, cancel := context.WithCancel(from.life)
	defer cancel()
	context.AfterFunc(ctx, w.drop)
	s.workers.Go(func() {
		defer cancel()
		for pause(ctx, s.patience()/8) {
			if _, err := w.Write([]byte{0}); err != nil {
				return
			}
		}
	})
	from.endpoints.Store(&theirs.Endpoints)
	for _, out := range []*stream{&from.control, &from.appends} {
		select {
		case out.hurry <- struct{}{}:
		default:
		}
	}
	if theirs.Purpose == forAppends {
		if !from.entryReader.succeed(ctx, cancel) {
			return
		}
		defer from.entryReader.slot.release()
	}
	for reader := newMessageReader(w); ctx.Err() == nil; {
		message, err := reader.read()
		if err != nil || s.checkFormat(theirs) != nil {
			return
		} else if message.Raft.GetFrom() != from.seat.ID {
			err = errors.New("a message has another sender's id")
		} else {
			err = s.take(message)
		}
		if err != nil {
			s.logger.Info("asking a member to send again", "member", from.seat.Name, "cause", err)
			return
		}
	}
}

// take hands the replica a message. Only entries wait for the engine, and they have a connection of their own.
func (s *session) take(message replica.Message) (err error) {
	if len(message.Payloads) == 0 {
		s.core.Control(func(r *replica.Replica, now time.Time) { err = r.Receive(message, now) })
		return err
	}
	congested := false
	s.core.Replicate(func(r *replica.Replica, now time.Time) {
		err = r.Receive(message, now)
		congested = r.Congested()
	})
	if congested {
		// The wait outlasts the connection, or each new one would bring another message.
		_ = s.core.Await(s.life, func(r *replica.Replica) bool { return !r.Congested() })
	}
	return err
}
