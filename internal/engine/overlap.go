package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// distinctParts leaves out the topics and patterns that another part covers, since each has a subscription of
// its own and the link would get a message from both. It refuses two patterns that share only some topics.
func (s *bundles) distinctParts(parts []broker.Address) ([]broker.Address, *broker.Error) {
	var distinct, topics []broker.Address
	for _, part := range parts {
		if part.Group != "" || s.sources.kindAt(part) != broker.Topic {
			distinct = append(distinct, part)
			continue
		}
		s.meter.spend(len(topics))
		if !slices.ContainsFunc(topics, func(kept broker.Address) bool { return coversTopic(kept, part) }) {
			topics = slices.DeleteFunc(topics, func(kept broker.Address) bool { return coversTopic(part, kept) })
			topics = append(topics, part)
		}
	}
	for index, part := range topics {
		for _, earlier := range topics[:index] {
			if isTopicPattern(part.Name) && isTopicPattern(earlier.Name) && policy.Overlap(earlier.Name, part.Name) {
				return nil, broker.Refuse(broker.NotAllowed,
					"the patterns %q and %q share some topics, whose messages would come twice: use one pattern that covers both, or a consumer for each",
					earlier.Name, part.Name)
			}
		}
	}
	return append(distinct, topics...), nil
}

func coversTopic(outer, inner broker.Address) bool {
	return isTopicPattern(outer.Name) && policy.Covers(outer.Name, inner.Name)
}
