package rocketmq

const (
	// MaxTopicLength is the most that a stored message can name.
	MaxTopicLength = 127
	// MaxGroupLength leaves room for the name of the group's retry topic.
	MaxGroupLength = MaxTopicLength - len("%RETRY%")
)

// TemplateTopic is the topic whose route tells a client which brokers make topics.
const TemplateTopic = "TBW102"

// ReplyTopicSuffix follows the cluster's name in the topic that replies are sent to.
const ReplyTopicSuffix = "_REPLY_TOPIC"
