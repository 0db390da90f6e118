package route

import (
	"fmt"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
)

// lane is what a forwarder knows of one of the core's lanes, from one link to the next.
type lane struct {
	*forwarder
	address broker.Address
	// pending is set from the core's offer until the lane has a consumer.
	pending bool
	// queued says that it waits for its turn at a link.
	queued  bool
	current *outlet
	resting bool
	// rest is how long it waited after its last refusal, or 0 if there has been none.
	rest    time.Duration
	stalled bool
	logged  string
	used    bool // since the last sweep
}

func (l *lane) target() string { return l.address.Kind.Prefixed(l.address.Name) }

// proceed asks for a link, if it is time to.
func (l *lane) proceed() {
	if !l.pending || l.queued || l.current != nil || l.resting || l.client.Leaving() {
		return
	}
	l.queued = true
	l.turns.request(l)
}

// attach implements claimant. The link is this side's own, so it takes none of those that the peer is allowed.
func (l *lane) attach(held *turn) (attached holder) {
	reserved, refusal := reserveLink(l.client, l.turns.open)
	if refusal != nil {
		l.turns.putBack(l, l.turns.open)
		return nil
	}
	l.queued = false
	l.attaches++
	l.wire.ExemptLinks(1)
	link, err := l.session.Attach(amqp.Attach{
		Name: fmt.Sprint("lane-", l.attaches), Role: amqp.Sender, SenderSettleMode: amqp.SendUnsettled,
		Source: &amqp.Source{}, Target: &amqp.Target{Address: l.target()}, DesiredCapabilities: []amqp.Symbol{routeLink},
	})
	if err != nil {
		l.wire.ExemptLinks(-1)
		l.client.Unreserve(reserved)
		l.stall(err.Error())
		l.retry(false)
		return nil
	}
	l.current = &outlet{Outlet: amqpfront.Outlet{Link: link}, lane: l, turn: held, reserved: reserved, cautious: l.rest > 0}
	link.Context = l.current
	return l.current
}

// moveOn follows a link that has ended with no fault. A lane with nothing to remember is forgotten at once.
func (l *lane) moveOn() {
	l.rest = 0
	if l.pending || l.logged != "" {
		l.proceed()
	} else {
		delete(l.lanes, l.address)
	}
}

func (l *lane) stall(cause string) {
	l.stalled = true
	l.client.Tell(core.StallLane{Address: l.address, Cause: cause})
	l.warn("a target takes nothing for a destination for now", cause)
}

func (l *lane) unstall() {
	if l.stalled {
		l.stalled = false
		l.client.Tell(core.StallLane{Address: l.address})
	}
}

func (l *lane) warn(text, cause string) {
	if cause != l.logged {
		l.logged = cause
		l.client.Logger().Warn(text, "target", l.peerName, "destination", l.target(), "cause", cause)
	}
}

func (l *lane) retry(progressed bool) {
	if progressed {
		l.rest = 0
	}
	l.rest = min(max(2*l.rest, shortestRest), longestRest)
	l.resting = true
	l.client.After(l.rest, func() {
		l.resting = false
		l.proceed()
	})
}
