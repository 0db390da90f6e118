package rocketmq

import (
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAnyMemberServesAGroupAndItsOffsetsOutliveTheLeader(t *testing.T) {
	t.Parallel()
	cluster := StartCluster(t, "")
	leader, followers := cluster.Roles()
	for _, member := range cluster.All() {
		Equal(t, "the route", routeOf(t, member.Rocket("any"), "orders"), route{"towline", member.Address, 4})
	}
	a, b := followers[0].Rocket("a").Join("billing", "orders", "*"), followers[1].Rocket("b").Join("billing", "orders", "*")
	a.AwaitMembers("billing", "a", "b")
	bodies := []string{"m1", string(Body("large", 1<<20)), "m3"}
	sendAll(leader.Rocket("maker"), bodies...)
	Equal(t, "a new group's locks", a.Lock(orders, numbered(orders, 1)), []int{0, 1})
	a.Expect(orders.Pull(0), bodies...)
	a.Do(orders.Commit(1))
	waiting := b.Start(numbered(orders, 2).Pull(0))
	b.Offset(orders.Request(30))

	leader.Kill()
	waiting.Expect(14, "leader")
	b.ExpectEnd()
	cluster.Leader()
	b = followers[1].Rocket("b").Join("billing", "orders", "*")
	b.Expect(orders.Pull(b.Offset(orders.Request(14))), bodies[1:]...)
	Equal(t, "the next offset", b.Do(send("m4")).Number("queueOffset"), 3)
}

func TestAMemberWithoutALeaderGivesTheReasonButNeverToAQueryOfAnOffset(t *testing.T) {
	t.Parallel()
	cluster := NewCluster(t, "", "a", "b", "c")
	cluster.ElectionTimeout = 200 * time.Millisecond // a client waits for three of these
	alone := cluster.Members["a"]
	alone.Start()
	route, query := alone.Rocket("a").Start(routeRequest("orders")), alone.Rocket("b").Start(orders.Request(14))
	route.Expect(14, "cluster")
	_, err := query.TryAwait()
	Fails(t, err, "ended")
}
