package behaviour

import (
	"fmt"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// startRoute starts a hub that hosts "work", and a site that forwards to it.
func startRoute(t *testing.T) (site, hub *Broker) {
	hub = Start(t, "name = 'hub'\n[[queue]]\nname = 'work'\n")
	site = Start(t, fmt.Sprintf("name = 'site'\nrouting.targets = [%q]\n", hub.Address))
	site.AwaitLog("a route is up", 1)
	return site, hub
}

func TestMessagesCrossARouteInOrder(t *testing.T) {
	eachPair(t, func(t *testing.T, from, to scene) {
		site, hub := startRoute(t)
		for _, bodySize := range []int{smallBody, largeBody} {
			from, to := from.at(site).sized(bodySize), to.at(hub).sized(bodySize)
			for _, address := range []destination{work, topic("news")} {
				reader, labels := to.subscribe(address), Labels("m", 3)
				from.send(address, from.messages(labels, property("origin", "site"))...)
				for _, each := range reader.hold(labels...) {
					Equal(t, "the property", each.text("origin"), "site")
					each.acknowledge()
				}
				reader.close()
			}
		}
	})
}

func TestReplyComesBackAlongARoute(t *testing.T) {
	eachPair(t, func(t *testing.T, from, to scene) {
		site, hub := startRoute(t)
		address, requester := from.at(site).connect().temporaryQueue()
		requestAndReply(requester, to.at(hub).subscribe(work), address)
	}, temporaryQueues)
}
