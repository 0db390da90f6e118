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
}

func (p *pull) end() {
	if p.timer != nil {
		p.timer.Stop()
	}
	*p = pull{}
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
	k.pull.end()
	k.pull = pull{waits: true, isDue: request.Timeout < 0}
	if request.Timeout > 0 {
		k.expirePullIn(time.Duration(min(request.Timeout, maxPullTimeout.Milliseconds())) * time.Millisecond)
	}
	if k.active {
		k.flowSoon()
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
