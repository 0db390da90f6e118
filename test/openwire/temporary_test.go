package openwire

import (
	"fmt"
	"testing"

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
