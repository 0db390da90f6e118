package engine

import (
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
)

// scheduler knows which backlogs need attention, and when. A backlog is in each
// of its lists at most once, as its schedule says.
type scheduler struct {
	// woken are to be dispatched in the next pass.
	woken, spare []*backlog
	// timers is by time.
	timers ordered.Table[[]*backlog]
	// stalled wait for news of the network.
	stalled []*backlog
	// scannable have a selector that is still to pass over their messages.
	scannable []*backlog
}

// schedule is one backlog's place in the scheduler.
type schedule struct {
	scheduler                 *scheduler
	woken, stalled, scannable bool
	timer                     int64 // or queue.Never
}

// wake has the next Step dispatch a backlog.
func (b *backlog) wake() {
	if !b.schedule.woken {
		b.schedule.woken = true
		b.schedule.scheduler.woken = append(b.schedule.scheduler.woken, b)
	}
}

func (s *scheduler) hasWork() bool { return len(s.woken) > 0 }

// eachWoken visits the woken backlogs that still exist. One that is woken again
// during or after its visit waits for the next call.
func (s *scheduler) eachWoken(visit func(*backlog)) {
	batch := s.woken
	s.woken = s.spare[:0]
	for _, each := range batch {
		each.schedule.woken = false
		if !each.deleted {
			visit(each)
		}
	}
	clear(batch)
	s.spare = batch
}

// wakeBy has a backlog woken at a time, unless it already will be earlier.
func (s *scheduler) wakeBy(b *backlog, time int64) {
	if time >= b.schedule.timer {
		return
	}
	s.clearTimer(b)
	b.schedule.timer = time
	others, _ := s.timers.Get(timerKey(time))
	s.timers.Put(timerKey(time), append(others, b))
}

func timerKey(time int64) uint64 { return uint64(max(time, 0)) }

func (s *scheduler) clearTimer(b *backlog) {
	if b.schedule.timer == queue.Never {
		return
	}
	key := timerKey(b.schedule.timer)
	due, _ := s.timers.Delete(key)
	if others := without(due, b); len(others) > 0 {
		s.timers.Put(key, others)
	}
	b.schedule.timer = queue.Never
}

func (s *scheduler) nextTimer() int64 {
	if next, found := s.timers.First(); found {
		return int64(next)
	}
	return queue.Never
}

func (s *scheduler) fireTimers(now int64) {
	for s.nextTimer() <= now {
		due, _ := s.timers.Delete(uint64(s.nextTimer()))
		for _, each := range due {
			each.schedule.timer = queue.Never
			each.wake()
		}
	}
}

// stall has a transit queue or a lane woken when there is news of the network.
func (s *scheduler) stall(b *backlog) {
	if !b.schedule.stalled {
		b.schedule.stalled = true
		s.stalled = append(s.stalled, b)
	}
}

func (s *scheduler) wakeStalled() {
	for _, each := range s.stalled {
		each.schedule.stalled = false
		each.wake()
	}
	s.stalled = nil
}

// considerScan gives a backlog a turn at scanning, if it needs one.
func (s *scheduler) considerScan(b *backlog) {
	if !b.schedule.scannable && b.queue.NeedsScan() {
		b.schedule.scannable = true
		s.scannable = append(s.scannable, b)
	}
}

// nextToScan returns the backlog whose turn it is, or nil.
func (s *scheduler) nextToScan() *backlog {
	for len(s.scannable) > 0 {
		next := takeFirst(&s.scannable)
		next.schedule.scannable = false
		if !next.deleted && next.queue.NeedsScan() {
			return next
		}
	}
	return nil
}
