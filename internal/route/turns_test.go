package route

import (
	"slices"
	"testing"
)

// peer stands for a connection whose far end answers only when the test says so.
type peer struct {
	turns
	allows int
	// attaching and ending are on their way, and links has all that the far end has accepted.
	attaching, ending, links []*fakeLane
	due                      func()
}

type fakeLane struct {
	peer *peer
	turn *turn
	// A stuck lane never gives way, and a busy one asks for a link again at once.
	stuck, busy bool
	served      int
}

func newPeer(allows, lanes int) (*peer, []*fakeLane) {
	p := &peer{allows: allows}
	p.turns = turns{limit: maxLaneLinks, later: func(tick func()) { p.due = tick }}
	all := make([]*fakeLane, lanes)
	for index := range all {
		all[index] = &fakeLane{peer: p}
		p.request(all[index])
	}
	return p, all
}

func (l *fakeLane) attach(held *turn) holder {
	l.turn = held
	l.peer.attaching = append(l.peer.attaching, l)
	return l
}

func (l *fakeLane) giveWay(int) {
	if !l.stuck && l.turn.holding != nil {
		l.turn.beginEnding()
		l.peer.ending = append(l.peer.ending, l)
	}
}

// answer is one round trip. Refusals come first, as they do from a broker.
func (p *peer) answer(t *testing.T) {
	attaching, ending := p.attaching, p.ending
	p.attaching, p.ending = nil, nil
	if len(attaching) > maxUnanswered {
		t.Fatalf("%d attaches are on their way", len(attaching))
	}
	room := min(p.allows-len(p.links), len(attaching))
	for _, each := range attaching[room:] {
		refused := each.turn
		refused.refused(each)
		refused.end()
	}
	for _, each := range attaching[:room] {
		p.links = append(p.links, each)
		each.served++
		each.turn.accepted()
		each.turn.setIdle(!each.busy && !each.stuck)
	}
	for _, each := range ending {
		p.links = slices.DeleteFunc(p.links, func(held *fakeLane) bool { return held == each })
		each.turn.end()
		if each.busy {
			p.request(each)
		}
	}
}

func (p *peer) passTime() {
	if tick := p.due; tick != nil {
		p.due = nil
		tick()
	}
}

func TestIdleLinksGiveWayWithNoTimePassing(t *testing.T) {
	for _, allows := range []int{1, 2, 10, 1000} {
		p, lanes := newPeer(allows, 3000)
		for len(p.attaching)+len(p.ending) > 0 {
			p.answer(t)
		}
		if index := slices.IndexFunc(lanes, func(each *fakeLane) bool { return each.served != 1 }); index >= 0 {
			t.Errorf("with %d links, lane %d had %d", allows, index, lanes[index].served)
		}
		if p.limit < allows*3/4 {
			t.Errorf("of %d links only %d are used", allows, p.limit)
		}
	}
}

func TestLinksStayWhileThereAreEnough(t *testing.T) {
	p, lanes := newPeer(1000, 1000)
	for range 20 {
		p.answer(t)
		p.passTime()
	}
	if len(p.links) != len(lanes) || p.due != nil {
		t.Errorf("%d lanes of %d have their links, and a timer is set: %t", len(p.links), len(lanes), p.due != nil)
	}
}

func TestBusyLanesTakeEqualTurnsBesideOneThatIsStuck(t *testing.T) {
	p, lanes := newPeer(4, 20)
	for _, each := range lanes {
		each.busy = true
	}
	lanes[0].stuck = true
	for range 400 {
		p.answer(t)
		p.passTime()
	}
	var served []int
	for _, each := range lanes[1:] {
		served = append(served, each.served)
	}
	if slices.Min(served) < 5 || slices.Max(served) > slices.Min(served)+1 {
		t.Errorf("the lanes had these numbers of turns: %v", served)
	}
}
