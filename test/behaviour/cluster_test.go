package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestFollowersServeClientsAndALostLeaderLosesNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		cluster := StartCluster(t, "")
		leader, followers := cluster.Roles()
		s = s.sized(largeBody)
		one, other := s.at(followers[0].Broker), s.at(followers[1].Broker)
		one.send(work, s.message("done"), s.message("busy", keyed("key")))
		finished := other.subscribe(work)
		finished.consume("done")
		finished.close()
		reader := other.subscribe(work, prefetch(1))
		reader.expect("busy")
		one.send(work, s.message("waiting"))

		leader.Kill()
		Fails(t, reader.expectEnd(), "leader")
		cluster.Leader()
		other.send(work, s.message("repeat", keyed("key")), s.message("after"))
		reader = one.subscribe(work)
		reader.expect("busy").again().acknowledge()
		reader.consume("waiting", "after")
	})
}

func TestHandingOverTheLeadEndsConnectionsAndRollsBack(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		leader, followers := StartCluster(t, "").Roles()
		s = s.at(leader.Broker)
		s.send(work, s.message("order"))
		worker := s.subscribe(work)
		worker.begin()
		worker.consume("order")
		worker.send(work, s.message("abandoned"))

		followers[0].Lead()
		Fails(t, worker.expectEnd(), "lead")
		s.send(work, s.message("after"))
		reader := s.subscribe(work)
		reader.expect("order").again()
		reader.expect("after")
	}, transactions)
}
