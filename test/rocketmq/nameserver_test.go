package rocketmq

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestARouteIsGivenForAnyTopicThatUsingWouldMakeAndMakesNothing(t *testing.T) {
	broker := start(t, Policy("wide", "partitions = 9")+Policy("closed", "auto_create = false"))
	peer := broker.Rocket("a")
	for topic, queues := range map[string]int{"orders": 4, "prices.eu": 4, "wide": 9, "%RETRY%billing": 1, "%DLQ%billing": 1, "TBW102": 4} {
		Equal(t, topic, routeOf(t, peer, topic), route{"towline", broker.Address, queues})
	}
	status, _ := broker.HTTP(http.MethodGet, "/api/v1/topics/orders")
	Equal(t, "the topic's status", status, http.StatusNotFound)
	for _, topic := range []string{"", "closed", "a.*", "a,b", "a::b", "queue://a", "$temp.a", strings.Repeat("a", 128)} {
		peer.Start(routeRequest(topic)).Expect(17)
	}
	peer.Start(RocketSend("closed", 0, "m")).Expect(17, "auto_create")
}

func TestARouteHasTheAdvertisedAddress(t *testing.T) {
	peer := start(t, "listen.advertised_amqp = 'broker.example:9876'\n").Rocket("a")
	Equal(t, "the address", routeOf(t, peer, "orders").address, "broker.example:9876")
	Equal(t, "the offset id's length", len(peer.Do(send("m")).Fields["msgId"]), 32)
	peer.Expect(orders.Peek(0), "m")
}

func TestATopicIsCreatedWithItsQueuesAndListed(t *testing.T) {
	broker := start(t, "")
	peer := broker.Rocket("a")
	create := RocketRequest(17, RocketFields{"topic": "orders", "readQueueNums": 7, "writeQueueNums": 7, "perm": 6}, nil)
	peer.Do(create)
	peer.Do(create)
	peer.Start(create.With("readQueueNums", 8).With("writeQueueNums", 8)).Expect(1, "7 queues")
	peer.Start(create.With("perm", 4)).Expect(29, "roles")
	broker.Restart()
	peer = broker.Rocket("a")
	Equal(t, "the queues", routeOf(t, peer, "orders").queues, 7)
	Equal(t, "the topics", string(peer.Do(RocketRequest(206, nil, nil)).Body), `{"topicList":["orders"]}`)
	Mentions(t, string(peer.Do(RocketRequest(106, nil, nil)).Body), `"DefaultCluster":["towline"]`, broker.Address)
}

func TestAClientThatAsksForItsShareIsGivenQueuesToPull(t *testing.T) {
	broker := start(t, Policy("orders", "partitions = 5"))
	peers := []*RocketPeer{broker.Rocket("a").Join("billing", "orders", "*"), broker.Rocket("b").Join("billing", "orders", "*")}
	for strategy, want := range map[string][][]int{"AVG": {{0, 1, 2}, {3, 4}}, "AVG_BY_CIRCLE": {{0, 2, 4}, {1, 3}}} {
		got := make([][]int, len(peers))
		for index, peer := range peers {
			var body struct {
				MessageQueueAssignments []struct {
					MessageQueue struct{ QueueID int }
					Mode         string
				}
			}
			asked := map[string]string{"topic": "orders", "consumerGroup": "billing", "clientId": peer.ID, "strategyName": strategy}
			Check(t, json.Unmarshal(peer.Do(RocketRequest(400, nil, asked)).Body, &body))
			for _, each := range body.MessageQueueAssignments {
				Equal(t, "the mode", each.Mode, "PULL")
				got[index] = append(got[index], each.MessageQueue.QueueID)
			}
		}
		Equal(t, strategy, got, want)
	}
	peers[0].Start(orders.Request(200050)).Expect(3, "POP")
}
