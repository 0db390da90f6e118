package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestStateSurvivesTheLeadersDeath(t *testing.T) {
	c, leader, followers := start(t, `policy = [{match = "held", max_deliveries = 1, on_poison = "hold"}, {match = "retried", max_deliveries = 2}]`)
	peer := followers[0].Connect()
	peer.Sender("work").Send(Small.Message("w1", Group("g")), Large.Message("w2", Group("g")), Small.Message("w3", Group("g"), NonPersistent))
	peer.Sender("keyed").Send(Small.Message("k1", DuplicateKey("key")))
	peer.Sender("held").Send(Small.Messages(Labels("h", 2), Ordering("o"))...)
	peer.Sender("retried").Send(Small.Message("r1"))
	peer.Receiver("held").Expect("h1").Fail()
	retried := peer.Receiver("retried", NoCredit)
	retried.Grant(1)
	retried.Expect("r1").Fail()
	unsettled := peer.Receiver("work")
	unsettled.Hold("w1", "w2", "w3")
	followers[1].Worker().Send("staged", Small.Message("s1"))
	peer.Sync()

	leader.Kill()
	Refused(t, unsettled.ExpectEnd(), amqp.ErrCondConnectionForced, "leader")
	c.Leader()
	peer = followers[0].Connect()
	for _, again := range peer.Receiver("work").Hold("w1", "w2", "w3") {
		Equal(t, "whether "+again.Label+" is marked redelivered", again.Count() > 0, true)
	}
	peer.Sender("keyed").Send(Small.Message("k2", DuplicateKey("key")))
	Equal(t, "messages with one key", followers[1].Queue("keyed").Depth, 1)
	Equal(t, "held messages", followers[1].Queue("held").Held, 1)
	peer.Receiver("retried").Expect("r1").Fail()
	peer.Receiver("DLQ").Consume("r1")
	peer.Receiver("staged").ExpectNothing()
}

func TestAMinorityConfirmsNothingAndStopsDelivering(t *testing.T) {
	c, leader, followers := start(t, "")
	peer := leader.Connect()
	sender, receiver := peer.Sender("work"), peer.Receiver("later")
	peer.Sender("later").Send(Small.Message("due", Delay(2*c.ElectionTimeout)))
	c.Isolate(leader)
	results := []<-chan error{sender.Start(Small.Message("small")), sender.Start(Small.Message("volatile", NonPersistent)), sender.Start(Large.Message("large"))}
	for _, result := range results {
		Refused(t, <-result, amqp.ErrCondConnectionForced)
	}
	Refused(t, receiver.ExpectEnd(), amqp.ErrCondConnectionForced)

	leader.AwaitState("knows of no leader")
	turnedAway, err := amqp.Dial(Context(t), "amqp://"+leader.Address, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err == nil {
		<-turnedAway.Done()
		err = turnedAway.Err()
	}
	Refused(t, err, amqp.ErrCondConnectionForced, "cannot reach a leader")
	status, _ := leader.HTTP(http.MethodPost, "/api/v1/queues/work/purge")
	Equal(t, "the status of a command", status, http.StatusServiceUnavailable)
	Mentions(t, run(t, leader, "cluster"), "Leader: none", "Waiting:")

	c.Leader(leader)
	followers[0].Connect().Sender("work").Send(Small.Message("majority"))
	c.Heal()
	c.Leader()
	leader.Lead()
	Equal(t, "the depth", leader.Queue("work").Depth, 1)
	leader.Connect().Receiver("work").Consume("majority")
	leader.Connect().Receiver("later").Consume("due")
}

func TestALargeMessageNeedsAMajorityToHoldItsBody(t *testing.T) {
	c, leader, followers := start(t, "")
	followers[1].Kill()
	leader.Connect().Sender("work").Send(Large.Message("large"))
	Equal(t, "the follower's bodies", len(followers[0].Files("*.blob")), 1)
	leader.Kill()
	followers[1].Start()
	c.Leader().Connect().Receiver("work").Consume("large")
	for _, each := range followers {
		Eventually(t, func() error {
			// The log keeps it for the member that is away, until that is removed.
			_, _ = each.Run("cluster", "remove", leader.Name, "--yes")
			if files := each.Files("*.blob"); len(files) > 0 {
				return fmt.Errorf("%s still has %v", each.Name, files)
			}
			return nil
		})
	}
}

func TestAPlannedStopHandsOverFirst(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, "", "a", "b", "c")
	c.ElectionTimeout = 4 * time.Second
	c.Start()
	leader, followers := c.Roles()
	followers[0].Connect().Sender("work").Send(Small.Messages(Labels("m", 2))...)
	receiver := followers[1].Connect().Receiver("work", NoCredit)
	receiver.Grant(1)
	receiver.Expect("m1")
	leader.Stop()
	Mentions(t, leader.Log(), "handed over the lead")
	Refused(t, receiver.ExpectEnd(), amqp.ErrCondConnectionForced)
	receiver = followers[0].Connect().Receiver("work")
	receiver.Expect("m1").WithCount(1)
	receiver.Expect("m2").WithCount(0)
}

func TestTheClientsOfALostFollowerGiveUpTheirMessages(t *testing.T) {
	c, leader, followers := start(t, "")
	leader.Connect().Sender("work").Send(Small.Messages(Labels("m", 2), Ordering("o"))...)
	stranded := followers[0].Connect().Receiver("work")
	stranded.Expect("m1")
	c.Isolate(followers[0])
	next := followers[1].Connect().Receiver("work")
	Refused(t, stranded.ExpectEnd(), amqp.ErrCondConnectionForced)
	next.Expect("m1").WithCount(1).Accept()
	next.Consume("m2")
}

func TestTheWholeClusterRestarts(t *testing.T) {
	c, leader, _ := start(t, "")
	var labels []string
	for round, stop := range []func(*Member){(*Member).Kill, (*Member).Stop} {
		added := Labels(fmt.Sprint(round, "-"), 50)
		leader.Connect().Sender("work").Send(append(Small.Messages(added[1:]), Large.Message(added[0]))...)
		labels = append(append(labels, added[1:]...), added[0])
		for _, each := range c.All() {
			stop(each)
		}
		c.Start()
		leader = c.Leader()
	}
	receiver := leader.Connect().Receiver("work")
	receiver.Consume(labels...)
	_, err := receiver.TryNext(time.Millisecond)
	Equal(t, "whether nothing more comes", errors.Is(err, context.DeadlineExceeded), true)
}
