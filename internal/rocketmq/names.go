package rocketmq

// A consumer group's two topics of its own have these in front of its name.
const (
	RetryPrefix      = "%RETRY%"
	DeadLetterPrefix = "%DLQ%"
)

const (
	// MaxTopicLength is the most that a stored message can name.
	MaxTopicLength = 127
	// MaxGroupLength leaves room for the name of the group's retry topic.
	MaxGroupLength = MaxTopicLength - len(RetryPrefix)
)

// TemplateTopic is the topic whose route tells a client which brokers make topics.
const TemplateTopic = "TBW102"
