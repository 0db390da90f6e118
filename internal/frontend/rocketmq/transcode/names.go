// Package transcode converts between RocketMQ's messages and the stored encoding.
//
// Properties are application properties, tags and keys among them, so every filter sees them. Those that
// have the name of a JMS header are that header, and UNIQ_KEY is the message id. What AMQP has no place for
// goes in annotations. Bodies are stored expanded, so that every protocol can read them.
package transcode

// ClusterName is what clients are told that the broker's cluster is called. A reply's topic is made from it.
const ClusterName = "DefaultCluster"

// The annotations. A number that is zero is left out.
const (
	flagAnnotation           = "x-opt-rocketmq-flag"
	bornHostAnnotation       = "x-opt-rocketmq-born-host"
	reconsumeTimesAnnotation = "x-opt-rocketmq-reconsume-times"
)

// The properties that stand for headers.
const (
	correlationIDProperty = "JMSCorrelationID"
	typeProperty          = "JMSType"
	replyToProperty       = "JMSReplyTo"
	priorityProperty      = "JMSPriority"
	expirationProperty    = "JMSExpiration"
	// contentTypeProperty is Spring's name for it.
	contentTypeProperty = "contentType"
)
