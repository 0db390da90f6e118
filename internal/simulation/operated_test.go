package simulation

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

const operatedName = "operated"

var operatedAddress = ledgerTopic.Name + broker.GroupSeparator + operatedName

// operatedGroup is a pull group that an operator pauses, purges and rewinds under its running consumer.
type operatedGroup struct {
	*ledger
	// offsets has where the consumer is, by partition.
	offsets [ledgerPartitions]uint64
	// reset has the cursors that a confirmed command has set, until the consumer pulls from there.
	reset map[int]uint64
	// changes counts the commands and the pulls that may have outdated an unconfirmed command.
	changes int
	// purgedTo is below each partition's first offset, once a purge of the topic is confirmed.
	purgedTo [ledgerPartitions]uint64
}

func (l *ledger) addOperatedGroup() *operatedGroup {
	l.beginGroup(operatedName)
	return &operatedGroup{ledger: l}
}

func operatedReader(partition int) engine.Reader {
	return engine.Reader{Topic: ledgerTopic.Name, Group: operatedName, Partition: partition}
}

func (g *operatedGroup) act() {
	g.judgeCommands()
	switch roll := g.random.IntN(12); roll {
	case 0:
		g.allow(g.latest.engine.Pause(operatedAddress, g.random.IntN(3) == 0))
	case 1:
		g.rewind()
	case 2:
		g.purge()
	case 3:
		g.purgeTopic()
	default:
		g.consume(g.random.IntN(ledgerPartitions))
	}
	g.latest.hurry()
}

func (g *operatedGroup) look(partition int, time int64) (cursor uint64, offsets engine.Offsets) {
	cursor, found, refusal := g.latest.engine.Cursor(nil, operatedReader(partition), engine.AtCursor, true)
	g.allow(refusal)
	if !found {
		g.violate("%v has lost its cursor", operatedReader(partition))
	}
	offsets, refusal = g.latest.engine.Offsets(operatedReader(partition), time)
	g.allow(refusal)
	return cursor, offsets
}

// judgeCommands requires that what was confirmed stands, whatever has failed or been committed since.
func (g *operatedGroup) judgeCommands() {
	for partition := range ledgerPartitions {
		cursor, offsets := g.look(partition, 0)
		if want, isReset := g.reset[partition]; isReset && cursor != want {
			g.violate("the cursor of %v was put at %d, and is at %d", operatedReader(partition), want, cursor)
		}
		if offsets.First < g.purgedTo[partition] {
			g.violate("the partition %d was purged to %d, and has %+v", partition, g.purgedTo[partition], offsets)
		}
	}
}

func (g *operatedGroup) rewind() {
	to, reset := g.now-g.random.Int64N(40*tickMillis), map[int]uint64{}
	var covered uint64
	for partition := range ledgerPartitions {
		cursor, offsets := g.look(partition, to)
		reset[partition] = min(cursor, offsets.AtTime)
		covered += offsets.Next - offsets.AtTime
	}
	_, refusal := g.latest.engine.RewindGroup(operatedAddress, to, nil)
	g.allow(refusal)
	if covered > 0 {
		g.awaitReset(reset, "rewind of a pull group")
	}
}

func (g *operatedGroup) purge() {
	reset := map[int]uint64{}
	for partition := range ledgerPartitions {
		if cursor, offsets := g.look(partition, 0); cursor < offsets.Next {
			reset[partition] = offsets.Next
		}
	}
	_, refusal := g.latest.engine.PurgeGroup(operatedAddress, nil)
	g.allow(refusal)
	g.awaitReset(reset, "purge of a pull group")
}

func (g *operatedGroup) awaitReset(reset map[int]uint64, what string) {
	g.trace("%s to %v", what, reset)
	g.reset = nil
	g.changes++
	changes := g.changes
	g.whenStored(func() {
		if g.changes == changes {
			g.count(what)
			g.reset = reset
		}
	})
}

func (g *operatedGroup) whenStored(then func()) {
	g.latest.engine.Barrier(g.client(g.latest).connection, &reaction{judge: func(*engine.Event) { then() }}, 0)
}

// purgeTopic leaves it to the other groups' consumers to notice if a message goes that they need.
func (g *operatedGroup) purgeTopic() {
	n := g.latest
	_, refusal := n.engine.PurgeLog(ledgerTopic.Name, 0, nil, g.client(n).connection)
	g.allow(refusal)
	n.step()
	if !n.ready() || n != g.latest {
		return
	}
	var first [ledgerPartitions]uint64
	for partition := range first {
		_, offsets := g.look(partition, 0)
		first[partition] = offsets.First
	}
	g.whenStored(func() {
		g.count("purge of a topic")
		for partition := range first {
			g.purgedTo[partition] = max(g.purgedTo[partition], first[partition])
		}
	})
}

// consume commits what the consumer has and pulls, as one that has not heard of any command would.
func (g *operatedGroup) consume(partition int) {
	n, at, offset := g.latest, operatedReader(partition), g.offsets[partition]
	g.allow(n.engine.CommitOffset(nil, at, offset, false))
	g.judgeCommands()
	pull, refusal := n.engine.Pull(g.client(n).connection, engine.PullOptions{Reader: at, Offset: offset, Max: 1 + g.random.IntN(8)})
	g.allow(refusal)
	result := &pull.Result
	if want, isReset := g.reset[partition]; isReset && want != offset && (!result.Moved || result.Resume != want) {
		g.violate("%v was put at %d, and its pull from %d got %+v", at, want, offset, *result)
	}
	g.offsets[partition] = result.Resume
	if result.Moved {
		g.count("consumer sent to its cursor")
		return
	}
	g.changes++
	delete(g.reset, partition)
	status, refusal := n.engine.Status(broker.Queue, operatedAddress)
	g.allow(refusal)
	if status.Queue.Paused && len(result.Messages) > 0 {
		g.violate("%v is paused, and got %+v", at, *result)
	}
	for index := range result.Messages {
		each := &result.Messages[index]
		m := g.readRetained(n, &each.Body)
		if m == nil {
			return
		}
		g.judgePlace(m, place{partition, each.Offset})
	}
}

// end deletes the group, so that the log can let go of all.
func (g *operatedGroup) end() {
	g.rest()
	g.judgeCommands()
	g.judgeAgreement()
	for ; g.latest.engine.HasPullGroup(operatedReader(0)); g.rest() {
		g.allow(g.latest.engine.Delete(broker.Queue, operatedAddress))
	}
}
