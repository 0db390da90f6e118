package core

import "github.com/towline-mq/towline/internal/engine"

// What is said of half messages.

type (
	Half          = engine.Half
	ProducerGroup = engine.ProducerGroup
	HalfCheck     = engine.HalfCheck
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

// DueProducerGroups returns those that may have a half message due for a check.
func (c *Core) DueProducerGroups() (due []ProducerGroup) {
	c.do(func(e *engine.Engine) { due = e.DueProducerGroups() })
	return due
}

// TakeHalfChecks returns some of a group's half messages that are due for a check, and counts them as checked.
func (c *Core) TakeHalfChecks(of ProducerGroup) (checks []HalfCheck) {
	c.do(func(e *engine.Engine) { checks = e.TakeHalfChecks(of) })
	return checks
}
