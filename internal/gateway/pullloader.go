package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

const (
	// A pull gets pullSlice of a round's work and all of them pullRound, in a filter's units of about a quarter of a microsecond.
	pullSlice = 4 << 10
	pullRound = 16 << 10
	// Reading a message costs readWork, and one more for each bytesPerUnit.
	readWork     = 4
	bytesPerUnit = 512
)

// errNextAnswer says that a message is left for the next pull, since this one's answer has no room for it.
var errNextAnswer = errors.New("the answer is full")

// uncarried is why a protocol cannot carry a message.
type uncarried struct{ error }

// pullLoader reads, filters and packs a round's pulls. It runs on the writer, without the mutex, and unpins
// each body before it takes the next.
type pullLoader struct {
	client *Client
	bodies store.BodyReader
	view   message.View
	now    int64
	// room is what one answer may take, and work what the round has done.
	room, work int

	current Retained
	// packed is the answer so far. head and content are the current message's, where those are not as stored.
	packed, head, content []byte
}

var pullLoaderPool = sync.Pool{New: func() any { return new(pullLoader) }}

// load returns how many of the staged pulls it has worked on.
func (all *pulls) load() (loaded int) {
	if all.streaming != nil {
		all.streaming.large.read(all.room)
		return 0
	}
	l, _ := pullLoaderPool.Get().(*pullLoader)
	l.client, l.room, l.work, l.now = all.client, all.room, 0, time.Now().UnixMilli()
	for left := all.room; loaded < len(all.staged) && left > 0 && l.work < pullRound; {
		p := all.staged[loaded]
		loaded++
		l.fill(p)
		left -= len(p.answer.Packed)
		if p.large != nil {
			break
		}
	}
	l.bodies.Close()
	l.client = nil
	l.current = Retained{}
	// The view must not keep a body's memory from the collector.
	_ = l.view.Reset(nil)
	if max(cap(l.packed), cap(l.head), cap(l.content)) <= 4*roundSize {
		pullLoaderPool.Put(l)
	}
	return loaded
}

// fill takes a pull through a slice of its located messages.
func (l *pullLoader) fill(p *pull) {
	l.packed = l.packed[:0]
	l.view.Home = message.Home{Name: p.Topic, Topic: true}
	for end := l.work + pullSlice; len(p.left) > 0 && p.taken < p.MaxCount && p.large == nil && l.work < end; {
		next := &p.left[0]
		passes := l.conclude(p, next, l.take(p, next))
		next.Body.Unpin()
		if !passes {
			break
		}
		p.answer.Resume = next.Offset + 1
		p.scanned++
		p.left = p.left[1:]
	}
	if p.taken > 0 {
		buffer := l.client.outbox.holdings.newBuffer(len(l.packed))
		p.answer.Packed, p.answer.Buffer = buffer.add(l.packed), buffer
	}
}

// take packs a message, unless the pull does not want it.
func (l *pullLoader) take(p *pull, next *core.Retained) error {
	l.work += readWork + next.Body.Len()/bytesPerUnit
	wire, err := l.bodies.Bytes(&next.Body)
	if err != nil {
		return err
	}
	if err := l.view.Reset(wire); err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	if selector := p.Selector.filter; selector != nil {
		result, units := selector.Weigh(&l.view, filter.Unlimited)
		l.work += units
		if result != filter.Match {
			return nil
		}
	}
	l.current = Retained{Offset: next.Offset, Position: next.Position, Time: next.Time, Expires: l.view.Expiry(next.Time), View: &l.view}
	if l.current.Expires != 0 && l.current.Expires <= l.now {
		p.pass(next, queue.Expired, "")
		return nil
	}
	if refusal := checkOrigin(p.user, p.Topic, &l.view); refusal != nil {
		return refusal
	}
	return l.pack(p, next, wire)
}

// checkOrigin keeps a user who reads a retry topic by the rights of its group from the retries of a topic
// that the group no longer reads.
func checkOrigin(user *auth.User, topic string, view *message.View) *broker.Error {
	if _, isRetry := broker.GroupOfRetries(topic); !isRetry || user.May(auth.Consume, topic) {
		return nil
	}
	origin := view.TextProperty(broker.RetryOriginProperty)
	if len(origin) == 0 {
		return nil
	}
	return user.Check(auth.Permit{Action: auth.Consume, Name: string(origin)})
}

func (l *pullLoader) pack(p *pull, next *core.Retained, wire []byte) error {
	m := &l.current
	var plain bool
	m.Content, m.Kind, plain = l.view.PlainContent()
	whole := next.Body.BlobSize() == 0 && len(wire) <= l.room
	if whole && !plain {
		var err error
		whole, err = l.convert()
		if err != nil {
			return err
		}
	}
	if !whole {
		return l.packLarge(p, next, wire)
	}
	m.ContentSize = int64(len(m.Content))
	l.rewriteHead(wire)
	packed, err := p.puller.Pack(l.packed, m)
	if err != nil {
		return uncarried{err}
	}
	if p.taken > 0 && len(packed) > min(p.MaxBytes, l.room) {
		return errNextAnswer
	}
	l.packed = packed
	p.taken++
	return nil
}

// convert makes the content of a body in memory, and reports whether that fits the room.
func (l *pullLoader) convert() (fits bool, err error) {
	content, err := message.OpenBody(&l.view, message.Blob{})
	if err != nil {
		return false, err
	}
	defer content.Close()
	converted := bytes.NewBuffer(l.content[:0])
	size, err := converted.ReadFrom(io.LimitReader(content, int64(l.room)+1))
	l.work += int(size) / readWork
	l.content = converted.Bytes()
	l.current.Content, l.current.Kind = l.content, content.Kind
	return size <= int64(l.room), err
}

// rewriteHead points the view at the head as every consumer is given it: without a schedule, or a generated key in force.
func (l *pullLoader) rewriteHead(wire []byte) {
	var changes message.Changes
	if message.Untouched(wire, &changes) {
		return
	}
	var rest []byte
	l.head, rest = l.view.AppendHead(l.head[:0], changes)
	l.head = append(l.head, rest[:len(rest)-len(l.view.Body())]...)
	_ = l.view.Reset(l.head) // it was made from one that is sound
}

// conclude takes what came of a message, and reports whether the pull goes on past it.
func (l *pullLoader) conclude(p *pull, next *core.Retained, err error) (passes bool) {
	if err == nil {
		return true
	}
	_, isUncarried := errors.AsType[uncarried](err)
	refusal, isRefusal := errors.AsType[*broker.Error](err)
	switch {
	case errors.Is(err, errNextAnswer):
		return false
	case errors.Is(err, store.ErrGone):
		return true
	case errors.Is(err, store.ErrDamaged):
		if keepDamaged(l.client.options.Logger, &next.Body, next.Position, err) {
			p.pass(next, queue.Damaged, err.Error())
			return true
		}
		refusal = l.client.options.errStopping()
	case isUncarried, errors.Is(err, message.ErrMalformed):
		p.pass(next, queue.Rejected, "a pull cannot carry the message: "+err.Error())
		return true
	case !isRefusal:
		l.client.options.Logger.Error("cannot read a retained message", "message", next.Position, "error", err)
		refusal = broker.Refuse(broker.Internal, "cannot read the message at offset %d: %v", next.Offset, err)
	}
	if p.taken == 0 {
		p.answer.Refusal = refusal
	}
	return false
}

func (p *pull) pass(passed *core.Retained, reason queue.Reason, description string) {
	p.passed = append(p.passed, core.PassOver{Reader: p.Reader, Offset: passed.Offset, Reason: reason, Description: description})
}
