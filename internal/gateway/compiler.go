package gateway

import (
	"errors"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/filter"
)

// textCopies is how often a filter's text is kept until its consumer is answered, besides in the
// filter: by the front end, which repeats it in the answer, and in the subscription's record.
const textCopies = 2

// compiler reads a client's selectors, which takes too long for the core to do. Each is charged from
// before it is compiled until the core has answered. The core charges those that it keeps.
type compiler struct {
	memory  *budget.Budget
	account *budget.Account
	// all is what the gateway's clients have been charged together.
	all *atomic.Int64
}

// compile returns a selector and its charge, which the caller releases.
func (c *compiler) compile(text, dialect string) (selector *filter.Filter, charged int64, refusal *broker.Error) {
	selector, err := filter.CompileWithin(text, dialect, func(bytes int64) bool {
		charged += bytes
		return c.take(bytes)
	})
	var kept int64
	if selector != nil {
		kept = selector.Memory() + textCopies*int64(len(text))
	}
	c.release(charged - kept)
	switch {
	case errors.Is(err, filter.ErrNoMemory):
		return nil, 0, broker.Refuse(broker.LimitExceeded,
			"the filter needs more than %d KiB, which the broker's memory limit (limits.memory) does not leave", charged>>10)
	case err != nil:
		return nil, 0, broker.Refuse(broker.Invalid, "%v", err)
	default:
		return selector, kept, nil
	}
}

// take charges more, and reports whether that fits. Filters on their way may have half of the free memory. So
// that consumers can return to a full broker, they may always have an eighth of the capacity, and each client a little.
func (c *compiler) take(bytes int64) bool {
	all := c.all.Add(bytes)
	c.account.Add(budget.Filters, bytes)
	return all <= max(c.memory.Free(), c.memory.Capacity/8) || c.account.Held(budget.Filters) <= budget.Allowance
}

func (c *compiler) release(bytes int64) {
	c.all.Add(-bytes)
	c.account.Add(budget.Filters, -bytes)
}

// close releases the selectors that the core will not answer for.
func (c *compiler) close() { c.release(c.account.Held(budget.Filters)) }
