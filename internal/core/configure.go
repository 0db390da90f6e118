package core

import (
	"context"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// Configure replaces the settings that can change while the broker runs, in slices. It returns once
// every destination has them, or at once in a member that does not lead. One call must end before the next.
func (c *Core) Configure(settings Settings) {
	c.settings.Store(&settings)
	// The declared names come first, so that a new auto_create = false never refuses one of them.
	c.declareInSlices(broker.Queue, settings.Queues)
	c.declareInSlices(broker.Topic, settings.Topics)
	c.do(func(e *engine.Engine) { e.Configure(settings.Settings) })
	// Each hold ends in a Step, which does a slice of the reload. Only the end of the core can fail this.
	_ = c.Operator().inSlices(context.Background(), sliced{after: c.WaitForRoom, hold: func(e *engine.Engine) (bool, *broker.Error) {
		return c.active && e.Reloading(), nil
	}})
}

func (c *Core) declareInSlices(kind broker.Kind, names []string) {
	hold := func(e *engine.Engine) (bool, *broker.Error) {
		// A member that has not begun to lead declares them when it does.
		if c.member != nil && c.member.startedAt == 0 {
			return false, nil
		}
		for end := e.Work() + engine.TurnSize; len(names) > 0 && e.Work() < end; names = names[1:] {
			declare(e, kind, names[0])
		}
		return len(names) > 0, nil
	}
	_ = c.Operator().inSlices(context.Background(), sliced{hold: hold, after: c.WaitForRoom})
}

// declare is for the start of a run, when no client waits for the lock.
func (c *Core) declare() {
	settings := c.settings.Load()
	for kind, names := range [...][]string{broker.Queue: settings.Queues, broker.Topic: settings.Topics} {
		for _, name := range names {
			declare(c.engine, broker.Kind(kind), name)
		}
	}
}

func declare(e *engine.Engine, kind broker.Kind, name string) {
	_ = e.Declare(kind, name) // it refuses only names that a configuration may not have
}
