package openwire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

const (
	xaHeuristicRollback = 6
	xaRolledBack        = 100
	xaBrokerError       = -3
	xaUnknownID         = -4
	xaInvalid           = -5
	xaWrongState        = -6
)

func throwsXA(t *testing.T, err error, code int, words ...string) {
	t.Helper()
	throws(t, err, "javax.transaction.xa.XAException", append(words, fmt.Sprint("xaErrorCode:", code))...)
}

func TestPreparedBranchKeepsLargeAndFannedOutSendsAcrossRestarts(t *testing.T) {
	broker := start(t, "")
	subscriber := broker.Connect()
	subscriber.Receiver("topic://news::a").Close()
	subscriber.Receiver("topic://news::b").Close()
	large := strings.Repeat("large ", 1<<20)
	peer := broker.OpenWire()
	peer.Branch("x").Do(openwire.Begin).Send(work, large, "small").Send(WireTopic("news"), "fanned").Do(openwire.End, openwire.Prepare)
	broker.Kill()
	broker.Start()
	broker.Stop()
	broker.Start()

	Equal(t, "the depth", broker.Queue("work").Depth, 0)
	output, err := broker.Run("topic", "delete", "news", "--yes")
	Mentions(t, fmt.Sprint(output, err), "cannot be deleted", peer.Branch("x").String())
	peer = broker.OpenWire()
	Equal(t, "the prepared branches", peer.Recover(), []string{"x"})
	peer.Branch("x").Do(openwire.CommitTwoPhase)
	peer.Consumer(work, 2).Expect(large, "small")
	Equal(t, "the subscriptions' depths", []int{broker.Queue("news::a").Depth, broker.Queue("news::b").Depth}, []int{1, 1})
}

func TestPreparedBranchOutlivesItsLeader(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, "", "a", "b", "c")
	c.Start()
	leader := c.Leader()
	Eventually(t, func() error {
		peer := leader.OpenWire()
		probe := peer.Branch(string(peer.ID[len(peer.ID)-20:])).Do(openwire.Begin).Send(work, "probe").Do(openwire.End)
		if err := probe.Try(openwire.Prepare); err != nil {
			return err
		}
		return probe.Try(openwire.Rollback)
	})
	leader.LeaveInDoubt("x", "in", "out")
	_, err := leader.Run("transaction", "commit", leader.LeaveInDoubt("decided", "from", "to").String(), "--yes")
	Check(t, err)
	leader.Kill()

	next := c.Leader(leader)
	Equal(t, "the messages in flight", next.Queue("in").InFlight, 1)
	peer := next.OpenWire()
	Equal(t, "the recovered branches", peer.Recover(), []string{"x", "decided"})
	peer.Branch("x").Do(openwire.CommitTwoPhase)
	peer.Consumer(WireQueue("out"), 1).Expect("x")
	Equal(t, "the depth", next.Queue("in").Depth, 0)
}

func TestPreparedSendForAnotherBrokerIsForwardedAtItsCommit(t *testing.T) {
	hub := start(t, "queue = [{name = 'work'}]")
	edge := Start(t, fmt.Sprintf("[routing]\ntargets = [%q]\n", hub.Address))
	edge.OpenWire().Branch("x").Do(openwire.Begin).Send(work, "prepared").Do(openwire.End, openwire.Prepare)
	edge.Restart()
	peer := edge.OpenWire()
	peer.Producer(work).Send("plain")
	consumer := hub.OpenWire().Consumer(work, 2)
	consumer.Expect("plain")
	peer.Branch("x").Do(openwire.CommitTwoPhase)
	consumer.Expect("prepared")
}

func TestBranchOfTwoConnectionsIsWholeOrAbsent(t *testing.T) {
	broker := start(t, "")
	first, second := broker.OpenWire(), broker.OpenWire()
	first.Branch("whole").Do(openwire.Begin).Send(work, "1").Do(openwire.End)
	second.Branch("whole").Do(openwire.Begin).Send(work, "2").Do(openwire.End)
	broker.OpenWire().Branch("whole").Do(openwire.Prepare, openwire.CommitTwoPhase)

	first.Branch("absent").Do(openwire.Begin).Send(work, "3").Do(openwire.End)
	second.Branch("absent").Do(openwire.Begin).Send(work, "4").Do(openwire.End)
	Check(t, second.TryClose(noneSeen))
	throwsXA(t, first.Branch("absent").Try(openwire.Prepare), xaRolledBack)
	first.Consumer(work, 10).Expect("1", "2")
	Equal(t, "the depth", broker.Queue("work").Depth, 2)
}

func TestEachMisuseOfABranchHasItsCode(t *testing.T) {
	peer := start(t, "").OpenWire()
	branch := peer.Branch("x")
	for _, operation := range []openwire.TransactionOperation{openwire.End, openwire.Prepare, openwire.CommitTwoPhase, openwire.Rollback, openwire.Forget} {
		throwsXA(t, branch.Try(operation), xaUnknownID)
	}
	branch.Do(openwire.Begin).Send(work, "m").Do(openwire.End)
	throwsXA(t, branch.Try(openwire.CommitTwoPhase), xaWrongState)
	branch.Do(openwire.Prepare)
	throwsXA(t, branch.Try(openwire.CommitOnePhase), xaWrongState)
	throwsXA(t, peer.Branch(strings.Repeat("x", 65)).Try(openwire.Begin), xaInvalid, "65 bytes")

	response, err := peer.TryAsk(peer.Branch("empty").Do(openwire.Begin, openwire.End).Step(openwire.Prepare))
	Check(t, err)
	Equal(t, "the vote", response.(*openwire.IntegerResponse).Result, 3)
}

func TestBranchIsHiddenFromOtherUsersUnlessTheyManage(t *testing.T) {
	broker := start(t, Role("owner", "send = '#'", "create = '#'")+Role("other", "send = '#'")+Role("admin", "manage = '#'")+
		User(t, "owner")+User(t, "other")+User(t, "admin"))
	logIn := func(name string) *OpenWirePeer {
		peer := DialOpenWire(t, broker.Address).Negotiate(nil)
		Check(t, peer.TryLogIn(openwire.ConnectionInfo{User: name, Password: Password}))
		return peer
	}
	owned := logIn("owner").Branch("x").Do(openwire.Begin).Send(work, "m").Do(openwire.End)
	other, admin := logIn("other"), logIn("admin")
	throwsXA(t, other.Branch("x").Do(openwire.Begin).Try(openwire.End), xaBrokerError, "another user's")
	owned.Do(openwire.Prepare)
	throwsXA(t, other.Branch("x").Try(openwire.Rollback), xaBrokerError, "another user's")
	Equal(t, "what the other user recovers", len(other.Recover()), 0)
	Equal(t, "what the manager recovers", admin.Recover(), []string{"x"})
	admin.Branch("x").Do(openwire.CommitTwoPhase)
}

func TestOperatorsRollbackGivesALiveConsumerItsMessageAgain(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	peer.Producer(work).Send("m")
	consumer := peer.Consumer(work, 1)
	branch := peer.Branch("x").Do(openwire.Begin).Consume(consumer, "m").Do(openwire.End, openwire.Prepare)
	_, err := broker.Run("transaction", "rollback", branch.String(), "--yes")
	Check(t, err)

	peer.Branch("y").Do(openwire.Begin).Consume(consumer, "m").Do(openwire.End, openwire.CommitOnePhase)
	Equal(t, "the depth", broker.Queue("work").Depth, 0)
	throwsXA(t, branch.Try(openwire.CommitTwoPhase), xaHeuristicRollback)
	branch.Do(openwire.Forget)
	throwsXA(t, branch.Try(openwire.CommitTwoPhase), xaUnknownID)
}

func TestReplayedSendsAreStoredOnceWhereverTheKillCame(t *testing.T) {
	steps := []openwire.TransactionOperation{openwire.End, openwire.Prepare, openwire.CommitTwoPhase}
	for done := range len(steps) + 1 {
		t.Run(fmt.Sprint("after ", done, " steps"), func(t *testing.T) {
			broker := start(t, "")
			old := connectWithFailover(t, broker)
			producer := old.Producer(work)
			old.Branch("x").Do(openwire.Begin).Send(work, "x").Do(steps[:done]...)
			broker.Kill()
			broker.Start()
			next := old.Successor(broker.Address)
			_, err := next.TryProducer(producer.Info)
			Check(t, err)
			branch := next.Branch("x")
			next.Post(branch.Step(openwire.Begin), sendIn(branch.ID, producer.Stamp(WireText("x"))), branch.Step(openwire.End))
			branch.Do(openwire.Prepare, openwire.CommitTwoPhase)
			Equal(t, "the depth", broker.Queue("work").Depth, 1)
		})
	}
}

func TestReplayGoesOnPastACommitAndANewBranchIsNoPartOfIt(t *testing.T) {
	broker := start(t, "")
	old := connectWithFailover(t, broker)
	producer := old.Producer(WireQueue("results"))
	old.Producer(work).Send("m")
	old.Branch("first").Do(openwire.Begin).Send(WireQueue("results"), "first").Do(openwire.End, openwire.Prepare)
	old.Branch("second").Do(openwire.Begin).Consume(old.Consumer(work, 1), "m").Send(WireQueue("results"), "second").Do(openwire.End)
	broker.Kill()
	broker.Start()

	next := old.Successor(broker.Address)
	_, err := next.TryProducer(producer.Info)
	Check(t, err)
	first, second := next.Branch("first"), next.Branch("second")
	next.Post(
		first.Step(openwire.Begin), first.Step(openwire.End), first.Step(openwire.Prepare), first.Step(openwire.CommitTwoPhase),
		second.Step(openwire.Begin), sendIn(second.ID, producer.Stamp(WireText("second"))), second.Step(openwire.End),
	)
	throwsXA(t, second.Try(openwire.Prepare), xaRolledBack)
	next.Branch("third").Do(openwire.Begin).Send(WireQueue("results"), "third").Do(openwire.End, openwire.Prepare, openwire.CommitTwoPhase)
	next.Consumer(WireQueue("results"), 10).Expect("first", "third")
}
