package simulation

import (
	"github.com/towline-mq/towline/internal/engine"
)

// puller is a group's consumer of one partition. It keeps its offset when its connection or the broker fails.
type puller struct {
	*ledger
	engine.Reader
	offset uint64
	got    map[*message]bool
	// The cursor is from stored, which a barrier has confirmed, to committed.
	stored, committed uint64
	// waiting is its unanswered pull, on the connection via.
	waiting *engine.Pull
	via     *client
}

// beginGroup waits until the group's cursors are stored.
func (l *ledger) beginGroup(group string) {
	at := engine.Reader{Topic: ledgerTopic.Name, Group: group}
	for start, found := engine.AtCursor, false; !found; l.rest() {
		_, found, _ = l.latest.engine.Cursor(nil, at, start, true)
		if !found {
			_, _, refusal := l.latest.engine.Cursor(nil, at, engine.AtEnd, true)
			l.allow(refusal)
		}
	}
}

func (l *ledger) addGroup(group string) {
	l.beginGroup(group)
	for partition := range ledgerPartitions {
		at := engine.Reader{Topic: ledgerTopic.Name, Group: group, Partition: partition}
		l.readers = append(l.readers, &puller{ledger: l, Reader: at, got: map[*message]bool{}})
	}
}

func (p *puller) act() {
	switch roll := p.random.IntN(10); {
	case roll < 5:
		p.pull(p.random.IntN(2) == 0)
	case roll < 9:
		p.commit()
	case !p.isWaiting():
		// Another consumer takes the partition over.
		p.offset = p.judgeCursor()
	}
	p.latest.hurry()
}

func (p *puller) isWaiting() bool { return p.waiting != nil && !p.via.gone && p.via.node == p.latest }

func (p *puller) pull(waits bool) {
	n := p.latest
	if p.isWaiting() {
		n.engine.EndPull(p.waiting)
	} else {
		p.via = p.client(n)
		pull, refusal := n.engine.Pull(p.via.connection, engine.PullOptions{Reader: p.Reader, Offset: p.offset, Max: 1 + p.random.IntN(8), Waits: waits})
		p.allow(refusal)
		p.waiting = pull
		p.pulls[pull] = p
	}
	n.step()
	p.hear()
}

// hearPull requires the very messages from the consumer's offset on, since its group has finished none of those.
func (p *puller) hearPull(from *client, pull *engine.Pull) {
	if pull != p.waiting {
		return
	}
	p.waiting = nil
	result := &pull.Result
	if result.Moved || result.Resume != pull.Offset+uint64(len(result.Messages)) {
		p.violate("%v pulled from %d, and got %+v", p.Reader, pull.Offset, *result)
	}
	for index := range result.Messages {
		each := &result.Messages[index]
		m := p.readRetained(from.node, &each.Body)
		if m == nil {
			return
		}
		if m.due > each.Time {
			p.violate("%v got its offset early", m)
		}
		p.count(map[bool]string{false: "pulled", true: "pulled after its delay"}[m.due != 0])
		p.judgePlace(m, place{p.Partition, each.Offset})
		p.got[m] = true
	}
	p.offset = result.Resume
}

func (p *puller) commit() {
	n, offset := p.latest, p.offset
	if !n.alive() || offset < p.committed {
		return
	}
	p.committed = offset
	p.allow(n.engine.CommitOffset(nil, p.Reader, offset, false))
	n.engine.Barrier(p.client(n).connection, &reaction{judge: func(*engine.Event) { p.stored = max(p.stored, offset) }}, 0)
}

func (p *puller) judgeCursor() uint64 {
	cursor, found, refusal := p.latest.engine.Cursor(nil, p.Reader, engine.AtCursor, true)
	p.allow(refusal)
	if !found || cursor < p.stored || cursor > p.committed {
		p.violate("the cursor of %v is at %d (found: %v), and should be from %d to %d", p.Reader, cursor, found, p.stored, p.committed)
	}
	if cursor < p.committed {
		p.count("commit lost in a crash")
		p.committed = cursor
	}
	return cursor
}
