package behaviour

import (
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

const defaultPriority = 4

// work is the queue of most scenarios.
var work = queue("work")

type messageOption func(*message)

// message returns a persistent message. Its body follows from its label, so that each consumer checks every byte.
func (s scene) message(label string, options ...messageOption) message {
	m := message{label: label, body: Body(label, s.bodySize), persistent: true, priority: defaultPriority}
	for _, option := range options {
		option(&m)
	}
	return m
}

// messages returns a message for each label.
func (s scene) messages(labels []string, options ...messageOption) (messages []message) {
	for _, label := range labels {
		messages = append(messages, s.message(label, options...))
	}
	return messages
}

func property(name string, value any) messageOption {
	return func(m *message) {
		if m.properties == nil {
			m.properties = map[string]any{}
		}
		m.properties[name] = value
	}
}

func nonPersistent(m *message) { m.persistent = false }
func closesGroup(m *message)   { m.closesGroup = true }

func priority(level int) messageOption         { return func(m *message) { m.priority = level } }
func expiresAt(moment time.Time) messageOption { return func(m *message) { m.expires = moment } }
func delayed(wait time.Duration) messageOption { return func(m *message) { m.delay = wait } }
func correlated(id string) messageOption       { return func(m *message) { m.correlationID = id } }
func replyTo(to destination) messageOption     { return func(m *message) { m.replyTo = to } }
func inGroup(name string) messageOption        { return func(m *message) { m.group = name } }
func orderedIn(name string) messageOption      { return property("JBM_ORDERING_GROUP_ID", name) }
func keyed(key string) messageOption           { return property("_AMQ_DUPL_ID", key) }
func tagged(tag string) messageOption          { return property("TAGS", tag) }
