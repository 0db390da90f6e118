package core

import (
	"cmp"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// groupRights are a user's rights in pull groups, which follow from those at the groups' topics. The lock must be held.
type groupRights struct {
	engine *engine.Engine
	user   *auth.User
}

func (c *client) rights() groupRights { return groupRights{c.engine, c.user} }

// readsAll reports whether the user may consume from every topic that a group reads beside its retries, and how many those are.
func (r groupRights) readsAll(group string) (topics int, may bool) {
	for _, each := range r.engine.TopicsOfGroup(group) {
		if owner, _ := broker.GroupOfRetries(each); owner == group {
			continue
		}
		if !r.user.May(auth.Consume, each) {
			return 0, false
		}
		topics++
	}
	return topics, true
}

// checkMember returns why the user may not join a group or add a topic to it.
func (r groupRights) checkMember(group string) *broker.Error {
	if r.user.May(auth.Consume, "#") {
		return nil
	}
	if _, may := r.readsAll(group); !may {
		return broker.Refuse(broker.Unauthorized,
			"the group %q also reads a topic that the user %q may not consume from: use another group name", group, r.user.Name())
	}
	return nil
}

// isMember reports whether the user may consume from all that a group reads, and that is something.
func (r groupRights) isMember(group string) bool {
	topics, _ := r.readsAll(group)
	return topics > 0
}

// check is the user's Check, but lets a group's members use its retry topic, and make and send to its dead-letter topic.
func (r groupRights) check(action auth.Action, topic string) *broker.Error {
	if r.user.May(action, topic) {
		return nil
	}
	group, isOwn := broker.GroupOfRetries(topic)
	if !isOwn && action != auth.Consume {
		group, isOwn = broker.GroupOfDeadLetters(topic)
	}
	if isOwn && r.isMember(group) {
		return nil
	}
	return r.user.Check(auth.Permit{Action: action, Name: topic})
}

// checkReader returns why the user may not read a topic as a group, which that may make.
func (r groupRights) checkReader(at Reader) *broker.Error {
	if refusal := r.check(auth.Consume, at.Topic); refusal != nil || r.engine.HasPullGroup(at) {
		return refusal
	}
	if owner, _ := broker.GroupOfRetries(at.Topic); owner != at.Group {
		// Another group's retries are read only by name.
		if refusal := r.user.Check(auth.Permit{Action: auth.Consume, Name: at.Topic}); refusal != nil {
			return refusal
		}
	}
	return r.checkMember(at.Group)
}

// CheckMember refuses unless the client may be a member of a group that reads some topics.
type CheckMember struct {
	Group  string
	Topics []string
}

func (r CheckMember) run(c *client) (answer Answer) {
	answer.Err = c.rights().checkMember(r.Group)
	for _, each := range r.Topics {
		answer.Err = cmp.Or(answer.Err, c.user.Check(auth.Permit{Action: auth.Consume, Name: each}))
	}
	return answer
}

// BeginGroup makes a group that will commit, and gives it the cursors that it lacks as Start says.
type BeginGroup struct {
	Reader
	Start Start
}

func (r BeginGroup) run(c *client) (answer Answer) {
	answer.Err = c.rights().checkReader(r.Reader)
	if answer.Err == nil {
		answer.Err = c.engine.BeginGroup(c.at, r.Reader, r.Start)
	}
	return answer
}

// CheckReaders refuses unless the client may read each partition, all as one group. It answers at which of them
// that is Inherited from an earlier run.
type CheckReaders []Reader

func (r CheckReaders) run(c *client) (answer Answer) {
	rights := c.rights()
	if len(r) > 0 {
		answer.Err = rights.checkMember(r[0].Group)
	}
	checked := map[string]bool{}
	for _, each := range r {
		if answer.Err == nil && !checked[each.Topic] {
			checked[each.Topic] = true
			answer.Err = rights.check(auth.Consume, each.Topic)
		}
		answer.Inherited = append(answer.Inherited, c.engine.IsInherited(each))
	}
	return answer
}

// admitCopy checks a send to one of a group's own topics, and makes that whatever its policy says.
func (c *client) admitCopy(send *Send) {
	refusal := c.rights().check(auth.Send, send.To.Name)
	if refusal == nil && send.Fault == nil {
		_, refusal = c.engine.CreateLog(c.at, send.To.Name, 0)
	}
	if refusal != nil {
		send.Fault, send.Denied = refusal, true
	}
}

// FindRetained returns the message that has a position, from the likely topic or else from any that a group reads.
// The user must be able to consume from that.
func (c *Core) FindRetained(user *auth.User, group, likely string, position uint64) (topic string, found Retained, refusal *broker.Error) {
	refusal = broker.Refuse(broker.NotFound, "no topic that the group %q reads retains a message with the position %d", group, position)
	c.do(func(e *engine.Engine) {
		for _, each := range append([]string{likely, broker.RetryPrefix + group}, e.TopicsOfGroup(group)...) {
			retained, isThere := e.FindRetained(each, position)
			if isThere && (groupRights{e, user}).check(auth.Consume, each) == nil {
				topic, found, refusal = each, retained, nil
				return
			}
		}
	})
	return topic, found, refusal
}

// Partitions returns how many a topic has, or would have if it were used now. It makes nothing.
func (c *Core) Partitions(topic string) (count int, refusal *broker.Error) {
	c.do(func(e *engine.Engine) { count, refusal = e.Partitions(topic) })
	return count, refusal
}

// RetainingTopics returns the topics that have a log, in no order.
func (c *Core) RetainingTopics() (topics []string) {
	c.do(func(e *engine.Engine) { topics = e.RetainingTopics() })
	return topics
}
