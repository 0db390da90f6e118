package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

const retroactive = "?consumer.retroactive=true"

var (
	retainAll = Policy("#", "retain = '1h'")
	news      = topic("news")
	newsGroup = topic("news::readers")
)

func (s scene) rewind(name string) {
	s.t.Helper()
	_, err := s.Run("queue", "rewind", name, "--to", "start", "--yes")
	Check(s.t, err)
}

func TestARewoundGroupGetsItsMessagesAgainInOrder(t *testing.T) {
	run(t, retainAll, func(t *testing.T, s scene) {
		red, others := selecting("colour = 'red'"), topic("news::others")
		s.subscribe(others).close()
		reader := s.subscribe(newsGroup, red)
		for _, label := range []string{"a", "b", "c", "d"} {
			s.send(news, s.message(label, property("colour", "red"), orderedIn("o")))
		}
		s.send(news, s.message("blue", property("colour", "blue")))
		reader.consume("a", "b")
		busy := reader.expect("c")

		s.rewind(newsGroup.name)
		busy.acknowledge()
		reader.expect("a").first().acknowledge()
		reader.consume("b")
		reader.close()
		s.Restart()
		Equal(t, "the other group's depth", s.Queue(others.name).Depth, 5)
		s.subscribe(newsGroup, red).consume("c", "d")
		s.AwaitDepth(newsGroup.name, 0)
	})
}

func TestARewindOutlivesItsLeader(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		cluster := StartCluster(t, retainAll)
		leader, followers := cluster.Roles()
		s = s.at(followers[0].Broker)
		reader := s.subscribe(newsGroup, prefetch(1))
		s.send(news, s.message("a"), s.message("b"), s.message("c"))
		reader.consume("a")
		reader.expect("b")
		s.rewind(newsGroup.name)
		s.subscribe(topic(news.name+retroactive)).consume("a", "b", "c")

		leader.Kill()
		cluster.Leader()
		s.send(news, s.message("d"))
		s.subscribe(newsGroup).consume("a", "b", "c", "d")
	})
}

func TestARetroactiveConsumerGetsTheRetainedMessagesAndThenTheLiveOnes(t *testing.T) {
	run(t, Policy("news.#", "retain = '1h'"), func(_ *testing.T, s scene) {
		home, abroad := topic("news.home"), topic("news.abroad")
		s.send(home, s.message("a", nonPersistent))
		s.send(abroad, s.message("b"))
		s.send(home, s.message("c"))
		s.send(topic("gossip"), s.message("missed"))
		s.send(work, s.message("job"))

		private, wildcard := s.subscribe(topic(home.name+retroactive)), s.subscribe(topic("news.*"+retroactive))
		group := s.subscribe(topic(home.name + "::late" + retroactive))
		unretained := s.subscribe(topic("gossip" + retroactive))
		s.send(home, s.message("d"))
		s.send(topic("gossip"), s.message("live"))
		private.consume("a", "c", "d")
		wildcard.consume("a", "b", "c", "d")
		group.consume("a", "c", "d")
		unretained.consume("live")
		s.subscribe(queue(work.name + retroactive)).consume("job")

		group.close()
		s.send(home, s.message("e"))
		s.subscribe(topic(home.name + "::late" + retroactive)).consume("e")
	})
}

func TestARetroactiveConsumerIsToldIfTheMessagesDoNotFit(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, Policy("news", "retain = '1h'", "max_messages = 1")))
		s.send(news, s.message("a"), s.message("b"))
		reader, err := s.connect().trySubscribe(topic(news.name + retroactive))
		if err == nil {
			err = reader.expectEnd()
		}
		Fails(t, err, "max_messages")
	}, earlyDetaches)
}
