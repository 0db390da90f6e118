// Package openwire tests what is particular to OpenWire, by raw commands against the real binary. What holds for
// every protocol is in test/behaviour, and ActiveMQ's own client is in test/jms.
package openwire

import (
	"errors"
	"os"
	"testing"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

var work = WireQueue("work")

// noneSeen is the last delivery of a consumer whose application has had none.
const noneSeen = -1

// start gives a test a broker of its own.
func start(t *testing.T, config string) *Broker {
	t.Helper()
	t.Parallel()
	return Start(t, config)
}

// throws requires an exception of a class, whose text has some words.
func throws(t *testing.T, err error, class string, words ...string) {
	t.Helper()
	thrown, isJava := errors.AsType[JavaError](err)
	if !isJava {
		t.Fatalf("got %v, want %s", err, class)
	}
	Equal(t, "the class", thrown.Class, class)
	Mentions(t, thrown.Text, words...)
}

// connectWithFailover logs in as a client with a failover: URL does.
func connectWithFailover(t *testing.T, broker *Broker) *OpenWirePeer {
	t.Helper()
	peer := DialOpenWire(t, broker.Address).Negotiate(nil)
	Check(t, peer.TryLogIn(openwire.ConnectionInfo{FaultTolerant: true}))
	return peer
}

func begin(peer *OpenWirePeer) openwire.TransactionID {
	id := openwire.TransactionID{Kind: openwire.TypeLocalTransactionID, Connection: peer.ID, Value: peer.NextNumber()}
	peer.Post(step(id, openwire.Begin))
	return id
}

func step(id openwire.TransactionID, operation openwire.TransactionOperation) *openwire.TransactionInfo {
	return &openwire.TransactionInfo{Transaction: id, Operation: operation}
}

func ackIn(id openwire.TransactionID, ack *openwire.MessageAck) *openwire.MessageAck {
	ack.Transaction = id
	return ack
}

func sendIn(id openwire.TransactionID, message *openwire.Message) *openwire.Message {
	message.Transaction = id
	return message
}

// expectInFlight waits until all that the peer has sent has taken effect.
func expectInFlight(t *testing.T, broker *Broker, peer *OpenWirePeer, count int) {
	t.Helper()
	peer.Do(&openwire.RemoveInfo{Object: openwire.SessionID{Connection: peer.ID, Value: 999}})
	Equal(t, "the messages in flight", broker.Queue("work").InFlight, count)
}

// counts returns the redelivery counters of a consumer's next dispatches.
func counts(consumer WireConsumer, dispatches int) (each []int32) {
	for range dispatches {
		each = append(each, consumer.Next().RedeliveryCounter)
	}
	return each
}
