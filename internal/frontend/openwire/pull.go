package openwirefront

import (
	"time"

	"github.com/towline-mq/towline/internal/openwire"
)

// maxPullTimeout keeps a timeout from overflowing.
const maxPullTimeout = 100 * 365 * 24 * time.Hour

// pull is a request for one message, from a consumer with no prefetch. The client has no timer of its own,
// so each is answered exactly once: by a message, or by a null when its time is up.
type pull struct {
	waits bool
	// isDue says that its time is up, so it takes only what is there now.
	isDue bool
	timer *time.Timer // or nil
	// timeout is the last request's, which outlasts its answer.
	timeout int64
}

func (p *pull) end() {
	if p.timer != nil {
		p.timer.Stop()
	}
	*p = pull{timeout: p.timeout}
}

func (all *consumers) pull(request *openwire.MessagePull) {
	c, k := all.conn, all.find(request.Consumer)
	c.answer(request.Header, nil)
	if k == nil || k.prefetch > 0 {
		return
	}
	if k.browses && !k.active && k.flows > 0 {
		k.dispatchNothing()
		return
	}
	k.startPull(request.Timeout)
}

func (k *consumer) startPull(timeout int64) {
	k.pull.end()
	k.pull = pull{waits: true, isDue: timeout < 0, timeout: timeout}
	if timeout > 0 {
		k.expirePullIn(time.Duration(min(timeout, maxPullTimeout.Milliseconds())) * time.Millisecond)
	}
	if k.active {
		k.flowSoon()
	}
}

// repeatPull follows a dispatch that the client has hidden as a duplicate. If that answered its last pull, the
// client goes on waiting and sends no other.
func (k *consumer) repeatPull(hidden int64) {
	isLast := k.ledger.numbered(hidden) != nil && k.ledger.from(hidden) == len(k.ledger.all)-1
	if k.prefetch == 0 && !k.pull.waits && isLast {
		k.startPull(k.pull.timeout)
	}
}

func (k *consumer) expirePullIn(timeout time.Duration) {
	var timer *time.Timer
	timer = k.all.conn.client.After(timeout, func() {
		if k.pull.timer == timer {
			k.pull.isDue = true
			k.flow()
		}
	})
	k.pull.timer = timer
}
