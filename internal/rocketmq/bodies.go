package rocketmq

import (
	"encoding/json"
	"fmt"
	"strings"
)

// MaxRequestBodySize bounds a body that is JSON, which takes many times its size once it is decoded.
const MaxRequestBodySize = 1 << 20

// DecodeBody reads a request's JSON. The types below leave out what the clients write in different ways
// and a broker does not need, such as a subscription's hash codes.
func DecodeBody(body []byte, into any) error {
	if len(body) > MaxRequestBodySize {
		return malformed("the request's body has %d bytes, and the limit is %d", len(body), MaxRequestBodySize)
	}
	if err := json.Unmarshal(body, into); err != nil {
		return malformed("the request's body: %v", err)
	}
	return nil
}

// List is an array in a request. It takes at most a few times the memory of its JSON, since it refuses entries that are too short to name anything.
type List[T any] []T

// UnmarshalJSON implements json.Unmarshaler.
func (l *List[T]) UnmarshalJSON(data []byte) error {
	const shortestEntry = len(`{"topic":"t"}`)
	// These take no memory.
	var counted []struct{}
	if err := json.Unmarshal(data, &counted); err != nil {
		return err
	}
	if len(counted) > len(data)/shortestEntry {
		return fmt.Errorf("a list has %d entries in only %d bytes, and each must name a group or a topic", len(counted), len(data))
	}
	*l = make(List[T], 0, len(counted))
	return json.Unmarshal(data, (*[]T)(l))
}

// EncodeBody returns the JSON of one of the types below. That has no white space, on which the Go client
// would misread a broker's addresses.
func EncodeBody(body any) []byte {
	encoded, _ := json.Marshal(body) // none has a value that JSON lacks
	return encoded
}

// HeartbeatBody is all the groups that a client is in.
type HeartbeatBody struct {
	ClientID  string             `json:"clientID"`
	Producers List[ProducerData] `json:"producerDataSet"`
	Consumers List[ConsumerData] `json:"consumerDataSet"`
}

// ProducerData is a client's part in a producer group.
type ProducerData struct {
	Group string `json:"groupName"`
}

// ConsumerData is a client's part in a consumer group.
type ConsumerData struct {
	Group         string             `json:"groupName"`
	Type          string             `json:"consumeType"`
	Model         string             `json:"messageModel"`
	From          string             `json:"consumeFromWhere"`
	Subscriptions List[Subscription] `json:"subscriptionDataSet"`
}

// Some values of a consumer's Type and From. Its other type pulls, and its other starts all mean the end.
const (
	PushType  = "CONSUME_PASSIVELY"
	FromFirst = "CONSUME_FROM_FIRST_OFFSET"
	FromTime  = "CONSUME_FROM_TIMESTAMP"
)

// Broadcasts reports whether each member reads every queue, and keeps its own offsets. Go spells that in mixed case.
func (c *ConsumerData) Broadcasts() bool { return strings.EqualFold(c.Model, "BROADCASTING") }

// The types of a subscription's expression. None means TagExpression.
const (
	TagExpression = "TAG"
	SQLExpression = "SQL92"
)

// Subscription is a group's filter for one topic.
type Subscription struct {
	Topic      string `json:"topic"`
	Type       string `json:"expressionType"`
	Expression string `json:"subString"`
	// RunsClass says that the filter is Java code for the broker to run.
	RunsClass bool `json:"classFilterMode"`
}

// CheckFilterBody asks whether a broker takes a subscription.
type CheckFilterBody struct {
	Group        string       `json:"group"`
	Subscription Subscription `json:"subscriptionData"`
}

// MembersBody answers ListMembers.
type MembersBody struct {
	ClientIDs []string `json:"consumerIdList"`
}

// Queue names one of a topic's queues.
type Queue struct {
	Broker string `json:"brokerName"`
	Number int32  `json:"queueId"`
	Topic  string `json:"topic"`
}

// LockBody is that of LockQueues and UnlockQueues.
type LockBody struct {
	Group    string      `json:"consumerGroup"`
	ClientID string      `json:"clientId"`
	Queues   List[Queue] `json:"mqSet"`
}

// LockedBody answers LockQueues.
type LockedBody struct {
	Queues []Queue `json:"lockOKMQSet"`
}

// AssignmentRequestBody is that of QueryAssignment.
type AssignmentRequestBody struct {
	Topic    string `json:"topic"`
	Group    string `json:"consumerGroup"`
	ClientID string `json:"clientId"`
	Strategy string `json:"strategyName"`
}

// AssignmentsBody answers QueryAssignment.
type AssignmentsBody struct {
	Assignments []Assignment `json:"messageQueueAssignments"`
}

// Assignment gives a client a queue. Mode is PULL or POP.
type Assignment struct {
	Queue Queue  `json:"messageQueue"`
	Mode  string `json:"mode"`
}

// BrokerData has a broker's addresses by their ids, of which 0 is the master's.
type BrokerData struct {
	Addresses map[int]string `json:"brokerAddrs"`
	Name      string         `json:"brokerName"`
	Cluster   string         `json:"cluster"`
}

// ReadWrite is the permission of queues that take sends and pulls.
const ReadWrite = 6

// QueueData has how many of a topic's queues a broker has.
type QueueData struct {
	Broker      string `json:"brokerName"`
	Permission  int    `json:"perm"`
	ReadQueues  int    `json:"readQueueNums"`
	WriteQueues int    `json:"writeQueueNums"`
	SysFlag     int    `json:"topicSysFlag"`
}

// RouteBody answers GetRoute.
type RouteBody struct {
	Brokers       []BrokerData `json:"brokerDatas"`
	FilterServers struct{}     `json:"filterServerTable"`
	Queues        []QueueData  `json:"queueDatas"`
}

// ClusterBody answers GetCluster.
type ClusterBody struct {
	Brokers  map[string]BrokerData `json:"brokerAddrTable"`
	Clusters map[string][]string   `json:"clusterAddrTable"`
}

// TopicsBody answers ListTopics.
type TopicsBody struct {
	Topics []string `json:"topicList"`
}
