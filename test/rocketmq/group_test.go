package rocketmq

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMembersAreToldOfEachJoinAndEachWayOfLeaving(t *testing.T) {
	broker := start(t, "")
	stays := broker.Rocket("a").Join("billing", "orders", "*")
	for _, leave := range []func(*RocketPeer){
		func(p *RocketPeer) {
			p.Do(RocketRequest(35, RocketFields{"clientID": "b", "consumerGroup": "billing"}, nil))
		},
		func(p *RocketPeer) { p.Do(p.Heartbeat()) },
		(*RocketPeer).Close,
	} {
		leaves := broker.Rocket("b").Join("billing", "orders", "*")
		stays.AwaitMembers("billing", "a", "b")
		leave(leaves)
		stays.AwaitMembers("billing", "a")
	}
}

func TestAClientThatHasMovedToAnotherConnectionIsListedOnceAndLeavesOnce(t *testing.T) {
	broker := start(t, "")
	stays := broker.Rocket("a").Join("billing", "orders", "*")
	broker.Rocket("b").Join("billing", "orders", "*")
	moved := broker.Rocket("b").Join("billing", "orders", "*")
	stays.AwaitMembers("billing", "a", "b")
	moved.Do(moved.Heartbeat())
	stays.AwaitMembers("billing", "a")
}

func TestAPullWithoutAHeartbeatMakesTheClientGiveUpItsQueues(t *testing.T) {
	peer := start(t, "").Rocket("a")
	peer.Start(orders.Request(38)).Expect(1, "no member")
	peer.Start(orders.Pull(0)).Expect(24)
	Equal(t, "the request", peer.NextRequest().Code, 40)
	members := peer.Members("billing")
	Equal(t, "there is a member, and it is another", len(members) == 1 && members[0] != "a", true)
	peer.Join("billing", "orders", "*").AwaitMembers("billing", "a")
}

func TestANewFilterEndsThePullsThatWaitWithTheOldOne(t *testing.T) {
	peer := start(t, "").Rocket("a").Join("billing", "orders", "A")
	waiting := peer.Start(orders.Pull(0))
	peer.Join("billing", "orders", "B")
	Equal(t, "the next offset", waiting.Expect(19).Number("nextBeginOffset"), 0)
	peer.Do(send("b", "TAGS=B"))
	peer.Expect(orders.Pull(0), "b")
}

func TestAGroupCannotHaveTheNameOfASubscription(t *testing.T) {
	broker := start(t, "")
	broker.Connect().Receiver("topic://orders::billing")
	broker.Rocket("a").Join("billing", "orders", "*").Start(orders.Request(14)).Expect(1, "another protocol")
	broker.AwaitLog("belongs to consumers of another protocol", 1)
}
