package offline

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// reviewRetained drops the retained messages whose bodies are damaged, and counts the rest.
func (s *survivor) reviewRetained(damaged map[uint64]store.Damage) {
	s.SiftRetained(func(topic string, each *queue.Message) (keep bool) {
		found, lost := damaged[each.Position]
		if lost {
			s.reportLost(broker.Topic.Prefixed(topic), each, found)
		} else {
			s.report.Retained++
		}
		return !lost
	})
}
