package rocketmqfront

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const (
	// nameSize is a checked name without its text, and keptNamesSize the most that a connection keeps of them.
	nameSize      = 64
	keptNamesSize = 4 << 10
)

// names keeps the topics and groups that a client has named lately, so that sends and pulls allocate none.
type names struct {
	topics, groups map[string]string
	size           int
}

func (n *names) topic(name []byte) (string, *broker.Error) {
	return n.find(&n.topics, name, checkTopic)
}

func (n *names) group(name []byte) (string, *broker.Error) {
	return n.find(&n.groups, name, checkGroup)
}

func (n *names) find(known *map[string]string, name []byte, check func(string) *broker.Error) (string, *broker.Error) {
	if text, found := (*known)[string(name)]; found {
		return text, nil
	}
	text := string(name)
	if refusal := check(text); refusal != nil {
		return "", refusal
	}
	if n.size > keptNamesSize {
		n.forget()
	}
	if *known == nil {
		*known = map[string]string{}
	}
	(*known)[text] = text
	n.size += nameSize + len(text)
	return text, nil
}

func (n *names) forget() { *n = names{} }

// reader returns the partition that a request names, with its group unless that is nil.
func (n *names) reader(topic, group []byte, queue int64) (at gateway.Reader, refusal *broker.Error) {
	if queue < 0 || queue >= policy.MaxPartitions {
		return at, broker.Refuse(broker.Invalid, "no topic has the queue %d: the numbers are from 0 to %d", queue, policy.MaxPartitions-1)
	}
	at.Partition = int(queue)
	at.Topic, refusal = n.topic(topic)
	if refusal == nil && group != nil {
		at.Group, refusal = n.group(group)
	}
	return at, refusal
}

// checkTopic takes more than RocketMQ does, such as dots, so that its consumers can read other protocols' topics.
func checkTopic(name string) *broker.Error {
	if refusal := broker.CheckName("topic name", name); refusal != nil {
		return refusal
	}
	if len(name) > rocketmq.MaxTopicLength {
		return broker.Refuse(broker.Invalid, "the topic name has %d bytes, and RocketMQ's protocol allows %d", len(name), rocketmq.MaxTopicLength)
	}
	address, refusal := broker.ParseAddress(name, broker.Topic)
	if refusal != nil || address != (broker.Address{Kind: broker.Topic, Name: name}) || policy.IsPattern(name) || broker.IsTemporary(name) {
		return broker.Refuse(broker.Invalid, "%q is not the name of one lasting topic: use letters, digits and the signs _ - %% |", name)
	}
	return nil
}

func checkGroup(name string) *broker.Error {
	if refusal := broker.CheckName("group name", name); refusal != nil {
		return refusal
	}
	if len(name) > rocketmq.MaxGroupLength {
		return broker.Refuse(broker.Invalid, "the group name has %d bytes, and the limit is %d", len(name), rocketmq.MaxGroupLength)
	}
	if strings.Contains(name, ":") || checkTopic(broker.RetryPrefix+name) != nil {
		return broker.Refuse(broker.Invalid, "%q cannot name a group: use letters, digits and the signs _ - %% |", name)
	}
	return nil
}

func checkClientID(id string) *broker.Error { return broker.CheckName("client id", id) }
