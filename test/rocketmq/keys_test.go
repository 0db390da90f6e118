package rocketmq

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// signer returns the tables of a user whose secret key is its name, twice.
func signer(name string, grants ...string) string {
	return Role(name, grants...) + fmt.Sprintf("[[user]]\nname = %[1]q\nroles = %[1]q\nsecret_key = '%[1]s%[1]s'\n", name)
}

func by(name string, request RocketFrame) RocketFrame { return request.Signed(name, name+name) }

var (
	shop  = signer("shop", `send = "orders"`, `create = "orders"`)
	clerk = signer("clerk", `consume = "orders"`)
	rival = signer("rival", `send = "#"`, `create = "#"`)
)

func TestEachRequestOfASignedConnectionIsVerified(t *testing.T) {
	broker := start(t, shop+clerk)
	peer := broker.Rocket("a")
	peer.Do(by("shop", send("first")))
	altered := by("shop", send("second"))
	altered.Body = []byte("altered")
	peer.Start(altered).Expect(16, "wrong access key or signature")
	peer.Start(send("unsigned")).Expect(16, "no signature")
	peer.Start(routeRequest("orders")).Expect(16, "no signature")
	peer.Start(by("shop", orders.Peek(0))).Expect(16, "no consume permission")

	broker.Reload(strings.Replace(shop, "shopshop", "renewed", 1) + clerk)
	peer.Start(by("shop", send("stale"))).Expect(16, "wrong access key or signature")
	peer.Do(send("renewed").Signed("shop", "renewed"))
	peer.Start(by("clerk", orders.Peek(0))).Expect(16, `the user "shop"'s`, "client instance")
	peer.ExpectEnd()
	broker.Rocket("b").Expect(by("clerk", orders.Peek(0)), "first", "renewed")
	Equal(t, "a secret in the log", strings.Contains(broker.Log(), "shopshop"), false)
}

func TestAStrangerLearnsOfNeitherUsersNorTopics(t *testing.T) {
	broker := start(t, shop+signer("other", `send = "other"`)+Role("ann")+User(t, "ann")+Policy("#", "partitions = 7"))
	broker.Rocket("a").Do(by("shop", send("m")))
	stranger, other := broker.Rocket("b"), broker.Rocket("c")
	missing := stranger.Do(routeRequest("missing")).Body
	Equal(t, "an unsigned route", stranger.Do(routeRequest("orders")).Body, missing)
	Equal(t, "a route with a wrong key", stranger.Do(routeRequest("orders").Signed("shop", "guess")).Body, missing)
	Equal(t, "the route of a user without the right", other.Do(by("other", routeRequest("orders"))).Body, missing)
	Mentions(t, string(broker.Rocket("d").Do(by("shop", routeRequest("orders"))).Body), `"writeQueueNums":7`)

	told := stranger.Start(by("nobody", send("m"))).Expect(16).Remark
	Equal(t, "what a user without a secret key is told", stranger.Start(send("m").Signed("ann", Password)).Expect(16).Remark, told)
	broker.AwaitLog("towline user --secret-key", 1)
	for range 3 {
		stranger.Start(send("m")).Expect(16, "needs a login")
	}
}

func TestABrokerWithoutUsersTakesAnySignatureOrNone(t *testing.T) {
	peer := start(t, "").Rocket("a")
	peer.Do(by("one", send("m")))
	peer.Do(by("other", send("m")))
	peer.Do(send("m"))
}

func TestOnlyItsUserIsAskedAboutAHalfMessageOrEndsIt(t *testing.T) {
	broker := start(t, shop+rival+clerk)
	intruder, producer := broker.Rocket("a"), broker.Rocket("b")
	intruder.Do(by("rival", RocketSend("other", 0, "in the same group")))
	sent := producer.Do(by("shop", RocketHalf("orders", "m", "CHECK_IMMUNITY_TIME_IN_SECONDS=0")))
	intruder.Start(by("rival", sent.Decision(RocketRollback))).Expect(16, "another user's")
	producer.Do(by("shop", producer.NextRequest().Decision(RocketCommit)))
	broker.Rocket("c").Expect(by("clerk", orders.Peek(0)), "m")
	Equal(t, "a check at the other user", intruder.HasRequest(), false)
	producer.Start(by("shop", RocketHalf("payroll", "m"))).Expect(16, "no send permission")
}

func TestOnlyAConsumerOfARequestCanReplyAndOnlyOnce(t *testing.T) {
	broker := start(t, shop+rival+clerk)
	requester, intruder, replier := broker.Rocket("a"), broker.Rocket("b"), broker.Rocket("c")
	request := send("tea", "REPLY_TO_CLIENT=a", "CORRELATION_ID=1", "TTL=600000")
	requester.Do(by("shop", request))
	intruder.Do(by("rival", request))
	intruder.Start(by("rival", RocketReply("a", "1", "forged"))).Expect(16, "no consume permission")
	replier.Do(by("clerk", RocketReply("a", "2", "not asked for")))
	replier.Do(by("clerk", RocketReply("a", "1", "first")))
	replier.Do(by("clerk", RocketReply("a", "1", "second")))
	replier.Start(by("clerk", RocketReply("nobody", "1", "lost"))).Expect(1, "waits for no reply")
	replier.Start(by("clerk", RocketReply("a", "", "unmatched"))).Expect(29, "CORRELATION_ID")

	pushed := requester.NextRequest()
	Equal(t, "the reply", []any{pushed.Code, string(pushed.Body)}, []any{326, "first"})
	requester.Do(by("shop", routeRequest("orders")))
	Equal(t, "other replies", requester.HasRequest() || intruder.HasRequest(), false)
}
