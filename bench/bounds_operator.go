package main

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"syscall"
	"time"

	"github.com/towline-mq/towline/client"
	"github.com/towline-mq/towline/internal/admin/api"
)

const (
	manyQueues = 100_000
	// The default would leave no room for the probe's queue.
	moreDestinations = "max_destinations = 110000"
)

// makeQueues leaves one message in each.
func (t *trial) makeQueues(count int) {
	t.store("", count, func(index int) client.Message { return client.Message{To: fmt.Sprint("queue://idle.", index)} })
}

// idleQueues returns the share of a core that the broker uses while nothing is asked of it.
func idleQueues(t *trial, queues int) (share float64) {
	t.start(moreDestinations)
	t.makeQueues(queues)
	t.linger(3 * time.Second)                       // the work that the last message left, such as a checkpoint, is not idling
	window := t.harness.scaledTime(6 * time.Second) // three of the broker's samples
	share = t.run("rest", func() { t.pause(window) }) / window.Seconds()
	t.report.atMost("Share of one core", share, 0.01, percent)
	return share
}

func reloadWithQueues(t *trial) {
	b := t.start(moreDestinations)
	t.makeQueues(t.scaled(99_000))
	t.watch("rest", func() { t.linger(4 * time.Second) })
	for index, step := range []struct{ name, settings string }{
		{"reload the same file", ""},
		{"reload a new policy for all", "[[policy]]\nmatch = 'idle.#'\nmax_deliveries = 5\nmax_messages = 1000"},
	} {
		t.check(b.configure(t.config(moreDestinations + "\n" + step.settings)))
		t.watch(step.name, func() {
			t.check(b.process.command.Process.Signal(syscall.SIGHUP))
			if t.await(owed, index+1, t.reloads) <= index {
				t.check(fmt.Errorf("the broker did not reload within %v", owed))
			}
			t.awaitCalm()
		})
	}
	t.watch("status, queues and metrics", func() {
		ask[api.Status](t, "status")
		ask[api.Page[api.Queue]](t, "queues")
		_, err := b.get(t.ctx, "/metrics")
		t.check(err)
	})
	t.othersGoOn()
}

// reloads counts them in the broker's log.
func (t *trial) reloads() int {
	log, err := os.ReadFile(t.broker.process.log)
	t.check(err)
	return bytes.Count(log, []byte("reloaded"))
}

func groupsPage(t *trial) {
	t.start("")
	t.store("work", t.scaled(500_000), func(index int) client.Message { return client.Message{OrderingGroup: fmt.Sprint("account-", index)} })
	t.watch("five pages", func() {
		var page api.Page[api.Group]
		for range 5 {
			ask[api.Queue](t, "queues/work")
			page = ask[api.Page[api.Group]](t, "queues/work/groups?kind=ordering&limit=100&after="+url.QueryEscape(page.Next))
		}
		t.report.atLeast("Groups on the last page", float64(len(page.Items)), 100, digits)
	})
	t.othersGoOn()
}
