//go:build interop

package rocketmq

import (
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestClientsAndOffsetsOutliveARestart(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		producer := app.producer(at(broker))
		earlier := c.application(t).consumer(at(broker))
		staying := app.consumer(settings{Server: broker.Address, Group: "audit"})
		producer.do("sync", ordersOf(Labels("done", 8))...)
		earlier.expect(Labels("done", 8)...)
		earlier.finish(broker, billingOfOrders)
		producer.do("sync", ordersOf(Labels("waiting", 8))...)

		broker.Kill()
		broker.StartInPlace()
		began := time.Now()
		producer.insist(order("after"))
		staying.await(append(Labels("waiting", 8), "after")...)
		t.Log("the consumer was back after", time.Since(began))
		later := app.consumer(at(broker))
		later.expect(append(Labels("waiting", 8), "after")...)
	})
}

func TestClientsAtAFollowerOutliveTheLeader(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		leader, followers := StartCluster(t, "").Roles()
		member, app := followers[0].Broker, c.application(t)
		producer := app.producer(at(member))
		// A group's members, and the two ends of a request, are at different members.
		earlier := c.application(t).consumer(settings{Server: followers[1].Address, Replies: true})
		staying := app.consumer(settings{Server: member.Address, Group: "audit"})
		Equal(t, "the reply", bodiesOf(producer.do("request", order("tea"))), []string{"re: tea"})
		earlier.expect("tea")
		earlier.finish(leader.Broker, billingOfOrders)
		transactional := c.application(t).producer(settings{Server: member.Address, Group: "bank", Transactional: true})
		transactional.do("half", order("half", "checked", "commit"))

		leader.Kill()
		began := time.Now()
		producer.insist(order("after"))
		staying.await("after")
		t.Log("the consumer was back after", time.Since(began))
		staying.await("half")
		later := app.consumer(at(member))
		got := []string{later.next().Body, later.next().Body}
		if strings.Contains(strings.Join(got, " "), "tea") {
			t.Errorf("the group has lost its offsets, and got %q", got)
		}
	})
}

// A client asks for a new route only by its timer, which here is shorter than the usual 30 s. Go's cannot be set.
func TestAClientWhoseMemberDiesGoesToTheNextNameServer(t *testing.T) {
	withJava(t, func(t *testing.T, c *client) {
		cluster, app := StartCluster(t, ""), c.application(t)
		everywhere := settings{Server: strings.Join(cluster.Addresses(), ";"), RoutePollMillis: 1000}
		producer, consumer := app.producer(everywhere), app.consumer(everywhere)
		producer.do("sync", order("first"))
		consumer.expect("first")
		// Whichever members the two have chosen, each dies in turn.
		for _, member := range cluster.All() {
			member.Kill()
			began := time.Now()
			producer.insist(order(member.Name))
			consumer.await(member.Name)
			t.Log("the clients were back after", time.Since(began))
			member.StartInPlace()
			cluster.Leader()
		}
	})
}

func TestClientsDialTheAdvertisedAddress(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker := Start(t, "")
		// The route leads through a port mapping, which the test can cut.
		mapping := broker.Proxy()
		broker.Kill()
		broker.Launch(broker.Command("--amqp", broker.Address, "--advertised-amqp", strings.Replace(mapping.Address, "127.0.0.1", "localhost", 1)))
		app := c.application(t)
		consumer, producer := app.consumer(at(broker)), app.producer(transactionalAt(broker))
		producer.do("half", order("mapped", "local", "commit"))
		consumer.expect("mapped")
		consumer.stop()
		mapping.Cut()
		if _, err := producer.try("half", order("cut off")); err == nil {
			t.Error("a send has not gone through the mapping")
		}
	})
}
