package core

import (
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

type (
	Reader      = engine.Reader
	Start       = engine.Start
	Offsets     = engine.Offsets
	PullOptions = engine.PullOptions
	PullResult  = engine.PullResult
	Retained    = engine.Retained
	Receipt     = engine.Receipt
)

// Where a new group begins.
const (
	AtCursor = engine.AtCursor
	AtEnd    = engine.AtEnd
	AtFirst  = engine.AtFirst
	IfYoung  = engine.IfYoung
)

// MaxPull bounds the messages in the answer to one pull.
const MaxPull = engine.MaxPull

// AtOnce has a request Answered with the Token at once, whatever is not yet stored. It is for one that promises nothing.
type AtOnce struct {
	Request Request
	Token   uint64
}

func (r AtOnce) run(c *client) Answer {
	c.mailbox.postOne(Event{Kind: Answered, Token: r.Token, Answer: new(r.Request.run(c))})
	return Answer{}
}

// checkPull returns why the client may not read a topic by offset.
func (c *client) checkPull(topic string) *broker.Error {
	return c.rights().check(auth.Consume, topic)
}

// CreateLog makes a topic that retains, and answers with its Partitions, which one that exists keeps. With 0 the policy decides.
type CreateLog struct {
	Topic      string
	Partitions int
}

func (r CreateLog) run(c *client) (answer Answer) {
	answer.Err = c.user.Check(auth.Permit{Action: auth.Create, Name: r.Topic})
	if answer.Err == nil {
		answer.Partitions, answer.Err = c.engine.CreateLog(c.at, r.Topic, r.Partitions)
	}
	return answer
}

// FindOffsets answers with a partition's Offsets, and makes nothing. Time is in epoch milliseconds.
type FindOffsets struct {
	Reader
	Time int64
}

func (r FindOffsets) run(c *client) (answer Answer) {
	answer.Err = c.checkPull(r.Topic)
	if answer.Err == nil {
		answer.Offsets, answer.Err = c.engine.Offsets(r.Reader, r.Time)
	}
	return answer
}

// FindCursor answers with the Offset at which a group goes on, if it is Found. A group with no cursor
// begins as Start says. Unless it Commits, the log keeps nothing for it until it has.
type FindCursor struct {
	Reader
	Start   Start
	Commits bool
}

func (r FindCursor) run(c *client) (answer Answer) {
	answer.Err = c.rights().checkReader(r.Reader)
	if answer.Err == nil {
		answer.Offset, answer.Found, answer.Err = c.engine.Cursor(c.at, r.Reader, r.Start, r.Commits)
	}
	return answer
}

// CommitOffset moves a group's cursor, and makes the group if it is missing. With IfUnset it only gives a group its first place.
type CommitOffset struct {
	Reader
	Offset  uint64
	IfUnset bool
}

func (r CommitOffset) run(c *client) (answer Answer) {
	answer.Err = c.rights().checkReader(r.Reader)
	if answer.Err == nil {
		answer.Err = c.engine.CommitOffset(c.at, r.Reader, r.Offset, r.IfUnset)
	}
	return answer
}

// Pull is for Tell. It is Answered once with its Token, and has then Pulled. That waits for no record.
type Pull struct{ PullOptions }

func (r Pull) run(c *client) Answer {
	refusal := c.checkPull(r.Topic)
	var pull *engine.Pull
	if refusal == nil {
		pull, refusal = c.engine.Pull(c.at, r.PullOptions)
	}
	if refusal != nil {
		c.mailbox.postOne(Event{Kind: Answered, Token: r.Token, Answer: &Answer{Err: refusal}})
		return Answer{}
	}
	if c.pulls == nil {
		c.pulls = map[uint64]*engine.Pull{}
	}
	c.pulls[r.Token] = pull
	return Answer{}
}

// answerPull checks the permission again, since a reload may have come while the pull was held.
func (c *client) answerPull(pull *engine.Pull) *Answer {
	delete(c.pulls, pull.Token)
	if refusal := c.checkPull(pull.Topic); refusal != nil {
		return &Answer{Err: refusal}
	}
	return &Answer{Pulled: &pull.Result}
}

// EndPull has the Pull with a Token answered now, unless it has been.
type EndPull struct{ Token uint64 }

func (r EndPull) run(c *client) Answer {
	if pull := c.pulls[r.Token]; pull != nil {
		c.engine.EndPull(pull)
	}
	return Answer{}
}

// PassOver counts a pulled message that its reader is not given, for the Reason Expired, Damaged or Rejected.
// The last copies it to the dead-letter queue, with the Description. Offsets must be given in order.
type PassOver struct {
	Reader
	Offset      uint64
	Reason      queue.Reason
	Description string
}

func (r PassOver) run(c *client) Answer {
	c.engine.PassOver(r.Reader, r.Offset, r.Reason, r.Description)
	return Answer{}
}
