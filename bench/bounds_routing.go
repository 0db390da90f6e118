package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/towline-mq/towline/client"
)

// startRoute runs a hub with one subscriber to every topic under a prefix, and a site that forwards to it. Later
// clients connect to the site.
func (t *trial) startRoute(limits, prefix string) *client.Receiver {
	hub := t.start(limits)
	subscriber := t.receiver(t.connect(), "topic://"+prefix+".*", &client.ReceiverOptions{Prefetch: 1000})
	t.start(fmt.Sprintf("%s\n[routing]\ntargets = [%q]", limits, hub.endpoint(0)))
	return subscriber
}

// sensorReadings composes messages that take turns among so many topics.
func sensorReadings(topics int) composer {
	return func(index int) client.Message { return client.Message{To: fmt.Sprint("topic://sensor.", index%topics)} }
}

func routedTopics(t *trial) {
	const rounds = 2
	subscriber := t.startRoute("", "sensor")
	topics, period := t.scaled(17_000), t.harness.scaledTime(10*time.Second)
	l := newLedger(rounds * topics)
	a := newArrivals(l)
	a.series = func(index int) int { return index % topics }
	t.collect(subscriber, a)
	sender := t.sender(t.connect(), "")
	var due time.Time
	for round := range rounds {
		t.watch(fmt.Sprint("round ", round+1), func() {
			t.pause(time.Until(due))
			due = time.Now().Add(period)
			t.offer(t.ctx, sender, l, round*topics, (round+1)*topics, sensorReadings(topics))
			t.await(owed, (round+1)*topics, l.answered)
			t.await(period/2, l.count(confirmed), a.count)
		})
	}
	// Counted now, because once the site falls silent, a link that one topic gives up can serve another.
	t.report.atMost("Topics that were sent to and got nothing", float64(a.seriesStarved()), 0, digits)
	t.noteRefusal(l.firstReason())
	t.taken(l)
	t.watch("the rest", func() { t.audit(a) })
}

// routedNames returns the CPU time that both brokers take to pass one message on each of so many topics.
func routedNames(t *trial, topics int) (cpu float64) {
	subscriber := t.startRoute("", "sensor")
	return t.watch("publish", func() {
		l := t.publish("", topics, sensorReadings(topics))
		a := newArrivals(l)
		a.series = unordered // each has its own topic
		t.collect(subscriber, a)
		t.audit(a)
		t.report.atMost("Sends refused", float64(l.count(refused)), 0, digits)
	})
}

// shortLivedTopics uses each topic for one message, and deletes it once that has arrived.
func shortLivedTopics(t *trial) {
	subscriber := t.startRoute("max_destinations = 200", "job")
	count := t.scaled(1000)
	l := newLedger(count)
	a := newArrivals(l)
	a.series = unordered
	t.collect(subscriber, a)
	sender := t.sender(t.connect(), "")
	t.watch("use and delete", func() {
		for index := range count {
			name := fmt.Sprint("job.", index)
			l.noteSend()
			err := sender.Send(t.ctx, &client.Message{ID: uint64(index), To: "topic://" + name})
			l.noteAnswer(index, err)
			if !t.granted(err) || t.await(owed, index+1, a.count) <= index {
				return
			}
			_, err = t.broker.request(t.ctx, http.MethodDelete, "/api/v1/topics/"+name)
			t.check(err)
		}
	})
	t.report.atLeast("Topics used", float64(a.count()), float64(count), outOf(count))
	t.audit(a)
}
