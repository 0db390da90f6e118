package openwirefront_test

import (
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/openwire"
)

func TestAReplayedResponseIsNoError(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.connect(0)
		c.write(openwire.Append(nil, &openwire.Response{}))
		c.do(&openwire.SessionInfo{Session: c.producer.SessionID()})
	})
}

func TestASubscriberIsStillRemindedAfterWhatAFailoverMakesItAcknowledge(t *testing.T) {
	for name, ackOf := range map[string]func(openwire.MessageID) *openwire.MessageAck{
		"a duplicate": func(id openwire.MessageID) *openwire.MessageAck {
			cause := openwire.Exception{Class: "java.lang.Throwable", Text: "Suppressing duplicate delivery on connection"}
			return &openwire.MessageAck{AckType: openwire.AckPoison, First: id, Last: id, Count: 1, PoisonCause: cause}
		},
		"a message of the last socket": func(id openwire.MessageID) *openwire.MessageAck {
			id.BrokerSequence = 1
			return &openwire.MessageAck{AckType: openwire.AckStandard, First: id, Last: id, Count: 1}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withPipes(t, func(b *pipedBroker) {
				news := openwire.Destination{Kind: openwire.TypeTopic, Name: "news"}
				sender, c := b.connect(0), b.connect(0)
				c.do(&openwire.ConsumerInfo{Consumer: c.consumer, Destination: news, Prefetch: 10})
				for range 2 {
					sent := sender.message(openwire.TypeBytesMessage, []byte("step"))
					sent.Destination, sent.Properties = news, openwire.AppendMap(nil, map[string]any{"JBM_ORDERING_GROUP_ID": "a"})
					sender.do(sent)
				}
				ack := ackOf(expect[*openwire.MessageDispatch](c).Message.ID)
				ack.Consumer = c.consumer
				c.write(openwire.Append(nil, ack))
				expect[*openwire.MessageDispatch](c)

				_ = c.socket.SetReadDeadline(time.Now().Add(time.Second))
				if probe := expect[*openwire.MessageDispatch](c).Message; probe.Expiration != 1 {
					t.Errorf("got %+v, and not a probe", probe)
				}
			})
		})
	}
}
