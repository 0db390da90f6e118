package engine_test

import (
	"slices"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

// model is a naive queue: one list, searched from the start for every question.
type model struct {
	rules     policy.Policy
	messages  []*modelMessage
	consumers []*modelConsumer
	owners    map[string]*modelConsumer
	// The groups closed since the engine last rested. A delivery that waited for
	// the same flush may have set out before or after, so the owner is unsure.
	closed, unsure map[string]bool
	dead           []*modelMessage
	keys           map[string]bool
}

type modelMessage struct {
	number, priority       int
	color, group, ordering string
	key                    string
	durable, closes        bool
	due, expires           int64

	deliveries, failures, releases, losses int
	// closings counts the releases that were taken for a close.
	closings int
	// exact says that the count on the wire is deliveries, and not just at least that.
	exact, held bool
	// fresh is set until the step in which it was sent has settled.
	fresh bool

	position uint64
	at       *modelConsumer
	// finishing is set from its end until that is stored.
	enlisted, excused, finishing bool
}

type modelConsumer struct {
	client      *engine.Client
	consumer    *engine.Consumer
	transaction *engine.Transaction
	color       string
	total       uint64
	credit      int
	stopped     bool
	doomed      bool
	staged      []*modelMessage
}

func (c *modelConsumer) accepts(m *modelMessage) bool { return c.color == "" || c.color == m.color }

// knowsOwner reports whether a group that the model has no owner for has none.
func (m *model) knowsOwner(group string) bool {
	return !m.rules.GroupRebalance && m.rules.MaxExactGroups > 100 && !m.closed[group] && !m.unsure[group]
}

func (m *model) add(message *modelMessage) {
	if message.key == "" || !m.keys[message.key] {
		m.keys[message.key] = true
		message.fresh, message.exact = true, true
		m.messages = append(m.messages, message)
	}
}

func (m *model) with(consumer *modelConsumer) (messages []*modelMessage) {
	for _, each := range m.messages {
		if each.at == consumer && !each.finishing {
			messages = append(messages, each)
		}
	}
	return messages
}

// obstacle says why a consumer may not have a message now, or "".
func (m *model) obstacle(message *modelMessage, consumer *modelConsumer, now int64) string {
	switch {
	case message.at != nil || message.finishing:
		return "it is not waiting"
	case message.held:
		return "it is held"
	case message.due > now:
		return "it is not due"
	case !consumer.accepts(message):
		return "the selector rejects it"
	case consumer.credit == 0:
		return "there is no credit"
	case m.rules.Exclusive && consumer != m.consumers[0]:
		return "the consumer is a standby"
	case m.owners[message.group] != nil && m.owners[message.group] != consumer:
		return "its group has another owner"
	}
	earlier, inWindow := true, 0
	for _, other := range m.messages {
		earlier = earlier && other != message
		if other.group != "" && other.group == message.group && other != message {
			switch {
			case other.at != nil && other.at != consumer && !other.finishing:
				return "its group is unsettled elsewhere"
			case other.at != nil && !other.finishing && m.owners[message.group] == nil && m.knowsOwner(message.group):
				return "its group's last binding has unsettled messages"
			case earlier && other.at == nil && !other.finishing:
				return "its group has an earlier message"
			case earlier && other.closes && !other.finishing:
				return "its group is closing"
			}
		}
		if other.ordering != "" && other.ordering == message.ordering && other != message && (earlier || other.at != nil) {
			inWindow++
			if !earlier || other.at != consumer || !other.enlisted || inWindow >= m.rules.OrderingWindow {
				return "its ordering group has an unfinished message"
			}
		}
	}
	return ""
}

// inTurn reports whether accepting a message keeps its ordering group's order.
func (m *model) inTurn(message *modelMessage, transacted bool) bool {
	for _, other := range m.messages[:slices.Index(m.messages, message)] {
		if message.ordering != "" && other.ordering == message.ordering && !other.finishing && (!other.enlisted || !transacted) {
			return false
		}
	}
	return true
}

func (m *model) finish(message *modelMessage) {
	message.finishing, message.enlisted = true, false
}

// stored drops the finished messages: all after a flush, else those that need none.
func (m *model) stored(flushed bool) {
	m.messages = slices.DeleteFunc(m.messages, func(each *modelMessage) bool {
		gone := each.finishing && (flushed || !each.durable)
		if gone && each.closes {
			m.closed[each.group] = true
			delete(m.owners, each.group)
		}
		return gone
	})
}

func (m *model) expire(now int64) {
	for _, each := range m.messages {
		if each.at == nil && !each.held && !each.finishing && each.expires != 0 && each.expires <= now {
			m.finish(each)
		}
	}
}

// end is what each outcome does to a delivery.
func (m *model) end(message *modelMessage, outcome queue.Outcome, now int64) {
	if outcome == queue.Accept {
		m.finish(message)
		return
	}
	if outcome == queue.Release && message.releases < m.rules.MaxReleases {
		message.releases++
		// A release leaves the mark, which a crash would count.
		outcome, message.exact = queue.Unseen, false
	}
	message.at, message.enlisted, message.excused = nil, false, false
	switch outcome {
	case queue.Unseen:
		return
	case queue.Interrupted:
		message.deliveries++
		return
	case queue.Lost:
		message.deliveries++
		message.losses++
		return
	case queue.LostAlone:
		message.failures, message.losses = message.failures+message.losses, 0
	default:
	}
	message.deliveries++
	message.failures++
	message.due = now + m.rules.RetryDelay.Milliseconds()<<(message.failures-1)
	switch {
	case outcome != queue.Reject && message.failures < m.rules.MaxDeliveries:
	case m.rules.HoldPoison && message.ordering != "":
		message.held, message.due = true, 0
	default:
		m.finish(message)
		m.dead = append(m.dead, message)
	}
}

func (m *model) leave(consumer *modelConsumer) {
	m.consumers = slices.DeleteFunc(m.consumers, func(each *modelConsumer) bool { return each == consumer })
	for group, owner := range m.owners {
		if owner == consumer {
			delete(m.owners, group)
		}
	}
}
