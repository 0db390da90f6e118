// Package rocketmq tests RocketMQ's protocol by raw frames against the real binary. What depends on time is tested
// beside the front end, on a fake clock.
package rocketmq

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// start gives a test a broker of its own.
func start(t *testing.T, config string) *Broker {
	t.Helper()
	t.Parallel()
	return Start(t, config)
}

var errNotYet = errors.New("it is not so yet")

// orders is the queue that most tests use, and retries and letters are its group's own.
var (
	orders  = RocketQueue{Topic: "orders", Group: "billing"}
	retries = RocketQueue{Topic: "%RETRY%billing", Group: "billing"}
	letters = RocketQueue{Topic: "%DLQ%billing", Group: "clerks"}
)

func numbered(queue RocketQueue, number int) RocketQueue {
	queue.Number = number
	return queue
}

func send(body string, properties ...string) RocketFrame {
	return RocketSend(orders.Topic, 0, body, properties...)
}

func sendAll(peer *RocketPeer, bodies ...string) {
	for _, each := range bodies {
		peer.Do(send(each))
	}
}

func routeRequest(topic string) RocketFrame {
	return RocketRequest(105, RocketFields{"topic": topic}, nil)
}

// route is what a client takes from the answer.
type route struct {
	broker, address string
	queues          int
}

func routeOf(t *testing.T, peer *RocketPeer, topic string) route {
	t.Helper()
	var body struct {
		BrokerDatas []struct {
			BrokerAddrs map[string]string
			BrokerName  string
		}
		QueueDatas []struct{ WriteQueueNums int }
	}
	Check(t, json.Unmarshal(peer.Do(routeRequest(topic)).Body, &body))
	return route{body.BrokerDatas[0].BrokerName, body.BrokerDatas[0].BrokerAddrs["0"], body.QueueDatas[0].WriteQueueNums}
}
