package stompfront

import (
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
)

func TestTheReceiptOfANonPersistentSendWaitsForAnEarlierAck(t *testing.T) {
	for _, destination := range []string{"/queue/other", "/topic/none"} {
		withMemory(t, 64<<20, func(b *meteredBroker) {
			c := b.connect()
			c.write("SEND\ndestination:" + destination + "\nreceipt:r\n\n\x00")
			c.expect("RECEIPT")
			c.publish("/queue/work", []string{"a"})
			c.write("SUBSCRIBE\nid:s\ndestination:/queue/work\nack:client\n\n\x00")
			_, rest, _ := strings.Cut(c.expect("MESSAGE"), "\nack:")
			id, _, _ := strings.Cut(rest, "\n")

			c.write("ACK\nid:" + id + "\n\n\x00SEND\ndestination:" + destination + "\npersistent:false\nreceipt:r\n\n\x00")
			c.expect("RECEIPT")
			status, err := b.Core.Operator().Status(broker.Queue, "work")
			if err != nil || status.Stored != 0 {
				b.t.Errorf("a receipt from %s came before the ACK was stored: %v", destination, err)
			}
		})
	}
}
