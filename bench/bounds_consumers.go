package main

import (
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/client"
	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/amqp"
)

// loadedDiskAllowance is the disk use that does not follow live data while the broker is under load.
const loadedDiskAllowance = 320 * mib

// closedWindow sends a ten-byte message to a stalled consumer for each MiB that passes through another queue.
func closedWindow(t *trial) {
	const busySize, stride, busyBacklog = 8 * kib, mib / (8 * kib), 1000
	t.start(`disk = "512MiB"`)
	count := t.scaled(1000)
	trickle, busy := newLedger(count), newLedger(count*stride)
	stalled := t.attachReceiver("trickle", 0, uint32(count))
	held, passed := newArrivals(trickle), t.consume("busy", newArrivals(busy))
	stalled.take(held.consumer())
	var disk float64
	t.watch("trickle", func() {
		small, large := sized(10), sized(busySize)
		t.offer(t.ctx, t.sender(t.connect(), "trickle"), trickle, 0, count, func(index int) client.Message {
			t.await(owed, index*stride, busy.answered)
			return small(index)
		})
		t.offer(t.ctx, t.sender(t.connect(), "busy"), busy, 0, count*stride, func(index int) client.Message {
			t.await(owed, index-busyBacklog, func() int { return passed.count() + busy.count(refused) })
			return large(index)
		})
		t.await(owed, count+count*stride, func() int {
			t.pause(100 * time.Millisecond)
			used, err := diskUse(t.broker.data())
			t.check(err)
			disk = max(disk, used)
			return trickle.answered() + busy.answered()
		})
	})
	t.watch("open the window", func() {
		stalled.say(&amqp.Flow{IncomingWindow: wideWindow, OutgoingWindow: wideWindow})
		t.audit(held, passed)
	})
	t.noteRefusal(busy.firstReason())
	t.report.atMost("Disk", disk, 2*busyBacklog*busySize+loadedDiskAllowance, size)
	t.report.atMost("Sends refused", float64(trickle.count(refused)+busy.count(refused)+t.refused), 0, digits)
}

// publishBeside publishes to a topic that has stalled subscribers, and audits one more subscriber, which keeps up.
func (t *trial) publishBeside(topic string, count, bytes int) {
	receiver := t.receiver(t.connect(), topic, &client.ReceiverOptions{Prefetch: 1000})
	l := t.publish(topic, count, sized(bytes))
	healthy := newArrivals(l)
	t.collect(receiver, healthy)
	t.audit(healthy)
	t.taken(l)
}

func neverReading(t *trial) {
	t.start("")
	count := t.scaled(10_000)
	var subscribers []*scripted
	for range t.scaled(200) {
		s := t.attachReceiver("topic://news", wideWindow, uint32(count))
		t.check(s.socket.SetReadBuffer(64 * kib))
		subscribers = append(subscribers, s)
	}
	t.watch("publish", func() {
		t.publishBeside("topic://news", count, kib)
		t.linger(2 * time.Second)
	})
	t.watchDeaths(subscribers)
	t.othersGoOn()
}

func neverSettling(t *trial) {
	t.start("")
	credit := t.scaled(1000)
	subscribers := make([]*scripted, t.scaled(1000))
	var delivered atomic.Int64
	for index := range subscribers {
		subscribers[index] = t.attachReceiver("topic://news", wideWindow, uint32(credit))
		subscribers[index].take(func(uint64) { delivered.Add(1) })
	}
	t.watch("publish", func() {
		t.publishBeside("topic://news", credit, 100)
		all := credit * len(subscribers)
		unsettled := t.await(optional, all, func() int { return int(delivered.Load()) })
		t.report.figure("Delivered", float64(unsettled), outOf(all))
	})
	t.watchDeaths(subscribers)
	t.othersGoOn()
}

func (t *trial) watchDeaths(subscribers []*scripted) {
	t.watch("the subscribers die", func() {
		for _, s := range subscribers {
			s.die()
		}
		t.linger(time.Second)
	})
}

func deadConsumer(t *trial) {
	t.start("")
	var l *ledger
	t.run("fill", func() { l = t.publish("work", t.scaled(1_200_000), sized(10)) })
	t.taken(l)
	stored := l.count(confirmed)
	var greedy *scripted
	t.watch("take", func() {
		greedy = t.attachReceiver("work", wideWindow, uint32(stored))
		held := newArrivals(l)
		greedy.take(held.consumer())
		t.await(owed, 1, held.count)
		t.report.figure("Delivered", float64(t.await(optional, stored, held.count)), digits)
	})
	t.watch("die", func() {
		greedy.die()
		t.awaitQueue(owed, "work", 0, func(q api.Queue) int64 { return -q.InFlight })
	})
	t.watch("drain", func() { t.audit(t.consume("work", newArrivals(l))) })
}
