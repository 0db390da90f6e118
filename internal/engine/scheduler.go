package engine

import (
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
)

// scheduler knows which backlogs need attention, and when. A backlog is in each
// of its lists at most once, as its schedule says.
type scheduler struct {
	// woken and unfinished are to be dispatched. The unfinished have used up a slice, so the woken go first.
	woken, unfinished backlogRota
	// timers is by time.
	timers ordered.Table[[]*backlog]
	// stalled wait for news of the network, by id.
	stalled     ordered.Table[*backlog]
	wakeStalled walk[*backlog]
	// scannable have a selector that is still to pass over their messages.
	scannable []*backlog
	// firedLast says that the last Scan was the timekeeper's, which takes turns with those.
	firedLast bool
}

// schedule is one backlog's place in the scheduler.
type schedule struct {
	scheduler                  *scheduler
	listed, stalled, scannable bool
	// unchanged says that it is listed only because a bundle has credit for it.
	unchanged bool
	// idle says that the reaper has it.
	idle bool

	timer int64 // or queue.Never
}

// wake has a backlog dispatched soon.
func (b *backlog) wake() { b.listIn(&b.schedule.scheduler.woken) }

// wakeUnchanged is wake for a backlog in which nothing has happened.
func (b *backlog) wakeUnchanged() {
	if !b.schedule.listed {
		b.wake()
		b.schedule.unchanged = true
	}
}

func (b *backlog) listIn(list *backlogRota) {
	b.schedule.unchanged = false
	if !b.schedule.listed {
		b.schedule.listed = true
		list.push(b)
	}
}

func (s *scheduler) hasWoken() bool      { return s.woken.len() > 0 }
func (s *scheduler) hasUnfinished() bool { return s.unfinished.len() > 0 }

type backlogRota struct{ rota[*backlog] }

// visit is the rota's, for the backlogs that still exist. Each may be listed again from its visit on.
func (r *backlogRota) visit(work *meter, limit int, each func(b *backlog, slice int)) {
	r.rota.visit(work, limit, func(b *backlog, slice int) {
		b.schedule.listed = false
		if !b.deleted {
			each(b, slice)
		}
	})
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
		s.stalled.Put(b.ID, b)
	}
}

func (s *scheduler) unstall(b *backlog) {
	s.stalled.Delete(b.ID)
	b.schedule.stalled = false
	b.wake()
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
