package openwire

import (
	"testing"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

func TestNoLocalIsRefusedOnAQueue(t *testing.T) {
	peer := start(t, "").OpenWire()
	for _, from := range []openwire.Destination{work, WireTopic("news,queue://work")} {
		_, err := peer.TryConsumer(openwire.ConsumerInfo{Destination: from, NoLocal: true})
		throws(t, err, "javax.jms.JMSException", "noLocal", "selector")
	}
	_, err := peer.TryConsumer(openwire.ConsumerInfo{Destination: WireTopic("news"), NoLocal: true})
	Check(t, err)
}
