package gateway

import (
	"math/rand/v2"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// halfNumbers starts the range of half messages' numbers. A client takes one for a position, and no position comes so far.
const halfNumbers = 1 << 62

// Half is a half message on its way in: a branch of one send, which any client of its user can end by its ID.
type Half struct {
	ID broker.HalfID
	// Transaction is for the send. It is as Join gives it.
	Transaction *Transaction
}

// BeginHalf opens a half message for a producer group. Prepare or EndHalf must follow.
func (c *Client) BeginHalf(group string) (Half, *broker.Error) {
	// Random numbers need no log, and stay apart across runs and leaders.
	id := broker.HalfID{Group: group, Number: halfNumbers + rand.Uint64N(halfNumbers)}
	joined, refusal := c.join(id.String(), 0, func(BranchEnd) {})
	return Half{id, joined}, refusal
}

// Prepare calls then once the half message is stored. If it is still in doubt after a while, a Checker of its group is asked.
func (h Half) Prepare(topic string, checkAfter time.Duration, then func(*broker.Error)) {
	c := h.Transaction.client
	request := core.PrepareHalf{Name: h.ID.String(), Half: core.Half{Topic: topic, CheckAfter: checkAfter.Milliseconds()}}
	request.Token = c.commands.await(func(answer *core.Answer) { then(answer.Err) })
	c.intake.afterUploads(func() { c.commands.tell(request) })
}

// EndHalf commits or rolls back, and calls then once that is stored. It succeeds for a half message that has
// ended, whichever way, since a producer repeats its decision whenever a check has crossed it.
func (c *Client) EndHalf(id broker.HalfID, commit bool, then func(*broker.Error)) {
	step := core.RollBack
	if commit {
		step = core.CommitPrepared
	}
	c.stepNamed(id.String(), step, func(answer *core.Answer) {
		if answer.Err != nil && answer.Err.Code == broker.UnknownTransaction {
			then(nil)
		} else {
			then(answer.Err)
		}
	})
}
