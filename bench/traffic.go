package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/towline-mq/towline/client"
)

// fate is what the broker said to a send.
type fate uint8

const (
	unanswered fate = iota
	confirmed
	refused
)

// ledger records the fates of a run of messages, each of which has its index as its id. Any goroutine may use it.
type ledger struct {
	mutex  sync.Mutex
	fates  []fate
	counts [refused + 1]int // of the messages that were sent
	reason string           // of the first refusal
}

func newLedger(count int) *ledger { return &ledger{fates: make([]fate, count)} }

func isRefusal(err error) bool {
	var refusal *client.Error
	return errors.As(err, &refusal)
}

func (l *ledger) noteSend() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.counts[unanswered]++
}

// noteAnswer takes nil for a confirmation.
func (l *ledger) noteAnswer(index int, refusal error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.fates[index] = confirmed
	if refusal != nil {
		l.fates[index], l.reason = refused, cmp.Or(l.reason, refusal.Error())
	}
	l.counts[unanswered]--
	l.counts[l.fates[index]]++
}

func (l *ledger) count(fates ...fate) (sum int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, each := range fates {
		sum += l.counts[each]
	}
	return sum
}

func (l *ledger) sent() int { return l.count(unanswered, confirmed, refused) }

func (l *ledger) answered() int { return l.count(confirmed, refused) }

func (l *ledger) firstReason() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.reason
}

// excuse lets the first so many messages arrive or not.
func (l *ledger) excuse(count int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for index, each := range l.fates[:count] {
		l.counts[each]--
		l.counts[unanswered]++
		l.fates[index] = unanswered
	}
}

// composer makes the message with an index, but for its id.
type composer func(index int) client.Message

// sized composes messages with bodies of one size.
func sized(bytes int) composer {
	body := any(make([]byte, bytes))
	return func(int) client.Message { return client.Message{Body: body} }
}

func (t *trial) sender(connection *client.Connection, address string) *client.Sender {
	sender, err := connection.NewSender(t.ctx, address)
	t.check(err)
	return sender
}

// offer pipelines the ledger's messages from first up to end in the background, as fast as the broker allows, until
// ctx ends. Their answers are recorded for as long as the trial lasts.
func (t *trial) offer(ctx context.Context, sender *client.Sender, l *ledger, first, end int, compose composer) {
	pending := make(chan *client.Confirmation, 8192)
	t.spawn(func() {
		defer close(pending)
		for index := first; index < end && ctx.Err() == nil; index++ {
			message := compose(index)
			message.ID = uint64(index)
			confirmation, err := sender.SendAsync(ctx, &message)
			if err != nil && ctx.Err() != nil {
				return
			}
			t.check(err)
			l.noteSend()
			select {
			case pending <- confirmation:
			case <-t.ctx.Done():
			}
		}
	})
	t.spawn(func() {
		index := first
		for confirmation := range pending {
			err := confirmation.Wait(t.ctx)
			if !isRefusal(err) {
				t.check(err)
			}
			l.noteAnswer(index, err)
			index++
		}
	})
}

// publish pipelines messages on a new connection, and returns when all are answered or the broker answers no more.
func (t *trial) publish(address string, count int, compose composer) *ledger {
	ctx, stop := context.WithCancel(t.ctx)
	defer stop()
	l := newLedger(count)
	t.offer(ctx, t.sender(t.connect(), address), l, 0, count, compose)
	t.await(owed, count, l.answered)
	t.noteRefusal(l.firstReason())
	return l
}

// store is a step that publishes messages that the broker has room for.
func (t *trial) store(address string, count int, compose composer) (l *ledger) {
	t.run("fill", func() {
		l = t.publish(address, count, compose)
		if stored := l.count(confirmed); stored < count {
			t.check(fmt.Errorf("only %d of %d messages were stored: %s", stored, count, t.reason))
		}
		t.awaitCalm()
	})
	return l
}

func (t *trial) noteRefusal(reason string) { t.reason = cmp.Or(t.reason, reason) }

// arrivals records which of a ledger's messages have reached one queue's consumers. Any goroutine may use it.
type arrivals struct {
	ledger *ledger
	// series, unless it is nil, divides the messages into series that each keep their order. Otherwise all are one.
	series func(index int) int

	mutex    sync.Mutex
	seen     []bool
	distinct int
	faults   int
}

func newArrivals(l *ledger) *arrivals { return &arrivals{ledger: l, seen: make([]bool, len(l.fates))} }

// unordered makes each message a series of its own.
func unordered(index int) int { return index }

// consumer returns the function that takes the ids of one consumer's deliveries.
func (a *arrivals) consumer() func(id uint64) {
	latest := map[int]int{} // by series
	return func(id uint64) {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		if id >= uint64(len(a.seen)) || a.seen[id] {
			a.faults++
			return
		}
		index, series := int(id), 0
		if a.series != nil {
			series = a.series(index)
		}
		if index < latest[series] {
			a.faults++
		}
		a.seen[index], latest[series] = true, index
		a.distinct++
	}
}

func (a *arrivals) count() int {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.distinct
}

// seriesStarved counts the series that have a confirmed message, and of which nothing has come.
func (a *arrivals) seriesStarved() (count int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.ledger.mutex.Lock()
	defer a.ledger.mutex.Unlock()
	reached := map[int]bool{}
	for index, each := range a.ledger.fates {
		if series := a.series(index); each == confirmed {
			reached[series] = reached[series] || a.seen[index]
		}
	}
	for _, some := range reached {
		if !some {
			count++
		}
	}
	return count
}

// tally counts the messages with a fate that have come.
func (a *arrivals) tally(wanted fate) (count int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.ledger.mutex.Lock()
	defer a.ledger.mutex.Unlock()
	for index, each := range a.ledger.fates {
		if each == wanted && a.seen[index] {
			count++
		}
	}
	return count
}

// judge counts the messages that came twice or out of order, were confirmed and did not come, or were refused and came.
func (a *arrivals) judge() int {
	faults := a.ledger.count(confirmed) - a.tally(confirmed) + a.tally(refused)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return faults + a.faults
}

// collect accepts a receiver's messages in the background, for as long as the trial lasts.
func (t *trial) collect(receiver *client.Receiver, a *arrivals) {
	arrive := a.consumer()
	t.spawn(func() {
		for {
			delivery, err := receiver.Receive(t.ctx)
			t.check(err)
			id, numbered := delivery.ID.(uint64)
			if !numbered {
				t.check(errors.New("a message came without its id"))
			}
			arrive(id)
			if err := delivery.Accept(); !errors.Is(err, client.ErrFailedOver) {
				t.check(err)
			}
		}
	})
}

// consume is collect with a new connection.
func (t *trial) consume(address string, a *arrivals) *arrivals {
	t.collect(t.receiver(t.connect(), address, &client.ReceiverOptions{Prefetch: 1000, AsIs: true}), a)
	return a
}

// audit waits for every confirmed message, and counts the faults.
func (t *trial) audit(all ...*arrivals) {
	for _, a := range all {
		t.await(owed, a.ledger.count(confirmed), func() int { return a.tally(confirmed) })
	}
	t.pause(100 * time.Millisecond) // for a message too many
	for _, a := range all {
		t.audits++
		t.faults += a.judge()
	}
}

// taken reports how many of a ledger's messages the broker confirmed, where it is free to refuse some.
func (t *trial) taken(l *ledger) {
	t.report.figure("Sends taken", float64(l.count(confirmed)), outOf(len(l.fates)))
}

func outOf(all int) unit {
	return func(count float64) string { return digits(count) + " of " + digits(float64(all)) }
}
