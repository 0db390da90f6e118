package rocketmq

import (
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAHalfMessageGetsItsOffsetAtItsFirstCommitAcrossARestart(t *testing.T) {
	broker := start(t, "")
	peer := broker.Rocket("a")
	committed, rolledBack := peer.Do(RocketHalf("orders", "committed")), peer.Do(RocketHalf("orders", "rolled back"))
	peer.Do(committed.Decision(RocketUnknown))
	peer.Do(send("plain"))
	Equal(t, "what a transaction manager finds", broker.OpenWire().Recover(), nil)

	broker.Restart()
	peer = broker.Rocket("a")
	peer.Do(rolledBack.Decision(RocketRollback))
	peer.Do(committed.Decision(RocketCommit))
	for _, late := range []RocketFrame{committed.Decision(RocketCommit), committed.Decision(RocketRollback), rolledBack.Decision(RocketCommit)} {
		peer.Do(late)
	}
	got := peer.Expect(orders.Peek(0), "plain", "committed")[1]
	Equal(t, "the offset, and the mark of a half message", []any{got.Offset, got.Properties["TRAN_MSG"]}, []any{int64(1), ""})
	Equal(t, "the next offset", peer.Offset(orders.Request(30)), 2)
}

func TestABadHalfMessageOrDecisionIsRefusedAndLeavesNothingInDoubt(t *testing.T) {
	broker := start(t, Policy("closed", "auto_create = false"))
	peer := broker.Rocket("a")
	peer.Start(send("m", "TRAN_MSG=true")).Expect(13, "PGROUP")
	peer.Start(RocketHalf("orders", "m", "CHECK_IMMUNITY_TIME_IN_SECONDS=soon")).Expect(13, "whole number")
	peer.Start(RocketHalf("orders", "m", "JMSPriority=high")).Expect(13, "JMSPriority")
	peer.Start(RocketHalf("closed", "m")).Expect(17, "closed")
	sent := peer.Do(RocketHalf("orders", "m"))
	peer.Start(sent.Decision(4)).Expect(29, "no decision")
	peer.Start(sent.Decision(RocketCommit).With("commitLogOffset", "x")).Expect(29, "commitLogOffset")
	list, err := broker.Run("transaction", "list")
	Check(t, err)
	Equal(t, "the half messages in doubt", strings.Count(list, "half:makers:"), 1)
}
