package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/client"
	"github.com/towline-mq/towline/internal/admin/api"
)

const (
	wideAddress       = "topic://wide"
	wideSubscriptions = 2000
	wideBurst         = 5000
)

// alone runs work on one broker with no further settings.
func alone(work func(*trial)) func(*trial) {
	return func(t *trial) {
		t.start("")
		work(t)
	}
}

// clustered runs work on a cluster, and counts the elections meanwhile.
func clustered(work func(*trial)) func(*trial) {
	return func(t *trial) {
		t.startCluster()
		before := ask[api.Cluster](t, "cluster").Term
		work(t)
		after := ask[api.Cluster](t, "cluster").Term
		t.report.atMost("Elections", float64(after-before), 0, digits)
	}
}

func wideGroup(index int) string { return fmt.Sprint(wideAddress, "::g", index) }

// subscribe makes consumer groups of the wide topic, whose consumers ask for nothing yet. It returns those consumers,
// with nil for each that the broker refused.
func (t *trial) subscribe(count int, selector func(index int) string) []*client.Receiver {
	const atOnce = 16 // each attach waits for a sync
	connection := t.connect()
	receivers, refusals := make([]*client.Receiver, count), make([]error, count)
	var answered atomic.Int64
	for first := range atOnce {
		t.spawn(func() {
			for index := first; index < count; index += atOnce {
				options := &client.ReceiverOptions{Selector: selector(index)}
				receivers[index], refusals[index] = connection.NewReceiver(t.ctx, wideGroup(index), options)
				if !isRefusal(refusals[index]) {
					t.check(refusals[index])
				}
				answered.Add(1)
			}
		})
	}
	if got := t.await(owed, count, func() int { return int(answered.Load()) }); got < count {
		t.check(fmt.Errorf("only %d of %d attaches were answered", got, count))
	}
	for _, refusal := range refusals {
		if refusal != nil {
			t.noteRefusal(refusal.Error())
		}
	}
	return receivers
}

// subscribeAll is subscribe where the broker has room for all.
func (t *trial) subscribeAll(count int, selector func(index int) string) {
	t.run("subscribe", func() { t.subscribe(count, selector) })
	if t.reason != "" {
		t.check(fmt.Errorf("a subscription was refused: %s", t.reason))
	}
}

func noSelector(int) string { return "" }

// auditEnds audits the first and the last of the wide topic's groups.
func (t *trial) auditEnds(groups int, l *ledger) {
	first := t.consume(wideGroup(0), newArrivals(l))
	if groups == 1 {
		t.audit(first)
		return
	}
	t.audit(first, t.consume(wideGroup(groups-1), newArrivals(l)))
}

func wideTopic(t *trial) {
	groups := t.scaled(wideSubscriptions)
	t.subscribeAll(groups, noSelector)
	t.watch("publish", func() {
		l := t.publish(wideAddress, t.scaled(wideBurst), sized(1))
		t.taken(l)
		t.auditEnds(groups, l)
	})
}

// likeFilters has patterns that start with a wildcard, so that no index of prefixes spares their evaluation.
func likeFilters(t *trial) {
	t.subscribeAll(t.scaled(wideSubscriptions), func(index int) string { return fmt.Sprintf("path LIKE '%%/item-%d/%%'", index) })
	message := client.Message{Body: []byte{0}, Properties: map[string]any{"path": "/shop/north/orders/item-none/new"}}
	t.watch("publish", func() {
		count := t.scaled(wideBurst)
		l := t.publish(wideAddress, count, func(int) client.Message { return message })
		t.report.atLeast("Sends taken", float64(l.count(confirmed)), float64(count), digits)
	})
	t.othersGoOn()
}

// commit sends messages in one transaction. While the broker refuses it, it tries again with half as many, so that a
// large commit is measured either way. It returns the ledger of the last attempt.
func (t *trial) commit(address string, full int, compose composer) *ledger {
	connection := t.connect()
	sender := t.sender(connection, address)
	count := full
	err := t.attemptCommit(connection, sender, count, compose)
	for isRefusal(err) && count > 1 {
		t.noteRefusal(err.Error())
		count /= 2
		err = t.attemptCommit(connection, sender, count, compose)
	}
	l := newLedger(count)
	if err != nil {
		t.report.miss("Committed", err.Error(), "a commit or a refusal")
		return l
	}
	for index := range count {
		l.noteSend()
		l.noteAnswer(index, nil)
	}
	t.report.figure("Committed", float64(count), outOf(full))
	return l
}

func (t *trial) attemptCommit(connection *client.Connection, sender *client.Sender, count int, compose composer) error {
	ctx, giveUp := context.WithCancelCause(t.ctx)
	defer giveUp(nil)
	watchdog := time.AfterFunc(2*owed, func() { giveUp(errors.New("the broker stopped answering")) })
	defer watchdog.Stop()
	transaction, err := connection.Begin(ctx)
	t.check(err)
	t.watch(fmt.Sprint("stage ", digits(float64(count))), func() {
		for index := 0; index < count && err == nil; index++ {
			message := compose(index)
			message.ID = uint64(index)
			err = transaction.Send(ctx, sender, &message)
			watchdog.Reset(2 * owed)
		}
	})
	// After a failed send, Commit rolls back and returns that failure.
	t.watch(fmt.Sprint("commit ", digits(float64(count))), func() {
		err = transaction.Commit(ctx)
		t.awaitCalm()
	})
	return err
}

func largeCommit(t *trial) {
	groups := t.scaled(100_000)
	l := t.commit("work", t.scaled(million), func(index int) client.Message {
		return client.Message{Group: fmt.Sprint(index % groups)}
	})
	t.watch("drain", func() {
		a := newArrivals(l)
		a.series = func(index int) int { return index % groups }
		t.audit(t.consume("work", a))
	})
}

func wideCommit(t *trial) {
	groups := t.scaled(wideSubscriptions)
	t.subscribeAll(groups, noSelector)
	l := t.commit(wideAddress, t.scaled(wideBurst), sized(1))
	t.watch("drain two", func() { t.auditEnds(groups, l) })
}
