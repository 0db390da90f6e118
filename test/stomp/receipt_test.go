package stomp

import (
	"strconv"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestReceiptsComeInTheOrderOfTheirFrames(t *testing.T) {
	eachVersion(t, "", func(t *testing.T, broker *Broker, accept string) {
		// Frames that wait for a file or a sync come before ones that wait for nothing.
		frames := []Frame{
			sendBytes(Body("large", int(Large))), send("quick", "persistent:false", "destination:/topic/unheard"),
			send("stored"), NewFrame("BEGIN", "transaction:t"), send("staged", "transaction:t"), subscribe("destination:empty"),
			NewFrame("COMMIT", "transaction:t"), NewFrame("UNSUBSCRIBE", "id:s"), send("fleeting", "persistent:false"), NewFrame("DISCONNECT"),
		}
		for index := range frames {
			frames[index] = frames[index].With("receipt", strconv.Itoa(index))
		}
		peer := broker.Stomp(accept)
		peer.Post(frames...)
		for index := range frames {
			peer.Expect("RECEIPT", "receipt-id:"+strconv.Itoa(index))
		}
		peer.ExpectEnd()
		hold(t, subscriber(broker), string(frames[0].Body), "stored", "staged", "fleeting")
	})
}

func TestReceiptMeansThatAllBeforeItIsStored(t *testing.T) {
	broker := start(t, "")
	peer := broker.Stomp()
	// More than a sender's window, and none with a persistent header or a receipt.
	texts := Labels("m", 10_000)
	peer.Post(sends(texts...)...)
	peer.Post(sendBytes(Body("large", int(Large)), "destination:other"))
	peer.Do(NewFrame("BEGIN", "transaction:t"))

	broker.Restart()
	Equal(t, "the depth of the other queue", broker.Queue("other").Depth, 1)
	hold(t, subscriber(broker), texts...)
}

func TestReceiptOfAnAckMeansThatItIsStored(t *testing.T) {
	broker := start(t, "")
	peer := subscriber(broker, "ack:client")
	peer.Do(send("m"))
	peer.Do(peer.Settlement("ACK", peer.ExpectText("m")))
	broker.Restart()
	Equal(t, "the depth", broker.Queue("work").Depth, 0)
}

func TestSubscriptionsReceiptComesBeforeItsMessages(t *testing.T) {
	broker := start(t, "")
	peer := broker.Stomp()
	peer.Do(send("waiting"))
	peer.Post(sendBytes(Body("large", int(Large)), "destination:other"), subscribe("receipt:subscribed"))
	peer.Expect("RECEIPT", "receipt-id:subscribed")
	peer.ExpectText("waiting")
}

func TestBlockedSendHoldsBackLaterReceiptsAndItsConnectionCanMakeRoom(t *testing.T) {
	broker := start(t, Policy("work", "max_messages = 1"))
	peer := subscriber(broker, "ack:client")
	peer.Do(send("m1"))
	first := peer.ExpectText("m1")
	peer.Post(send("m2", "receipt:blocked"), NewFrame("BEGIN", "transaction:t", "receipt:later"))
	broker.Await("work", func(queue Destination) bool { return queue.BlockedSends == 1 })

	peer.Post(peer.Settlement("ACK", first))
	var receipts []string
	for range 3 { // the message may come on either side of its receipt
		frame, err := peer.TryNext()
		Check(t, err)
		if frame.Command != "MESSAGE" {
			receipts = append(receipts, frame.Command+" "+frame.Header("receipt-id"))
		}
	}
	Equal(t, "the receipts", receipts, []string{"RECEIPT blocked", "RECEIPT later"})
}
