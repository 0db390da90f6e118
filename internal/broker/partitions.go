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
