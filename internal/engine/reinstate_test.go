package engine_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func inGroup(send *engine.Send) { send.Group = []byte("g") }

// takeOver attaches an exclusive consumer with credit, to which every group of "in" moves.
func (r *rig) takeOver() *manager {
	heir := r.manager("heir")
	options := engine.ConsumerOptions{Address: broker.Address{Kind: broker.Queue, Name: "in"}}
	options.Exclusive = true
	consumer, err := r.OpenConsumer(heir.caller.Client, options)
	r.allow(err)
	r.grant(consumer, 10)
	r.settle()
	return heir
}

func (m *manager) commitDelivery(consumer *engine.Consumer, position uint64) {
	m.Helper()
	m.Settle(consumer, position, engine.Settlement{Transaction: m.join("again"), Kept: true})
	m.command("commit in one phase", "again", 0)
}

func (m *manager) expectDelivered(count int) {
	m.Helper()
	if len(m.delivered) != count {
		m.Fatalf("%s has had %+v, want %d messages", m.caller.User, m.delivered, count)
	}
}

func TestAGroupDoesNotMoveWhileALaterMessageOfItIsPrepared(t *testing.T) {
	for _, decision := range []string{"commit", "roll back", "operator's rollback", "commit after a crash"} {
		t.Run(decision, func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			m := r.manager("u")
			m.sendIn(nil, "in", inGroup, 1, 2)
			consumer := m.consumer(m.caller.Client, nil, "in", "")
			m.grant(consumer, 2)
			r.settle()
			earlier, later := m.delivered[0].Position, m.delivered[1].Position
			r.Settle(consumer, earlier, engine.Settlement{Outcome: queue.Unseen})
			r.Settle(consumer, later, engine.Settlement{Transaction: m.join("x"), Kept: true})
			m.command("prepare", "x", 0)
			if decision == "commit after a crash" {
				r.crash()
			}

			heir := r.takeOver()
			heir.expectDelivered(0)
			if why, _ := r.Why("in", earlier); why.Cause != queue.PreparedTransaction || why.Blocker != later || why.Transaction != "x" {
				t.Errorf("the wait is explained as %+v", why)
			}
			switch decision {
			case "roll back":
				m.command("roll back", "x", 0)
				heir.expectDelivered(0)
				m.commitDelivery(consumer, later)
				heir.expectDelivered(1)
			case "operator's rollback":
				r.decide("x", false)
				heir.expectDelivered(2)
			default:
				r.manager("u").command("commit", "x", 0)
				heir.expectDelivered(1)
			}
		})
	}
}

func TestARollbackBindsNoGroupToAConsumerThatHasLostTheQueue(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	m := r.manager("u")
	m.sendIn(nil, "in", inGroup, 1, 2)
	consumer := m.consumeIn(m.join("x"), "in", 1)
	m.command("prepare", "x", 0)
	heir := r.takeOver()
	m.command("roll back", "x", 0)
	heir.expectDelivered(0)
	m.commitDelivery(consumer, m.delivered[0].Position)
	heir.expectDelivered(1)
}
