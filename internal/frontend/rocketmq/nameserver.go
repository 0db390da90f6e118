package rocketmqfront

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/rocketmq/transcode"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const (
	// brokerName is the same for every broker and member, since a broadcasting consumer files its offsets under it.
	brokerName = "towline"
	// templateQueues is how many queues a producer spreads its sends over if its topic has no route, and what
	// the route has for a client that may not use the topic.
	templateQueues = 4
)

// brokerData sends the client back to where it has arrived, so any member serves it.
func (c *conn) brokerData() rocketmq.BrokerData {
	return rocketmq.BrokerData{Addresses: map[int]string{0: c.address}, Name: brokerName, Cluster: transcode.ClusterName}
}

// route answers for any topic that using would make, so that no client waits for one to appear. It makes nothing.
func (c *conn) route(frame *rocketmq.Frame) *broker.Error {
	c.awaitLogin()
	count := templateQueues
	topic, refusal := c.names.topic(frame.Field("topic"))
	if refusal == nil && topic != rocketmq.TemplateTopic {
		count, refusal = c.client.Partitions(topic, templateQueues)
	}
	if refusal != nil {
		// The producer then sends by the template's route, and that send's refusal gives it the reason.
		return broker.Refuse(broker.NotFound, "%v", refusal)
	}
	c.output.succeedWith(frame.Header, rocketmq.RouteBody{
		Brokers: []rocketmq.BrokerData{c.brokerData()},
		Queues:  []rocketmq.QueueData{{Broker: brokerName, Permission: rocketmq.ReadWrite, ReadQueues: count, WriteQueues: count}},
	})
	return nil
}

// awaitLogin keeps a connection that only asks the name server, as the Go client has, and that never logs in.
func (c *conn) awaitLogin() {
	if !c.asksNameServer && !c.client.Connected() && !c.client.Signs() {
		c.asksNameServer = true
		c.client.AwaitLogin()
	}
}

func (c *conn) describeCluster(frame *rocketmq.Frame) *broker.Error {
	c.awaitLogin()
	c.output.succeedWith(frame.Header, rocketmq.ClusterBody{
		Brokers:  map[string]rocketmq.BrokerData{brokerName: c.brokerData()},
		Clusters: map[string][]string{transcode.ClusterName: {brokerName}},
	})
	return nil
}

func (c *conn) listTopics(frame *rocketmq.Frame) *broker.Error {
	c.output.succeedWith(frame.Header, rocketmq.TopicsBody{Topics: append([]string{}, c.client.RetainingTopics()...)})
	return nil
}

// createTopic refuses to change the number of queues, which would move keys between them.
func (c *conn) createTopic(frame *rocketmq.Frame) *broker.Error {
	topic, refusal := c.names.topic(frame.Field("topic"))
	if refusal != nil {
		return refusal
	}
	wanted, err := frame.Number("writeQueueNums")
	if err != nil {
		return invalid(err)
	}
	if read, _ := frame.NumberOr("readQueueNums", wanted); read != wanted || wanted < 1 {
		return broker.Refuse(broker.Invalid, "a topic needs as many queues to read as to write, and at least one")
	}
	if permission, _ := frame.NumberOr("perm", rocketmq.ReadWrite); permission&rocketmq.ReadWrite != rocketmq.ReadWrite {
		return broker.Refuse(broker.Invalid, "a topic cannot be made with the permission %d: leave it readable and writable, and restrict it by roles", permission)
	}
	request := frame.Header
	c.client.CreateLog(topic, int(wanted), func(count int, refusal *broker.Error) {
		if refusal == nil && count != int(wanted) {
			refusal = broker.Refuse(broker.NotAllowed, "the topic %q has %d queues, and that cannot change: delete it first, or use another name", topic, count)
		}
		c.output.conclude(request, refusal)
	})
	return nil
}
