package openwire

import (
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

func TestEachVersionIsSpokenOrRefusedWithTheRemedy(t *testing.T) {
	broker := start(t, "")
	for version := int32(9); version <= 13; version++ {
		peer := DialOpenWire(t, broker.Address)
		peer.Post(&openwire.WireFormatInfo{Version: version})
		Equal(t, "the broker's version", Next[*openwire.WireFormatInfo](peer).Version, 12)
		_, err := TryNext[*openwire.BrokerInfo](peer)
		if version == 9 {
			throws(t, err, "javax.jms.JMSException", "5.9 or later")
		} else {
			Check(t, err)
		}
	}
}

func TestBrokerIDIsTheSameAfterAKillAndDiffersBetweenBrokers(t *testing.T) {
	broker := start(t, "")
	id := broker.OpenWire().Broker.Broker
	broker.Restart()
	Equal(t, "the id after a kill", broker.OpenWire().Broker.Broker, id)
	if Start(t, "").OpenWire().Broker.Broker == id {
		t.Errorf("two brokers have the id %q", id)
	}
}

func TestExceptionsAreInTheClientsOwnPackage(t *testing.T) {
	broker := start(t, "")
	for version, class := range map[string]string{"5.15.16": "javax.jms.InvalidSelectorException", "6.0.1": "jakarta.jms.InvalidSelectorException"} {
		peer := DialOpenWire(t, broker.Address).Negotiate(map[string]any{openwire.OptionProviderVersion: version})
		Check(t, peer.TryLogIn(openwire.ConnectionInfo{}))
		_, err := peer.TryConsumer(openwire.ConsumerInfo{Destination: work, Selector: "a = = 1"})
		throws(t, err, class)
	}
}

func TestClientIDIsFreeOnceTheCloseIsAnswered(t *testing.T) {
	broker := start(t, "")
	logIn := func() (*OpenWirePeer, error) {
		peer := DialOpenWire(t, broker.Address).Negotiate(nil)
		return peer, peer.TryLogIn(openwire.ConnectionInfo{ClientID: "till"})
	}
	for range 20 {
		holder, err := logIn()
		Check(t, err)
		_, err = logIn()
		throws(t, err, "javax.jms.InvalidClientIDException", "till")
		holder.Do(&openwire.RemoveInfo{Object: holder.ID})
	}
}

func TestKeepAlivesGoBothWaysAndASilentClientIsDropped(t *testing.T) {
	const duration = 300 * time.Millisecond
	broker := start(t, "")
	peer := DialOpenWire(t, broker.Address).Negotiate(map[string]any{openwire.OptionInactivity: duration.Milliseconds()})
	Equal(t, "the agreed duration", peer.Format.Long(openwire.OptionInactivity), duration.Milliseconds())
	began := time.Now()
	peer.Post(&openwire.KeepAliveInfo{})
	Next[*openwire.KeepAliveInfo](peer)
	_, err := TryNext[*openwire.Response](peer)
	throws(t, err, "javax.jms.JMSException", "keep-alives")
	NotBefore(t, began, duration)
}

func TestLoginMayComeAfterTheHandshakeTimeout(t *testing.T) {
	broker := start(t, "limits.idle_timeout = '1s'\n")
	unused := DialOpenWire(t, broker.Address).Negotiate(nil)
	stranger := DialOpenWire(t, broker.Address)
	_, err := TryNext[*openwire.WireFormatInfo](stranger)
	Fails(t, err, ErrHungUp.Error())
	Check(t, unused.TryLogIn(openwire.ConnectionInfo{}))
}

func TestLimitsOnSessionsAndLinksCostOnlyTheCommand(t *testing.T) {
	broker := start(t, "limits.max_sessions = 1\nlimits.max_links = 2\n")
	peer := broker.OpenWire()
	producer, consumer := peer.Producer(work), peer.Consumer(work, 1)
	_, err := peer.TryProducer(openwire.ProducerInfo{})
	throws(t, err, "javax.jms.ResourceAllocationException", "limits.max_links")
	_, err = peer.TryConsumer(openwire.ConsumerInfo{Consumer: openwire.ConsumerID{Connection: peer.ID, Session: 2, Value: 1}, Destination: work})
	throws(t, err, "javax.jms.ResourceAllocationException", "limits.max_sessions")
	producer.Send("m")
	consumer.Expect("m")
}
