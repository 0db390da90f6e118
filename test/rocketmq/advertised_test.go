package rocketmq

import (
	"fmt"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestEachMemberGivesItsOwnClientsTheAddressThatItAdvertises(t *testing.T) {
	t.Parallel()
	cluster := NewCluster(t, "", "a", "b", "c")
	want := map[string]string{"a": "a.example:9876", "b": "b.example:9876"}
	for name, address := range want {
		cluster.Members[name].Config = fmt.Sprintf("listen.advertised_amqp = %q", address)
	}
	cluster.Start()
	cluster.Leader()
	want["c"] = cluster.Members["c"].Address
	for name, member := range cluster.Members {
		Equal(t, "the address in "+name+"'s route", routeOf(t, member.Rocket("client"), "orders").address, want[name])
	}
}
