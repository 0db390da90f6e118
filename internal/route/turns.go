package route

import "container/list"

// claimant is a lane that waits for a link.
type claimant interface {
	// attach returns nil if it could not start one.
	attach(*turn) holder
}

// holder is a lane's link.
type holder interface {
	// giveWay asks it to end, for the first time or again. It may first finish what it has begun.
	giveWay(asked int)
}

// turns shares a connection's links among more lanes than it allows. Lanes get a link in the order in which
// they asked. While some wait, idle links end at once, and busy ones after a turn, the oldest first.
type turns struct {
	// limit is how many links there may be. It falls when the peer refuses one, or memory is short.
	limit int
	// later calls tick after turnLength.
	later func(tick func())

	// waiting has claimants. holding has the turns that are not ending, the next to be asked first, and idle
	// those of them that have nothing on its way, the longest idle first.
	waiting, holding, idle list.List
	// open counts the links, of which unanswered are not accepted yet.
	open, unanswered int
	ticks            uint64
	ticking          bool
}

// turn is the life of one link.
type turn struct {
	turns  *turns
	holder holder
	// Its places in the lists, or nil.
	holding, idle *list.Element
	// since is the turns' ticks when it was accepted, or last asked to give way.
	since    uint64
	asked    int
	answered bool
}

func (t *turns) request(lane claimant) {
	t.waiting.PushBack(lane)
	t.advance()
}

func (t *turns) setLimit(limit int) {
	t.limit = limit
	t.advance()
}

// putBack makes a lane that has found no room the next to get a link, once there are fewer than limit.
func (t *turns) putBack(lane claimant, limit int) {
	t.limit = min(t.limit, limit)
	t.waiting.PushFront(lane)
}

// shortfall is how many more links must end before each lane that waits can have one.
func (t *turns) shortfall() int {
	if t.waiting.Len() == 0 {
		return 0
	}
	return t.waiting.Len() + t.holding.Len() - t.limit
}

func (t *turns) advance() {
	for t.waiting.Len() > 0 && t.open < t.limit && t.unanswered < maxUnanswered {
		t.begin(t.waiting.Remove(t.waiting.Front()).(claimant))
	}
	for t.shortfall() > 0 && t.idle.Len() > 0 {
		oldest := t.idle.Front().Value.(*turn)
		oldest.leaveIdle()
		oldest.ask()
	}
	if t.shortfall() > 0 && !t.ticking {
		t.ticking = true
		t.later(t.tick)
	}
}

func (t *turns) begin(lane claimant) {
	begun := &turn{turns: t}
	begun.holder = lane.attach(begun)
	if begun.holder != nil {
		begun.holding = t.holding.PushBack(begun)
		t.open++
		t.unanswered++
	}
}

// tick asks as many as are needed. One that is slow to give way goes behind the others, and so holds up nobody.
func (t *turns) tick() {
	t.ticking = false
	t.ticks++
	next := t.holding.Front()
	for needed := t.shortfall(); needed > 0 && next != nil; {
		oldest := next.Value.(*turn)
		next = next.Next()
		if oldest.answered && oldest.since+1 < t.ticks {
			t.holding.MoveToBack(oldest.holding)
			oldest.ask()
			needed--
		}
	}
	t.advance()
}

func (u *turn) ask() {
	u.since = u.turns.ticks
	u.asked++
	u.holder.giveWay(u.asked)
}

func (u *turn) accepted() {
	u.answered = true
	u.since = u.turns.ticks
	u.turns.unanswered--
	u.turns.advance()
}

// refused takes a link for which the peer had no room, and reports whether there are others whose end is worth
// waiting for. If so, its lane is the next to get one. An eighth is left for the links that the peer attaches.
func (u *turn) refused(lane claimant) (requeued bool) {
	others := u.turns.open - 1
	if others > 0 {
		u.turns.putBack(lane, max(others*7/8, 1))
	}
	return others > 0
}

// setIdle says whether all that the link has sent is settled. One that has been asked to give way then does.
func (u *turn) setIdle(idle bool) {
	switch {
	case !idle:
		u.leaveIdle()
	case u.asked > 0:
		u.ask()
	case u.idle == nil && u.holding != nil:
		u.idle = u.turns.idle.PushBack(u)
		u.turns.advance()
	}
}

func (u *turn) leaveIdle() {
	if u.idle != nil {
		u.turns.idle.Remove(u.idle)
		u.idle = nil
	}
}

// beginEnding says that the link waits only for the peer's detach.
func (u *turn) beginEnding() {
	u.leaveIdle()
	if u.holding != nil {
		u.turns.holding.Remove(u.holding)
		u.holding = nil
	}
}

func (u *turn) end() {
	u.beginEnding()
	u.turns.open--
	if !u.answered {
		u.turns.unanswered--
	}
	u.turns.advance()
}
