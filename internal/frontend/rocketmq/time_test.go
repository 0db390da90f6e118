package rocketmqfront

import (
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/pipetest"
	"github.com/towline-mq/towline/test/harness"
)

func TestAPullWaitsUntilAMessageComesOrItsTimeIsUp(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		peer := b.peer("a").Join("billing", "orders", "*")
		long, short := peer.Start(orders.Pull(0)), peer.Start(numbered(1).Pull(0).With("suspendTimeoutMillis", 5000))
		served := peer.Start(numbered(2).Pull(0))
		pass(4900 * time.Millisecond)
		harness.Equal(t, "early", short.IsAnswered() || served.IsAnswered(), false)
		b.peer("maker").Do(harness.RocketSend("orders", 2, "m"))
		pass(200 * time.Millisecond)
		harness.Equal(t, "in time", []bool{served.IsAnswered(), short.IsAnswered(), long.IsAnswered()}, []bool{true, true, false})
		pass(10 * time.Second)
		harness.Equal(t, "the longest in time", long.IsAnswered(), true)
		served.Expect(0)
		short.Expect(19)
		long.Expect(19)
	})
}

func TestAPullThatHasPassedOverAMessageLetsItsOffsetMoveSoon(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		peer := b.peer("a").Join("billing", "orders", "A")
		waiting := peer.Start(orders.Pull(0))
		peer.Do(send("other", "TAGS=B"))
		pass(900 * time.Millisecond)
		harness.Equal(t, "early", waiting.IsAnswered(), false)
		peer.Do(send("other", "TAGS=B"))
		pass(200 * time.Millisecond)
		harness.Equal(t, "in time", waiting.IsAnswered(), true)
		harness.Equal(t, "the next offset", waiting.Expect(20).Number("nextBeginOffset"), 2)
	})
}

func TestAClientIsToldToTakeAQueueAgainOnceItHasDroppedItForAMovedOffset(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		peer := b.peer("a").Join("billing", "orders", "*")
		peer.AwaitMembers("billing", "a")
		peer.Start(orders.Pull(7)).Expect(21)
		pass(2 * time.Second)
		peer.Start(numbered(1).Pull(7)).Expect(21)
		pass(10 * time.Second)
		harness.Equal(t, "before it has dropped both", peer.HasRequest(), false)
		pass(1500 * time.Millisecond)
		harness.Equal(t, "afterwards", peer.HasRequest(), true)
		harness.Equal(t, "the request", peer.NextRequest().Code, 40)
		pass(30 * time.Second)
		harness.Equal(t, "again", peer.HasRequest(), false)
	})
}

func TestEachRetryWaitsALevelLonger(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		peer := b.peer("a").Join("billing", "orders", "*")
		peer.Do(send("m", "TIMER_DELAY_MS=1"))
		failed := peer.Expect(orders.Pull(0), "m")[0]
		for offset, want := range []time.Duration{10 * time.Second, 30 * time.Second} {
			began := time.Now()
			peer.Do(failed.SendBack("billing"))
			failed = peer.Expect(harness.RocketQueue{Topic: "%RETRY%billing", Group: "billing"}.Pull(offset), "m")[0]
			harness.Equal(t, "the delay", time.Since(began).Round(time.Second), want)
		}
	})
}

func TestSilenceEndsAMembershipAndThenAConnection(t *testing.T) {
	runPiped(t, pipetest.Options{Gateway: gateway.Options{IdleTimeout: time.Minute}}, func(t *testing.T, b piped) {
		lively, forgetful, silent := b.peer("a"), b.peer("b").Join("billing", "orders", "*"), b.peer("c").Join("billing", "orders", "*")
		asker := b.peer("asks only the name server")
		for round := range 5 {
			lively.Join("billing", "orders", "*")
			forgetful.Do(send("m"))
			asker.Do(harness.RocketRequest(105, harness.RocketFields{"topic": "orders"}, nil))
			if round == 3 {
				harness.Equal(t, "the members after 90 s", lively.Members("billing"), []string{"a", "b", "c"})
			}
			pass(30 * time.Second)
		}
		harness.Equal(t, "the members", lively.Members("billing"), []string{"a"})
		harness.Equal(t, "which have ended", []bool{forgetful.HasEnded(), asker.HasEnded(), silent.HasEnded()}, []bool{false, false, true})
	})
}

func TestALockOutlastsItsConnectionUntilItRunsOut(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		first, second := b.peer("a"), b.peer("b")
		harness.Equal(t, "the first's", first.Lock(numbered(0), numbered(1)), []int{0, 1})
		harness.Equal(t, "the second's", second.Lock(numbered(1), numbered(2)), []int{2})
		second.Do(second.Locking(42, numbered(1)))
		pass(40 * time.Second)
		first.Close()
		harness.Equal(t, "renewed on a new connection", b.peer("a").Lock(numbered(1)), []int{1})
		harness.Equal(t, "before any has run out", second.Lock(numbered(0), numbered(1)), nil)
		pass(21 * time.Second)
		harness.Equal(t, "after one has", second.Lock(numbered(0), numbered(1)), []int{0})
	})
}

func TestAGroupIsToldWhenALockThatWasRefusedIsFree(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		holder := b.peer("a")
		holder.Lock(orders)
		next := b.peer("b").Join("billing", "orders", "*")
		next.AwaitMembers("billing", "b")
		harness.Equal(t, "while it is held", next.Lock(orders), nil)
		holder.Tell(holder.Locking(42, orders))
		harness.Equal(t, "the request", next.NextRequest().Code, 40)
		harness.Equal(t, "then", next.Lock(orders), []int{0})
	})
}

func TestANewLeaderRespectsTheLocksThatItCannotKnow(t *testing.T) {
	options := pipetest.Options{Directory: t.TempDir()}
	runPiped(t, options, func(_ *testing.T, b piped) { b.peer("a").Join("billing", "orders", "*") })
	options.Gateway.Member = true
	runPiped(t, options, func(t *testing.T, b piped) {
		all := []harness.RocketQueue{numbered(0), numbered(1), numbered(2), numbered(3)}
		earlier, newcomer := b.peer("a"), b.peer("b").Join("billing", "orders", "*")
		harness.Equal(t, "at first", newcomer.Lock(all...), nil)
		earlier.Start(all[0].Pull(0)).Expect(24)
		earlier.Do(all[1].Commit(0))
		earlier.Do(earlier.Locking(42, all[1]))
		harness.Equal(t, "once one is unlocked", newcomer.Lock(all...), []int{1})
		harness.Equal(t, "the earlier holder's", earlier.Lock(all...), []int{0})
		harness.Equal(t, "a new group's", newcomer.Lock(harness.RocketQueue{Topic: "orders", Group: "new"}), []int{0})
		pass(30 * time.Second)
		harness.Equal(t, "once nobody trusts the others", newcomer.Lock(all...), []int{1, 2, 3})
	})
}

func TestARefusalFencesItsOrderingGroupUntilTheClientMustKnowOfIt(t *testing.T) {
	runPiped(t, pipetest.Options{Gateway: gateway.Options{MaxMessageSize: 1000}}, func(_ *testing.T, b piped) {
		const ordered = "JBM_ORDERING_GROUP_ID=g"
		peer := b.peer("a")
		peer.Start(send(strings.Repeat("b", 1000), ordered)).Expect(13, "max_message_size")
		pass(2 * time.Second)
		peer.Start(send("overtakes", ordered)).Expect(1, "refused")
		pass(time.Second)
		peer.Do(send("later", ordered))
	})
}

func TestABadPropertyFencesItsOrderingGroupToo(t *testing.T) {
	for bad, reason := range map[string]string{"DELAY=soon": "DELAY", "JMSPriority=10": "JMSPriority", "a=" + strings.Repeat("b", 1<<15): "the limit is"} {
		runPiped(t, pipetest.Options{}, func(_ *testing.T, b piped) {
			const ordered = "JBM_ORDERING_GROUP_ID=g"
			peer := b.peer("a")
			peer.Start(send("first", bad, ordered)).Expect(13, reason)
			peer.Start(send("overtakes", ordered)).Expect(1, "refused")
			peer.Do(send("unordered"))
		})
	}
}

func TestASelectivePullScansOnByItselfAndDelaysNoOther(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		const common = 5000
		peer := b.peer("a")
		for range common {
			peer.Tell(send("common"))
		}
		peer.Do(send("rare", "TAGS=rare"))
		socket := b.Dial()
		selective, plain := orders.LitePull(0, "rare"), orders.Peek(0)
		selective.Opaque, plain.Opaque = 1, 2
		_, err := socket.Write(append(selective.Encode(), plain.Encode()...))
		harness.Check(t, err)
		for _, want := range [][2]int{{plain.Opaque, 32}, {selective.Opaque, common + 1}} {
			answer, err := harness.ReadRocketFrame(socket)
			harness.Check(t, err)
			harness.Equal(t, "the pull and its next offset", [2]int{answer.Opaque, answer.Number("nextBeginOffset")}, want)
		}
	})
}
