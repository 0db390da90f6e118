package openwire

import (
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

func watch(t *testing.T, peer *OpenWirePeer) WireConsumer {
	t.Helper()
	advisories, err := peer.TryConsumer(openwire.ConsumerInfo{
		Consumer:    openwire.ConsumerID{Connection: peer.ID, Session: -1, Value: 1},
		Destination: WireTopic("ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"), Prefetch: 1000,
	})
	Check(t, err)
	return advisories
}

func expectAdvisory(t *testing.T, advisories WireConsumer, operation openwire.DestinationOperation) openwire.Destination {
	t.Helper()
	info := advisories.Next().Message.DataStructure.(*openwire.DestinationInfo)
	Equal(t, "the operation", info.Operation, operation)
	return info.Destination
}

func newTemporary(peer *OpenWirePeer, kind openwire.Type) openwire.Destination {
	made := openwire.Destination{Kind: kind, Name: fmt.Sprintf("%s:%d", peer.ID, peer.NextNumber())}
	peer.Do(&openwire.DestinationInfo{Destination: made})
	return made
}

func TestTemporariesOfEveryProtocolAreAnnounced(t *testing.T) {
	broker := start(t, "")
	owner := broker.OpenWire()
	gone := newTemporary(owner, openwire.TypeTemporaryQueue)
	owner.Do(&openwire.DestinationInfo{Destination: gone, Operation: openwire.RemoveDestination})
	earlier := newTemporary(owner, openwire.TypeTemporaryTopic)
	advisories := watch(t, broker.OpenWire())
	Equal(t, "the one that exists", expectAdvisory(t, advisories, openwire.AddDestination), earlier)

	other := broker.Stomp()
	other.Do(NewFrame("SUBSCRIBE", "id:1", "destination:/temp-queue/replies"))
	foreign := expectAdvisory(t, advisories, openwire.AddDestination)
	broker.OpenWire().Producer(foreign).Send("reply")
	reply, err := other.TryMessage("1")
	Check(t, err)
	Equal(t, "the reply", string(reply.Body), "reply")

	other.Crash()
	Equal(t, "the one that has gone", expectAdvisory(t, advisories, openwire.RemoveDestination), foreign)
	owner.Crash()
	Equal(t, "the one that has gone", expectAdvisory(t, advisories, openwire.RemoveDestination), earlier)
}

func TestAdvisoriesGoOnAfterAFailoverThatRestoresNoPrefetch(t *testing.T) {
	broker := start(t, "")
	old := connectWithFailover(t, broker)
	advisories := watch(t, old)
	advisories.Info.Prefetch = 0
	next := old.Successor(broker.Address)
	advisories = restore(t, next, advisories)
	next.Do(&openwire.ConsumerControl{Consumer: advisories.Info.Consumer, Prefetch: 1000})
	made := newTemporary(broker.OpenWire(), openwire.TypeTemporaryQueue)
	Equal(t, "the advisory", expectAdvisory(t, advisories, openwire.AddDestination), made)
}

func TestTemporariesAreNotAnnouncedToAUserWhoMayNotReply(t *testing.T) {
	broker := start(t, Role("admin", "send = '#'", "create = '#'")+Role("reader", "consume = 'work'", "create = 'work'")+User(t, "admin")+User(t, "reader"))
	logIn := func(name string) *OpenWirePeer {
		peer := DialOpenWire(t, broker.Address).Negotiate(nil)
		Check(t, peer.TryLogIn(openwire.ConnectionInfo{User: name, Password: Password}))
		return peer
	}
	made := newTemporary(logIn("admin"), openwire.TypeTemporaryQueue)
	Equal(t, "the admin's advisory", expectAdvisory(t, watch(t, logIn("admin")), openwire.AddDestination), made)
	reader := logIn("reader")
	watch(t, reader)
	reader.Consumer(work, 1)
	Equal(t, "the reader's advisories", len(reader.Early()), 0)
}

func TestOnlyItsConnectionMakesDeletesOrReadsATemporary(t *testing.T) {
	broker := start(t, "")
	made, other := newTemporary(broker.OpenWire(), openwire.TypeTemporaryQueue), broker.OpenWire()
	Fails(t, other.TryDo(&openwire.DestinationInfo{Destination: made}), "another connection")
	Fails(t, other.TryDo(&openwire.DestinationInfo{Destination: made, Operation: openwire.RemoveDestination}), "another connection")
	_, err := other.TryConsumer(openwire.ConsumerInfo{Destination: made})
	Fails(t, err, "temporary")
	other.Producer(made).Send("still there")
}

func TestReplyToARequesterThatHasGoneIsDroppedAndCommits(t *testing.T) {
	broker := start(t, "")
	requester := broker.OpenWire()
	request := requester.Producer(work).Stamp(WireText("request"))
	request.ReplyTo = newTemporary(requester, openwire.TypeTemporaryQueue)
	requester.Do(request)
	Check(t, requester.TryClose(noneSeen))

	responder := broker.OpenWire()
	advisories, consumer := watch(t, responder), responder.Consumer(work, 1)
	got := consumer.Expect("request")
	Equal(t, "the advisories before the request", len(responder.Early()), 1)
	Equal(t, "the advisory", expectAdvisory(t, advisories, openwire.AddDestination), request.ReplyTo)
	replies, id := responder.Producer(got[0].ReplyTo), begin(responder)
	responder.Post(sendIn(id, replies.Stamp(WireText("reply"))), ackIn(id, consumer.Ack(openwire.AckStandard, got...)))
	responder.Do(step(id, openwire.CommitOnePhase))
	Equal(t, "the depth", broker.Queue("work").Depth, 0)
}

func TestAnotherUserCannotTakeATemporaryWhileItsOwnerReconnects(t *testing.T) {
	config := "allow_anonymous = true\n" + Role("anonymous", "manage = '#'")
	for _, name := range []string{"owner", "rival", "server"} {
		config += Role(name, "send = '#'", "consume = '#'", "create = '#'") + User(t, name)
	}
	t.Run("a restart", func(t *testing.T) {
		broker := start(t, config)
		replyAfterFailover(t, broker.Address, func() string {
			broker.Restart()
			return broker.Address
		})
	})
	t.Run("a change of leader", func(t *testing.T) {
		t.Parallel()
		cluster := StartCluster(t, config)
		leader, followers := cluster.Roles()
		replyAfterFailover(t, leader.Address, func() string {
			leader.Kill()
			cluster.Leader(leader)
			return followers[0].Address
		})
	})
}

// replyAfterFailover takes a function that ends all connections, and returns the address for new ones.
func replyAfterFailover(t *testing.T, address string, interrupt func() string) {
	t.Helper()
	logIn := func(user string, id openwire.ConnectionID) *OpenWirePeer {
		peer := DialOpenWire(t, address).Negotiate(nil)
		peer.ID = id
		Check(t, peer.TryLogIn(openwire.ConnectionInfo{User: user, Password: Password, ClientID: user + string(id), FaultTolerant: true}))
		return peer
	}
	const ownersID = "ID:owner-1:1"
	owner := logIn("owner", ownersID)
	replies := newTemporary(owner, openwire.TypeTemporaryQueue)
	for _, queue := range []string{"same", "other", "amqp", "stomp"} {
		request := owner.Producer(WireQueue(queue)).Stamp(WireText("request"))
		request.ReplyTo = replies
		owner.Do(request)
	}

	address = interrupt()
	rival := logIn("rival", ownersID)
	rival.Do(&openwire.DestinationInfo{Destination: replies})
	taken := rival.Consumer(replies, 10)
	owner = logIn("owner", ownersID)
	owner.Do(&openwire.DestinationInfo{Destination: replies})
	answers := owner.Consumer(replies, 10)

	for queue, user := range map[string]string{"same": "owner", "other": "server"} {
		responder := logIn(user, "ID:responder-1:1")
		replyTo := responder.Consumer(WireQueue(queue), 1).Expect("request")[0].ReplyTo
		Equal(t, "whether "+user+" sees the owner's name for it", replyTo == replies, user == "owner")
		responder.Producer(replyTo).Send(queue)
		answers.Expect(queue)
	}
	overAMQP := Connect(t, address, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("server", Password)})
	asked, err := overAMQP.Receiver("amqp").Link.Receive(t.Context(), nil)
	Check(t, err)
	overAMQP.Sender(*asked.Properties.ReplyTo).Send(&amqp.Message{Value: "amqp"})
	answers.Expect("amqp")
	overStomp := DialStomp(t, address).Connect("login:server", "passcode:"+Password)
	overStomp.Do(NewFrame("SUBSCRIBE", "id:1", "destination:/queue/stomp"))
	frame, err := overStomp.TryMessage("1")
	Check(t, err)
	reply := NewFrame("SEND", "destination:"+frame.Header("reply-to"))
	reply.Body = []byte("stomp")
	overStomp.Do(reply)
	answers.Expect("stomp")

	rival.Producer(replies).Send("its own")
	taken.Expect("its own")
}
