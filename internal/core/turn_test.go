package core

import (
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

const (
	wideSubscribers    = 500
	wideProducer    ID = 1
	burstSize          = 200
)

// newBurst returns a batch that is many turns of work: sends to a topic with many subscriptions.
func newBurst(c *caller) *submission {
	wide := broker.Address{Kind: broker.Topic, Name: "wide"}
	c.submit(func(b *Batch) {
		b.Tell(OpenProducer{ID: wideProducer, Address: wide})
		for index := range ID(wideSubscribers) {
			b.Tell(OpenConsumer{ID: wideProducer + 1 + index, Address: wide, Outflow: new(Outflow)})
		}
	})
	c.must(c.Sync(c.t.Context()))
	batch := &Batch{Client: c.id}
	for token := range uint64(burstSize) {
		addSend(batch, wideProducer, 0, token)
	}
	return &submission{batch: batch}
}

// runTurn returns the work that a turn has done and left for later.
func (c *caller) runTurn(running *submission, congested bool) (work uint64) {
	c.core.do(func(e *engine.Engine) {
		before := e.Work() + e.Incurred()
		c.core.runCommands(running, c.core.clients.byID[c.id], engine.TurnSize, congested)
		work = e.Work() + e.Incurred() - before
	})
	return work
}

func TestABurstToAWideTopicIsRunInShortTurns(t *testing.T) {
	c := newCaller(t)
	for running := newBurst(c); !running.isDone(); {
		if work := c.runTurn(running, false); work > 3*engine.TurnSize {
			t.Fatalf("a turn that ended at send %d stands for %d units", running.next, work)
		}
	}
}

func TestWhileTheCoreIsBehindOnlyThoseWithAHeavyLoadWait(t *testing.T) {
	heavy := newCaller(t)
	running := newBurst(heavy)
	heavy.runTurn(running, true)
	heavy.equal("the heavy client's sends and pause", []any{running.next, running.pause}, []any{1, needsRoom})

	light, _ := heavy.connect(2, ClientOptions{Name: "light"})
	small := &submission{batch: &Batch{Client: light.id}}
	small.batch.Tell(OpenProducer{ID: 1, Address: work})
	addSend(small.batch, 1, 0, 0)
	light.runTurn(small, true)
	light.equal("whether the light client is done", small.isDone(), true)
	light.next(Confirmed)
}

func TestEverySendOfABurstIsConfirmedInOrder(t *testing.T) {
	c := newCaller(t)
	c.core.Submit(newBurst(c).batch)
	for next := uint64(0); next < burstSize; {
		confirmed := c.next(Confirmed)
		c.equal("the token", confirmed.Token, next)
		next += uint64(confirmed.Count)
	}
}

func TestTurnsShortenAsMoreWait(t *testing.T) {
	c := newCaller(t)
	for _, waiting := range []int32{0, 10, 50} {
		if round := int(waiting+1) * c.core.turnSize(waiting); round > (crowd+1)*engine.TurnSize {
			t.Errorf("the last of %d waits for %d units", waiting+1, round)
		}
	}
}
