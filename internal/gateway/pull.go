package gateway

import (
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
)

const (
	// pullSize is a pull with its objects in the front end, the core and the engine, and locatedSize one message of the core's answer.
	pullSize    = 448
	locatedSize = 96
	// catchUpTime is how long a pull goes on waiting or looking once it has passed over a message. It is then
	// answered, so that its client's offset moves.
	catchUpTime = time.Second
	// pullTimerStep is the least time between two looks for pulls that have waited long enough.
	pullTimerStep = 50 * time.Millisecond
)

// Reader names a partition, and the pull group that reads it, if one does.
type Reader = core.Reader

// PullOptions asks for a partition's messages from an offset on.
type PullOptions struct {
	Reader
	Offset uint64
	// An answer has at most MaxCount messages, and at most MaxBytes unless it has only one.
	MaxCount, MaxBytes int
	// MaxContent is the longest content that the protocol can carry.
	MaxContent int64
	// Wait is how long to wait for a message if there is none.
	Wait     time.Duration
	Selector *Selector
}

// Retained is a message of a log, as a Puller is given it. Times are epoch milliseconds.
type Retained struct {
	Offset, Position uint64
	// Time is when it became visible. Expires is 0 for never.
	Time, Expires int64
	// View has at least its head.
	View *message.View
	Kind message.BodyKind
	// Content is nil for one that is streamed.
	Content     []byte
	ContentSize int64
}

// Puller is a front end's side of one pull.
type Puller interface {
	// Pack appends a message in the protocol's form. Wrap returns what goes before and after a content that is streamed.
	// The writer calls both without the mutex. An error says why the protocol cannot carry the message, which is set aside.
	Pack(wire []byte, m *Retained) ([]byte, error)
	Wrap(m *Retained) (before, after []byte, err error)

	// Pulled gives the answer, once. A client that leaves gets a refusal.
	Pulled(*PullAnswer)
	// Feed takes the next piece of an answer that is streamed, and must release it. No other pull is given a message meanwhile.
	Feed(data []byte, last bool, piece Releaser)
}

// PullAnswer is what came of a pull.
type PullAnswer struct {
	Refusal *broker.Error
	// Resume is the offset of the next pull. First and Next are the partition's oldest and its next.
	Resume, First, Next uint64
	// Moved says that the client must forget what it has of the partition, and go on from Resume.
	Moved bool
	// Packed is the messages, or the start of one of which Streamed bytes follow. Unless it is empty, the
	// front end must release Buffer.
	Packed   []byte
	Streamed int64
	Buffer   Releaser
}

// pull is in one place at a time: with the core, in line for the writer, being loaded, or being streamed.
type pull struct {
	PullOptions
	puller Puller
	// user is who asked, for the writer's check of a retry's origin.
	user *auth.User
	// deadline ends its wait, and answerBy its search. That is zero until it has passed over a message.
	deadline, answerBy time.Time
	reserved           int
	// token is that of the request which the core has.
	token uint64

	// answer is filled as the pull goes on, and left has the located messages that are yet to be looked at.
	answer PullAnswer
	left   []core.Retained
	// scanned counts the messages that have been looked at, and taken those that are packed.
	scanned, taken int
	passed         []core.PassOver
	// large is the message that is streamed, or nil.
	large *largePull
}

// pulls takes a client's pulls from the core to the socket.
//
// The core answers with located messages, and the writer reads and filters them outside every lock, a slice in
// each round. A pull that finds nothing in them asks the core again, from where it got to.
type pulls struct {
	client *Client
	// held has those that the core has.
	held map[*pull]struct{}
	// ready is the line for the writer.
	ready []*pull
	timer *time.Timer
	// timerAt is when the timer fires, or zero.
	timerAt time.Time

	// The writer's alone. It goes on with streaming before any other.
	staged    []*pull
	streaming *pull
	room      int
}

// Pull asks for messages, unless there is no room for the request.
func (c *Client) Pull(options *PullOptions, puller Puller) *broker.Error {
	p := &pull{PullOptions: *options, puller: puller, user: c.login.user, reserved: pullSize}
	p.MaxCount = min(max(p.MaxCount, 1), core.MaxPull)
	p.deadline = c.reader.now.Add(p.Wait)
	p.answer.Resume = p.Offset
	if refusal := c.Reserve(p.reserved); refusal != nil {
		return refusal
	}
	if c.pulls == nil {
		c.pulls = &pulls{client: c, held: map[*pull]struct{}{}}
	}
	c.pulls.ask(p, p.Wait > 0)
	return nil
}

// ask has the core locate as many messages as are likely to fill the answer, or as there is room for.
func (all *pulls) ask(p *pull, waits bool) {
	c := all.client
	count := min(max(p.MaxCount*p.Selector.rarity, p.scanned), core.MaxPull)
	c.Unreserve(p.reserved - pullSize)
	// Most of the room is left for the client's other pulls.
	for count > 1 && !c.HasRoom(4*count*locatedSize) {
		count /= 2
	}
	c.reserve(count * locatedSize)
	p.reserved = pullSize + count*locatedSize
	p.token = c.commands.await(func(answer *core.Answer) { all.located(p, answer) })
	options := core.PullOptions{Reader: p.Reader, Offset: p.answer.Resume, Max: count, Waits: waits, Token: p.token}
	c.commands.tell(core.Pull{PullOptions: options})
	all.held[p] = struct{}{}
	if waits {
		all.wakeBy(p.deadline)
	}
}

func (all *pulls) wakeBy(deadline time.Time) {
	if !all.timerAt.IsZero() && !deadline.Before(all.timerAt) {
		return
	}
	if all.timer != nil {
		all.timer.Stop()
	}
	all.timerAt = deadline
	all.timer = all.client.After(max(time.Until(deadline), pullTimerStep), all.endOverdue)
}

func (all *pulls) endOverdue() {
	var next time.Time
	now := time.Now()
	for each := range all.held {
		if !now.Before(each.deadline) {
			all.end(each)
		} else if next.IsZero() || each.deadline.Before(next) {
			next = each.deadline
		}
	}
	all.timerAt = time.Time{}
	if !next.IsZero() {
		all.wakeBy(next)
	}
}

func (all *pulls) end(p *pull) { all.client.commands.tell(core.EndPull{Token: p.token}) }

// located takes the core's answer.
func (all *pulls) located(p *pull, answer *core.Answer) {
	if _, waits := all.held[p]; !waits {
		return // the client has left
	}
	delete(all.held, p)
	if answer.Err != nil {
		all.refuse(p, answer.Err)
		return
	}
	result := answer.Pulled
	p.answer.First, p.answer.Next, p.answer.Moved = result.First, result.Next, result.Moved
	p.left = result.Messages
	if len(p.left) == 0 {
		p.answer.Resume = result.Resume
		all.finish(p)
		return
	}
	p.user = all.client.login.user
	all.ready = append(all.ready, p)
}

func (all *pulls) refuse(p *pull, refusal *broker.Error) {
	p.answer = PullAnswer{Refusal: refusal}
	all.finish(p)
}

func (all *pulls) finish(p *pull) {
	all.client.Unreserve(p.reserved)
	p.left = nil
	p.puller.Pulled(&p.answer)
}

// stage reports whether the round has work for load. It does nothing for a client that has never pulled.
func (all *pulls) stage() bool {
	if !all.hasWork() {
		return false
	}
	holdings := &all.client.outbox.holdings
	all.room = min(holdings.roundRoom(all.client.options.Core.Memory()), roundSize)
	// Other writers must not count on the same room while this one loads.
	holdings.charge(2 * all.room)
	if all.streaming == nil {
		all.staged, all.ready = all.ready, all.staged[:0]
	}
	return true
}

func (all *pulls) heldCount() int {
	if all == nil {
		return 0
	}
	return len(all.held)
}

func (all *pulls) hasWork() bool {
	return all != nil && !all.client.life.leaving && (all.streaming != nil || len(all.ready) > 0)
}

// send follows load, under the mutex. The pulls that the round had no room for are first in the next.
func (all *pulls) send(loaded int) {
	if all.streaming != nil {
		all.feed()
		return
	}
	all.ready = append(all.ready, all.staged[loaded:]...)
	for index, each := range all.staged[:loaded] {
		all.staged[index] = nil
		all.goOn(each)
	}
	clear(all.staged)
	all.staged = all.staged[:0]
}

// goOn answers a pull that the writer has worked on, or has it look further.
func (all *pulls) goOn(p *pull) {
	c := all.client
	if p.Selector.released {
		p.discard()
		p.answer = PullAnswer{Resume: p.Offset, First: p.answer.First, Next: p.answer.Next}
		all.finish(p)
		return
	}
	// These reach the core before the answer is written, and so before any commit that passes them.
	for _, each := range p.passed {
		c.commands.tell(each)
	}
	p.passed = nil
	switch {
	case p.taken > 0:
		p.Selector.rarity = max((p.scanned+p.taken/2)/p.taken, 1)
		if p.large != nil {
			all.streaming = p
		}
		all.finish(p)
	case p.answer.Refusal != nil:
		all.finish(p)
	default:
		all.lookFurther(p)
	}
}

func (all *pulls) lookFurther(p *pull) {
	now := time.Now()
	if p.answerBy.IsZero() {
		p.answerBy = now.Add(catchUpTime)
	}
	if p.answerBy.Before(p.deadline) {
		p.deadline = p.answerBy
	}
	switch waits := now.Before(p.deadline); {
	case !now.Before(p.answerBy), !waits && p.answer.Resume >= p.answer.Next:
		all.finish(p)
	case len(p.left) > 0:
		all.ready = append(all.ready, p)
	default:
		all.ask(p, waits)
	}
}

// discard lets go of what the writer has loaded.
func (p *pull) discard() {
	if p.answer.Buffer != nil {
		p.answer.Buffer.Release(0)
		p.answer.Buffer = nil
	}
	if p.large != nil {
		p.large.stream.close()
		p.large = nil
	}
}

// depart answers the pulls of a client that is leaving, whose peer would else wait for them long after the socket has closed.
func (all *pulls) depart() {
	if all == nil {
		return
	}
	if all.timer != nil {
		all.timer.Stop()
	}
	if all.streaming != nil {
		all.streaming.large.stream.close()
		all.streaming = nil
	}
	refusal := all.client.life.cause
	if refusal == nil {
		refusal = broker.Refuse(broker.Forced, "the connection is ending")
	}
	unanswered := append(all.ready, all.staged...) //nolint:gocritic // Both lists end here.
	for each := range all.held {
		unanswered = append(unanswered, each)
	}
	all.ready, all.staged, all.held = nil, nil, nil
	for _, each := range unanswered {
		if each != nil {
			each.discard()
			all.refuse(each, refusal)
		}
	}
}
