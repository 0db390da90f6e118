package broker

import (
	"strings"

	"github.com/towline-mq/towline/internal/policy"
)

// VirtualTopicPrefix starts the name of a virtual topic.
const VirtualTopicPrefix = "VirtualTopic."

// VirtualTopicOf returns the topic or the pattern whose messages a queue named Consumer.A.VirtualTopic.T gets
// copies of, or "" for any other name. With a wildcard for A, the name is a pattern of such queues.
func VirtualTopicOf(queue string) string {
	rest, found := strings.CutPrefix(queue, "Consumer.")
	if !found {
		return ""
	}
	application, topic, _ := strings.Cut(rest, ".")
	if application == "*" || application == "#" || !strings.HasPrefix(topic, VirtualTopicPrefix) {
		return ""
	}
	if topic == VirtualTopicPrefix+">" {
		return topic
	}
	return policy.Widen(topic)
}

// IsQueuePattern reports whether a queue's name chooses many queues. A virtual topic's queue is one, whatever its topic.
func IsQueuePattern(name string) bool {
	return policy.IsPattern(name) && VirtualTopicOf(name) == "" && !strings.HasPrefix(name, TemporaryPrefix)
}

// ReadsManyQueues reports whether the address is that of a wildcard queue consumer.
func (a Address) ReadsManyQueues() bool {
	return a.Kind == Queue && !a.Composite && IsQueuePattern(a.Name)
}
