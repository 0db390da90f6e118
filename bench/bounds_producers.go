package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/client"
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/load"
)

// halfSent has every connection stop inside a message, and then finish it.
func halfSent(t *trial) {
	t.start("")
	count := t.scaled(3000)
	l, body := newLedger(count), make([]byte, 90_000)
	producers := make([]*scripted, count)
	t.watch("connect", func() {
		for index := range producers {
			producers[index] = t.attach(wideWindow, &amqp.Attach{Role: amqp.Sender, Source: new(amqp.Source), Target: &amqp.Target{Address: "work"}})
		}
	})
	var stopped atomic.Int64
	stop, resume := context.WithCancel(t.ctx)
	defer resume()
	t.watch("stop", func() {
		for index, s := range producers {
			t.spawn(func() {
				s.sendWithPause(l, index, body, func() {
					stopped.Add(1)
					<-stop.Done()
				})
			})
		}
		t.await(optional, count, func() int { return int(stopped.Load()) })
		t.awaitCalm()
	})
	t.watch("finish", func() {
		resume()
		t.await(owed, count, l.answered)
	})
	t.noteRefusal(l.firstReason())
	t.taken(l)
	t.report.atMost(unansweredFigure, float64(count-l.answered()), 0, digits)
	t.watch("drain", func() {
		a := newArrivals(l)
		a.series = unordered // each has its own producer
		t.audit(t.consume("work", a))
	})
	t.othersGoOn()
}

// sendWithPause sends one of a ledger's messages, and calls wait before its last KiB.
func (s *scripted) sendWithPause(l *ledger, index int, body []byte, wait func()) {
	l.noteSend()
	err := s.awaitCredit()
	if err == nil {
		head, tail := s.split(encodeMessage(uint64(index), body), index%2 == 0)
		// If a write fails, the broker has hung up, and its reason waits to be read.
		_, _ = s.socket.Write(head)
		wait()
		_, _ = s.socket.Write(tail)
		err = s.awaitOutcome()
	}
	var refusal *amqp.Error
	if !errors.As(err, &refusal) {
		s.trial.check(err)
	}
	l.noteAnswer(index, err)
}

// split frames the link's first message, and cuts off its last KiB: inside its only frame, or as a second frame.
func (s *scripted) split(message []byte, insideFrame bool) (head, tail []byte) {
	transfer := &amqp.Transfer{HasDeliveryID: true, HasMessageFormat: true, DeliveryTag: []byte{0}, More: !insideFrame}
	if insideFrame {
		frame := s.encode(amqp.Frame{Body: transfer, Payload: message})
		cut := len(frame) - kib
		return frame[:cut], slices.Clone(frame[cut:])
	}
	cut := len(message) - kib
	head = s.encode(amqp.Frame{Body: transfer, Payload: message[:cut]})
	return head, s.encode(amqp.Frame{Body: new(amqp.Transfer), Payload: message[cut:]})
}

const manyBlockedSends = 80_000

// blockedSends has sends wait on a full queue, the last in a transaction, and then drains the queue. It returns the CPU
// time of all that, with one unrelated send for every 40 that wait.
func blockedSends(t *trial, waiting int) (cpu float64) {
	const room, perProducer = 100, 4000
	t.start(fmt.Sprintf("[[policy]]\nmatch = 'full'\nmax_messages = %d", room))
	bystander := t.sender(t.connect(), "other")
	sendSingly := func() {
		for range waiting/40 + 1 {
			if !t.granted(bystander.Send(t.ctx, new(client.Message))) {
				t.refused++
			}
		}
	}
	usual := t.run("unrelated sends before", sendSingly)
	count := room + waiting
	l := newLedger(count + 1) // the last is the transaction's
	cpu = t.watch("block", func() {
		for first := 0; first < count; first += perProducer {
			t.offer(t.ctx, t.sender(t.connect(), "full"), l, first, min(first+perProducer, count), sized(100))
		}
		t.await(optional, count, l.sent)
		t.awaitCalm()
		t.report.figure("Sends waiting", float64(l.count(unanswered)), outOf(waiting))
		t.commitInBackground("full", l, count)
		t.awaitCalm()
	})
	beside := t.run("unrelated sends beside them", sendSingly)
	t.report.atMost("CPU time of an unrelated send, against none waiting", beside/usual, 2, times)
	cpu += beside + t.watch("drain", func() {
		a := newArrivals(l)
		a.series = func(index int) int { return index/perProducer + index/count }
		t.consume("full", a)
		t.await(owed, count+1, l.answered)
		t.audit(a)
	})
	t.noteRefusal(l.firstReason())
	t.report.atMost(unansweredFigure, float64(count+1-l.answered()), 0, digits)
	t.othersGoOn()
	return cpu
}

// commitInBackground sends one of a ledger's messages in a transaction of its own.
func (t *trial) commitInBackground(address string, l *ledger, index int) {
	connection := t.connect()
	sender := t.sender(connection, address)
	transaction, err := connection.Begin(t.ctx)
	t.check(err)
	l.noteSend()
	t.spawn(func() {
		t.check(transaction.Send(t.ctx, sender, &client.Message{ID: uint64(index)}))
		err := transaction.Commit(t.ctx)
		if !isRefusal(err) {
			t.check(err)
		}
		l.noteAnswer(index, err)
	})
}

// nonPersistentBeside times single sends of both kinds beside a stream that keeps the journal syncing. A non-persistent
// send that waited for those syncs would take about as long as a persistent one.
func nonPersistentBeside(t *trial) {
	t.start("")
	quick, stored := t.newProbe("--non-persistent"), t.newProbe()
	var alone, beside, persistent reading
	t.run("alone", func() { alone = t.timeSends(quick, func() { t.linger(time.Second) }) })
	stream := t.harness.standard("stream")
	stream.Duration = t.harness.scaledTime(4 * time.Second)
	t.watch("beside the stream", func() {
		persistent = t.timeSends(stored, func() {
			beside = t.timeSends(quick, func() {
				_, err := load.Run(t.ctx, t.broker.aim(stream))
				t.check(err)
			})
		})
	})
	t.report.figure("Median", beside.P50, func(p50 float64) string { return seconds(p50) + ", and " + seconds(alone.P50) + " alone" })
	t.report.figure("p99", beside.P99, seconds)
	t.report.atMost("Median, against a persistent send's", beside.P50/persistent.P50, 0.5, percent)
}

func (t *trial) timeSends(p *probe, work func()) reading {
	t.check(p.start())
	work()
	r, err := p.stop()
	t.check(err)
	return r
}
