package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/client"
)

const (
	overlappingConsumers = 200
	overlappingBacklog   = 50_000
)

// overlappingSelectors has each consumer take all messages but its own node's, so that nearly all match each selector.
// It returns the CPU time from the first attach to the last delivery.
func overlappingSelectors(t *trial, consumers int) (cpu float64) {
	t.start("")
	l := t.store("work", t.scaled(overlappingBacklog), func(index int) client.Message {
		return client.Message{Properties: map[string]any{"origin": fmt.Sprint("node-", index%overlappingConsumers)}}
	})
	var receivers []*client.Receiver
	cpu = t.watch("attach", func() {
		for index := range max(consumers, 2) {
			options := &client.ReceiverOptions{Prefetch: 10, Selector: fmt.Sprintf("origin <> 'node-%d'", index)}
			receiver, err := t.connect().NewReceiver(t.ctx, "work", options)
			if t.granted(err) {
				receivers = append(receivers, receiver)
			}
		}
		t.awaitCalm()
	})
	cpu += t.watch("drain", func() {
		a := newArrivals(l)
		for _, receiver := range receivers {
			t.collect(receiver, a)
		}
		t.audit(a)
	})
	t.report.figure("Consumers taken", float64(len(receivers)), outOf(max(consumers, 2)))
	t.othersGoOn()
	return cpu
}

// longLists sends one message for each subscription, with the last value of its list.
func longLists(t *trial) {
	subscriptions, values := t.scaled(1000), t.scaled(1000)
	value := func(subscription, index int) string { return fmt.Sprintf("c%07d", subscription*values+index) }
	var receivers []*client.Receiver
	t.watch("subscribe", func() {
		receivers = t.subscribe(subscriptions, func(subscription int) string {
			list := make([]string, values)
			for index := range list {
				list[index] = value(subscription, index)
			}
			return "customer IN ('" + strings.Join(list, "','") + "')"
		})
		t.linger(time.Second)
	})
	var taken []int
	for index, receiver := range receivers {
		if receiver != nil {
			taken = append(taken, index)
		}
	}
	t.report.figure("Subscriptions taken", float64(len(taken)), outOf(subscriptions))
	t.watch("publish", func() {
		l := t.publish(wideAddress, len(taken), func(index int) client.Message {
			return client.Message{Properties: map[string]any{"customer": value(taken[index], values-1)}}
		})
		t.taken(l)
		a := newArrivals(l)
		for _, receiver := range slices.DeleteFunc(receivers, func(r *client.Receiver) bool { return r == nil }) {
			t.collect(receiver, a)
		}
		t.audit(a)
	})
}
