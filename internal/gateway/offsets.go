package gateway

import (
	"cmp"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// The core's plain data for clients that read a topic by offset.

type (
	Start   = core.Start
	Offsets = core.Offsets
	Receipt = core.Receipt
)

// Where a group begins that has no cursor.
const (
	AtCursor = core.AtCursor
	AtEnd    = core.AtEnd
	AtFirst  = core.AtFirst
	IfYoung  = core.IfYoung
)

// Partitions returns how many a topic has, or would have if it were used now. It needs no login, and lets go of the mutex.
// A peer that has no right to the topic gets otherwise, and so learns nothing of it.
func (c *Client) Partitions(topic string, otherwise int) (count int, refusal *broker.Error) {
	user := cmp.Or(c.login.user, c.options.Authority.Anonymous())
	switch {
	case user.May(auth.Send, topic), user.May(auth.Consume, topic):
	case broker.HasOnePartition(topic):
		return 1, nil
	default:
		return otherwise, nil
	}
	c.unlocked(func() { count, refusal = c.options.Core.Partitions(topic) })
	return count, refusal
}

// RetainingTopics returns the topics with a log that the user may send to or consume from. It lets go of the mutex.
func (c *Client) RetainingTopics() (topics []string) {
	user := c.login.user
	c.unlocked(func() {
		for _, each := range c.options.Core.RetainingTopics() {
			if user.May(auth.Send, each) || user.May(auth.Consume, each) {
				topics = append(topics, each)
			}
		}
	})
	return topics
}

// CreateLog makes a topic that retains, and calls then once that is stored. One that exists keeps its partitions.
func (c *Client) CreateLog(topic string, partitions int, then func(partitions int, refusal *broker.Error)) {
	c.commands.ask(core.CreateLog{Topic: topic, Partitions: partitions}, func(answer *core.Answer) { then(answer.Partitions, answer.Err) })
}

// askAtOnce is ask for a request whose answer promises nothing, and so waits for no record.
func (c *commands) askAtOnce(request core.Request, then func(*core.Answer)) {
	c.tell(core.AtOnce{Request: request, Token: c.await(then)})
}

// FindOffsets describes a partition. time is in epoch milliseconds.
func (c *Client) FindOffsets(at Reader, time int64, then func(Offsets, *broker.Error)) {
	c.commands.askAtOnce(core.FindOffsets{Reader: at, Time: time}, func(answer *core.Answer) { then(answer.Offsets, answer.Err) })
}

// FindCursor tells where a group goes on. One that has no cursor begins as start says, and unless it commits,
// the log keeps nothing for it until it has.
func (c *Client) FindCursor(at Reader, start Start, commits bool, then func(offset uint64, found bool, refusal *broker.Error)) {
	request := core.FindCursor{Reader: at, Start: start, Commits: commits}
	c.commands.ask(request, func(answer *core.Answer) { then(answer.Offset, answer.Found, answer.Err) })
}

// CommitOffset says that a group has finished the messages below an offset. then is called once that is stored, and may be nil.
func (c *Client) CommitOffset(at Reader, offset uint64, then func(*broker.Error)) {
	c.Vouch(at)
	request := core.CommitOffset{Reader: at, Offset: offset}
	if then == nil {
		c.commands.tell(request)
	} else {
		c.commands.ask(request, func(answer *core.Answer) { then(answer.Err) })
	}
}

// BeginAt gives a group its first place in a partition, unless it has one.
func (c *Client) BeginAt(at Reader, offset uint64) {
	c.commands.tell(core.CommitOffset{Reader: at, Offset: offset, IfUnset: true})
}
