package suite

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestHashedGroupsReachConsumersWithDifferentSelectors(t *testing.T) {
	s := start(t, policy("max_exact_groups = 2", "group_buckets = 2"))
	regions := []string{"eu", "eu", "us", "us"}
	var consumers []*Receiver
	for _, region := range regions {
		consumers = append(consumers, s.consumer(Selector("r = '"+region+"'")))
	}
	producer := s.producer()
	round := func() map[string]int {
		producer.Send(oneEach(s.Size, Labels("eu", 20), Property("r", "eu"))...)
		producer.Send(oneEach(s.Size, Labels("us", 20), Property("r", "us"))...)
		found := owners(t, 40, consumers...)
		s.AwaitDepth(s.queue, 0)
		return found
	}
	first := round()
	for group, owner := range first {
		Equal(t, "the region of the owner of "+group, regions[owner], group[:2])
	}
	Equal(t, "the owners of the groups' next messages", round(), first)
}

func TestAHashedGroupWaitsForItsOwnerAndWhySaysSo(t *testing.T) {
	s := start(t, policy("max_exact_groups = 0", "group_buckets = 1"))
	eu, us := s.consumer(Selector("r = 'eu'")), s.consumer(Selector("r = 'us'"))
	s.send(s.Message("first", Group("mixed"), Property("r", "eu")), s.Message("second", Group("mixed"), Property("r", "us")),
		s.Message("other", Group("other"), Property("r", "us")))
	eu.Consume("first")
	us.Consume("other")
	us.ExpectNothing()
	s.AwaitDepth(s.queue, 1)
	_, why := s.HTTP("GET", "/api/v1/queues/work/why")
	Mentions(t, why, "no-matching-selector", "mixed", "Close that consumer")
	eu.Close()
	us.Consume("second")
}
