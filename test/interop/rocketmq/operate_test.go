//go:build interop

package rocketmq

import (
	"net/http"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAnOperatorSeesAGroupsLagAndRewindsItWhileItRuns(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		producer, bodies := app.producer(at(broker)), Labels("m", 8)
		first := c.application(t).consumer(at(broker))
		producer.do("sync", ordersOf(bodies[:5])...)
		first.expect(bodies[:5]...)
		first.finish(broker, billingOfOrders)
		producer.do("sync", ordersOf(bodies[5:])...)
		broker.AwaitDepth(billingOfOrders, 3)
		_, metrics := broker.HTTP(http.MethodGet, "/metrics")
		Mentions(t, metrics, billing)
		why, err := broker.Run("why", billingOfOrders)
		Check(t, err)
		Mentions(t, why, "not-pulled", "the lag is 3")

		second := app.consumer(at(broker))
		second.expect(bodies[5:]...)
		_, err = broker.Run("queue", "rewind", billingOfOrders, "--to", "start", "--yes")
		Check(t, err)
		second.await(bodies...)
	})
}
