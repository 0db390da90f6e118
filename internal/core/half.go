package core

import "github.com/towline-mq/towline/internal/engine"

// What is said of half messages.

type (
	Half      = engine.Half
	HalfAsker = engine.HalfAsker
	HalfCheck = engine.HalfCheck
)

// PrepareHalf is a StepBranch that prepares a half message. The Name is a broker.HalfID's.
type PrepareHalf struct {
	Name  string
	Half  Half
	Token uint64
}

func (r PrepareHalf) run(c *client) Answer {
	c.engine.PrepareHalf(c.caller(r.Token), r.Name, r.Half)
	return Answer{}
}

// HasHalves reports whether any half message is in doubt. It takes no lock.
func (c *Core) HasHalves() bool { return c.engine.HasHalves() }

// TakeHalfChecks returns some of the half messages that are due for a check, and counts them as checked.
func (c *Core) TakeHalfChecks(asker HalfAsker) (checks []HalfCheck) {
	c.do(func(e *engine.Engine) { checks = e.TakeHalfChecks(asker) })
	return checks
}
