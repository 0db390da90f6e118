package simulation

import (
	"bytes"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/replica"
)

// A sound world comes to rest within this many ticks.
const patienceTicks = 3000

// rest heals every fault, and waits for quiet.
func (w *world) rest() {
	w.heal()
	w.awaitQuiet()
}

// awaitQuiet runs until the hub agrees, the route is empty and nothing moves.
func (w *world) awaitQuiet() {
	w.resting = true
	defer func() { w.resting = false }()
	for ticks, quiet := 0, 0; quiet < 3; ticks++ {
		if ticks == patienceTicks {
			for _, each := range w.hub {
				if each.alive() && each.member {
					w.trace("%s is %d: %+v", each.name, each.replica.Log().ID, each.replica.Status())
				}
			}
			w.violate("the world does not come to rest, with a backlog of %d", w.backlog())
		}
		w.upgradeRefused()
		w.tick()
		if quiet++; w.catchUp() || !w.agrees() || !w.formatAgrees() || w.backlog() != 0 {
			quiet = 0
		}
	}
	for _, each := range w.nodes {
		each.full = false
	}
	w.stored = w.changes
}

// catchUp does all that takes no time, and reports whether anything was written or forwarded.
func (w *world) catchUp() (worked bool) {
	for _, each := range w.nodes {
		if each.alive() && each.member && each.replica.Role() == replica.Retired {
			each.stop()
		} else if each.engine == nil {
			each.boot()
		}
		each.tidy()
		w.conclude()
	}
	for busy, rounds := true, 0; busy; rounds++ {
		if busy = w.carry(1000); rounds > 1000 {
			w.violate("the world is busy without end")
		}
		for _, each := range w.nodes {
			busy = each.write() || busy
		}
		worked, busy = worked || busy, busy || len(w.packets) > 0
		for w.conclude(); len(w.packets) > 0; w.conclude() {
			w.advance(0)
		}
	}
	return worked
}

func (w *world) backlog() (messages int64) {
	if !w.edge.alive() {
		return -1
	}
	for _, name := range w.edge.engine.Names(broker.Queue) {
		status, _ := w.edge.engine.Status(broker.Queue, name)
		messages += status.Queue.Ready + status.Queue.Blocked + status.Queue.Delayed + status.Queue.InFlight
	}
	if hub := w.server(); hub != nil && slices.ContainsFunc(hub.engine.Names(broker.Queue), isReplyCarrier) {
		messages++
	}
	return messages
}

// audit judges a world at rest.
func (w *world) audit() {
	w.resume()
	// A suspect holds up its consumer for a while.
	if !slices.Contains(w.departures, engine.Lost) {
		w.judgeProgress()
	}
	for _, name := range w.latest.queueNames() {
		want := positionsOf(w.latest, name)
		for _, each := range w.hub {
			if got := positionsOf(each, name); !slices.Equal(got, want) {
				w.violate("%s has %v in %s, and its leader %v", each.name, got, name, want)
			}
		}
		for _, position := range want {
			if why, err := w.latest.engine.Why(name, position); err != nil || why.Cause == "" || why.Summary == "" {
				w.violate("the wait of %d in %s has no name: %+v, %v", position, name, why, err)
			}
		}
	}
	w.judgeAgreement()
	w.judgeBalance()
	w.judgeClaim()
	w.judgeLoggedState()
	w.latest.judgeLastValues(true)
	w.latest.judgeComposite()
	w.latest.judgeStrays()
	if present := w.clientsOf(w.latest); len(present) > 0 && w.latest.ready() {
		present[0].judgeBrowsing()
	}
	w.conclude()
}

// judgeAgreement requires one logged state of the leader that made it and of the members that replayed or restored it.
func (w *world) judgeAgreement() {
	want := w.latest.checkpoint()
	for _, each := range w.hub {
		if got := each.checkpoint(); !bytes.Equal(got, want) {
			w.violate("%s has the logged state\n%q, and its leader\n%q", each.name, got, want)
		}
	}
}

func (w *world) judgeBalance() {
	w.judgeReplies()
	w.latest.judgeHubBalance()
	w.edge.judgeEdgeBalance()
}

// resume rests with the queue not paused. Damage that shows only now can undo the command.
func (w *world) resume() {
	for paused := true; paused; {
		w.rest()
		status, err := w.latest.engine.Status(broker.Queue, w.queue)
		if w.allow(err); status.Queue.Paused {
			w.allow(w.latest.engine.Pause(w.queue, false))
		}
		paused = status.Queue.Paused
	}
}

func positionsOf(n *node, name string) (positions []uint64) {
	page, _ := n.engine.Inspect(name, 0, 1<<20)
	for index := range page {
		page[index].Body.Release()
		positions = append(positions, page[index].Position)
	}
	return positions
}

// finish drains the hub, and requires that all is accounted for and nothing is left on any disk.
func (w *world) finish() {
	for len(w.clients) > 0 {
		w.clients[0].leave(engine.Orderly)
	}
	w.decideAll()
	w.now += 2000
	w.resume()
	for round := 0; len(positionsOf(w.latest, w.queue)) > 0; round++ {
		if round == 1000 {
			why, _ := w.latest.engine.Why(w.queue, 0)
			w.violate("the queue does not drain: %+v", why)
		}
		if len(w.clients) == 0 {
			w.connect(w.latest, true, "").grant(1 << 20)
		}
		for _, m := range w.clients[0].held() {
			m.found = true
			w.clients[0].settle(m, queue.Accept)
		}
		w.latest.step()
		w.latest.freeHeldHeads()
		w.rest()
	}
	w.judgeBalance()
	for _, name := range []string{deadLetters, aside} {
		for !w.collect(name) {
			w.rest()
		}
	}
	w.judgeEnd()
	w.judgeDisks()
}

// collect accounts for the messages that were put elsewhere, and reports false if damage interrupts it.
func (w *world) collect(name string) bool {
	n := w.latest
	page, _ := n.engine.Inspect(name, 0, 1<<20)
	var found []*message
	for index := range page {
		m, err := w.read(&page[index].Body)
		if page[index].Body.Release(); n.member || m == nil {
			n.fail(err)
		}
		found = append(found, m)
	}
	if w.conclude(); !n.alive() {
		return false
	}
	for _, m := range found {
		if w.appear(m); m.found || !m.doomed {
			w.violate("%v is in %s twice, or without a cause", m, name)
		}
		m.found = true
	}
	return true
}

func (w *world) judgeDisks() {
	w.ended = true
	left := func(n *node) (blobs []string) {
		return slices.DeleteFunc(n.disk.Paths(), func(path string) bool { return !strings.HasSuffix(path, ".blob") || strings.Contains(path, "damaged") })
	}
	for round := 0; slices.ContainsFunc(w.nodes, func(n *node) bool { return n.store.Usage().Bodies+len(left(n)) > 0 }); round++ {
		for _, each := range w.nodes {
			if round == 20 && each.store.Usage().Bodies+len(left(each)) > 0 {
				w.violate("%s keeps %d bodies and %v with no message left", each.name, each.store.Usage().Bodies, left(each))
			}
			if each.store.Idle(); each.hasStrays {
				each.replica.Log().ExpireStaged()
			}
		}
		for _, name := range []string{deadLetters, aside, errorQueue, lastValueQueue, directPart, virtualPart, contested, contestedGroup, w.subscriptions[0].name, w.subscriptions[1].name} {
			_ = w.latest.engine.Delete(broker.Queue, name)
		}
		w.rest()
	}
}
