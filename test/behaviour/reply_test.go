package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// requestAndReply has the responder answer through the address that it receives. It returns that address.
func requestAndReply(requester, responder consumer, address destination) destination {
	t := requester.scene.t
	t.Helper()
	requester.send(work, requester.scene.message("request", replyTo(address), correlated("r1")))
	request := responder.expect("request")
	request.acknowledge()
	responder.send(request.replyTo, responder.scene.message("reply", correlated(request.correlationID)))
	reply := requester.expect("reply")
	Equal(t, "the reply's correlation id", reply.correlationID, "r1")
	reply.acknowledge()
	return request.replyTo
}

func TestReplyReachesANamedQueueOrTopic(t *testing.T) {
	runPairs(t, func(_ *testing.T, from, to scene) {
		responder := to.subscribe(work)
		for _, address := range []destination{queue("replies"), topic("answers")} {
			requestAndReply(from.subscribe(address), responder, address)
		}
	})
}

func TestTemporaryQueueTakesRepliesIsPrivateAndEndsWithItsConnection(t *testing.T) {
	runPairs(t, func(t *testing.T, from, to scene) {
		address, requester := from.connect().temporaryQueue()
		responder := to.subscribe(work)
		seen := requestAndReply(requester, responder, address)

		_, err := to.connect().trySubscribe(seen)
		Fails(t, err, "temporary")
		requester.close()
		Fails(t, to.connect().trySend(seen, to.message("late")), "$temp.")
	}, temporaryQueues)
}
