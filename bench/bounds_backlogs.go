package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/towline-mq/towline/client"
	"github.com/towline-mq/towline/internal/admin/api"
)

// expiringBacklog fills the broker with messages that all expire at one moment.
func expiringBacklog(t *trial) {
	t.start("[[policy]]\nmatch = 'work'\nexpiry_queue = 'expired'")
	// How long a fill takes depends on the machine, so a first one is timed and deleted.
	began := time.Now()
	t.run("time a fill", func() { t.fillToTheLimit("work", began.Add(time.Hour)) })
	life := time.Since(began)*3/2 + 2*time.Second
	t.run("delete it", func() {
		_, err := t.broker.request(t.ctx, http.MethodDelete, "/api/v1/queues/work")
		t.check(err)
		t.awaitCalm()
	})
	expiry := time.Now().Add(life)
	var l *ledger
	t.run("fill", func() { l = t.fillToTheLimit("work", expiry) })
	stored := l.count(confirmed)
	t.report.figure("Messages", float64(stored), digits)
	t.pause(time.Until(expiry) - 200*time.Millisecond)
	t.watch("expire", func() {
		t.pause(time.Until(expiry))
		t.awaitQueue(optional, "work", 0, func(q api.Queue) int64 { return -q.Depth.Depth })
	})
	t.watch("drain", func() {
		a := newArrivals(l)
		a.series = unordered // their times to live are rounded
		t.audit(t.consume("expired", a))
	})
}

// fillToTheLimit sends messages that expire at a time, until the broker refuses one.
func (t *trial) fillToTheLimit(queue string, expiry time.Time) *ledger {
	const leastCost = 32 // of a message, so that the limit is reached before the count
	count := t.scaled(int(t.limit / leastCost))
	ctx, stop := context.WithDeadline(t.ctx, expiry.Add(-500*time.Millisecond))
	defer stop()
	l := newLedger(count)
	t.offer(ctx, t.sender(t.connect(), queue), l, 0, count, func(int) client.Message {
		if l.count(refused) > 0 {
			stop()
		}
		return client.Message{TimeToLive: max(time.Until(expiry), time.Millisecond)}
	})
	t.await(owed, count, func() int {
		if ctx.Err() != nil && l.count(unanswered) == 0 {
			return count
		}
		return l.answered()
	})
	if l.count(refused) == 0 && l.answered() < count {
		t.report.miss("At the limit", "no, the fill took too long", "yes")
	}
	t.noteRefusal(l.firstReason())
	return l
}

// crashWithBacklogs kills the broker when each subscriber is a third of the way through its backlog.
func crashWithBacklogs(t *trial) {
	t.start("")
	groups, count := t.scaled(200), t.scaled(15_000)
	t.subscribeAll(groups, noSelector)
	l := t.store(wideAddress, count, sized(100))
	done := count / 3
	t.watch("work", func() {
		finished := make(chan struct{}, groups)
		for index := range groups {
			receiver := t.receiver(t.connect(), wideGroup(index), &client.ReceiverOptions{Prefetch: 1000})
			t.spawn(func() {
				t.take(receiver, done)
				finished <- struct{}{}
			})
		}
		if got := t.await(4*owed, groups, func() int { return len(finished) }); got < groups {
			t.check(fmt.Errorf("only %d of %d subscribers got their messages", got, groups))
		}
		t.awaitCalm()
	})
	before := ask[api.Status](t, "status").IndexBytes
	t.crash()
	after := ask[api.Status](t, "status").IndexBytes
	t.watch("restarted", func() {
		sends := t.publish(unrelatedQueue, t.scaled(1000), sized(100))
		t.report.figure("Index after the restart", float64(after), func(bytes float64) string {
			return size(bytes) + ", from " + size(float64(before))
		})
		t.report.atMost("Sends refused", float64(sends.count(refused)), 0, digits)
		l.excuse(done) // the crash may have lost their acknowledgements
		t.auditEnds(groups, l)
	})
}
