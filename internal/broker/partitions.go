package broker

import "strings"

// RocketMQ names a group's topics for retries and for dead letters with these.
const (
	RetryPrefix      = "%RETRY%"
	DeadLetterPrefix = "%DLQ%"
)

// HasOnePartition reports whether a topic has one whatever its policy.
func HasOnePartition(topic string) bool {
	return strings.HasPrefix(topic, RetryPrefix) || strings.HasPrefix(topic, DeadLetterPrefix)
}

// HasRetries reports whether a topic has one group's second copies of messages, which are nobody else's.
func HasRetries(topic string) bool { return strings.HasPrefix(topic, RetryPrefix) }

// GroupOfRetries returns the group whose retries a topic has, or else the empty string.
func GroupOfRetries(topic string) (group string, found bool) { return groupAfter(RetryPrefix, topic) }

// GroupOfDeadLetters is the same for dead letters.
func GroupOfDeadLetters(topic string) (group string, found bool) {
	return groupAfter(DeadLetterPrefix, topic)
}

func groupAfter(prefix, topic string) (group string, found bool) {
	if !strings.HasPrefix(topic, prefix) {
		return "", false
	}
	return topic[len(prefix):], true
}

// RetryOriginProperty names the topic that a retry was first read from.
const RetryOriginProperty = "RETRY_TOPIC"
