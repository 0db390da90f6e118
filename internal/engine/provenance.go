package engine

import (
	"hash/fnv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// A rewind knows a message by its identity: the position at which it was published. That is its position
// everywhere unless a fork, a delay, a move or a rewind has given it another, and then it has a
// Displacement. Only messages that a log may have pay for one.

// noteProvenance comes as a message enters a log.
func (l *topicLog) noteProvenance(added *queue.Message) {
	if added.Displacement != 0 || added.Sender != 0 || added.Attempts.Due != 0 {
		l.provenances.Put(added.Position, record.Provenance{Displacement: added.Displacement, Sender: added.Sender, Arrived: added.Arrived})
	}
}

// moveProvenance comes as a delayed message takes its new position.
func (l *topicLog) moveProvenance(from, to uint64) {
	moved, _ := l.provenances.Delete(from)
	moved.Displacement += to - from
	l.provenances.Put(to, moved)
}

func (l *topicLog) provenanceOf(position uint64) record.Provenance {
	found, _ := l.provenances.Get(position)
	return found
}

// senderTag stands for a client id in a description. It is never 0.
func senderTag(clientID string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(clientID))
	return hash.Sum64() | 1
}

// senderTag is 0 unless a rewind must know who sent the message, and can.
func (s *submission) senderTag() uint64 {
	if !s.keptLocal || s.producer.client.ID == "" {
		return 0
	}
	return senderTag(s.producer.client.ID)
}

// feed returns the topic or the pattern whose messages a backlog takes, or "".
func (b *backlog) feed() string {
	if b.Kind == broker.Subscription {
		return b.Topic
	}
	if plain := b.asPlain(); plain != nil && plain.tap != nil {
		return broker.VirtualTopicOf(b.Name)
	}
	return ""
}

// takesFrom reports whether a log's topic is the backlog's feed, or matches that.
func (b *backlog) takesFrom(log *topicLog) bool {
	feed := b.feed()
	if !isTopicPattern(feed) {
		return feed == log.Topic
	}
	return policy.Match(feed, log.Topic) && !broker.HasRetries(log.Topic)
}

// mayRetain reports whether a topic has a log, or with a pattern whether any has.
func (c *catalog) mayRetain(feed string) bool {
	return len(c.logs) > 0 && (c.logs[feed] != nil || isTopicPattern(feed))
}

// displacementAfter returns that of a message which moves from a backlog to a new position.
func (c *catalog) displacementAfter(from *backlog, position, to uint64) uint64 {
	before := from.queue.Displacement(position)
	if before == 0 && !c.mayRetain(from.feed()) {
		return 0
	}
	return before + to - position
}

// displacementOf returns that of a share. Shares have consecutive positions, also after a commit.
func (f *fork) displacementOf(index int) uint64 {
	if !f.retained {
		return 0
	}
	return uint64(index)
}
