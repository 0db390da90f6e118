package main

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/towline-mq/towline/internal/load"
)

// comparisons are the side-by-side rows. They share their warmed brokers.
func comparisons() []scenario {
	all, java := productNames(), []string{towline, artemis, activemq} // RabbitMQ has no groups, selectors or transactions
	varied := func(change func(*load.Workload)) func(*harness) load.Workload {
		return func(h *harness) load.Workload {
			w := h.standard("compare")
			change(&w)
			return w
		}
	}
	selectors := func(count int64) func(*harness) load.Workload {
		return func(h *harness) load.Workload { return h.selective(count) }
	}
	return []scenario{
		{"compare/persistent", "Persistent", comparePersistent},
		{"compare/small", "Persistent, 100 bytes", compareRate(5, all, varied(func(w *load.Workload) { w.Size = 100 }))},
		{"compare/non-persistent", "Non-persistent", compareRate(4, all, varied(func(w *load.Workload) { w.Persistent = false }))},
		{"compare/one-in-flight", "Persistent, one in flight", compareRate(1.25, all, varied(func(w *load.Workload) { w.InFlight = 1 }))},
		{"compare/producers", "Persistent, 32 producers with one in flight each", compareRate(1.4, all, varied(func(w *load.Workload) { w.Producers, w.InFlight = 32, 1 }))},
		{"compare/latency", "Persistent, at half the best peer's rate", compareLatency},
		{"compare/groups", "10,000 groups and 8 consumers", compareGroups},
		{"compare/selectors-1000", "A topic with 1,000 selectors", compareRate(50, java, selectors(1000))},
		{"compare/selectors-10000", "A topic with 10,000 selectors", compareRate(1000, java, selectors(10_000))},
		{"compare/jms-sends", "Qpid JMS, plain sends", compareQpid(jmsWork{producers: 1}, all...)},
		{"compare/jms-transactions", "Qpid JMS, transactions of 100", compareQpid(jmsWork{producers: 1, transaction: 100}, java...)},
		{"compare/openwire-sends", "ActiveMQ's client, plain sends", compareOpenWire(jmsWork{producers: 1})},
		{"compare/openwire-producers", "ActiveMQ's client, 32 producers", compareOpenWire(jmsWork{producers: 32})},
		{"compare/openwire-transactions", "ActiveMQ's client, transactions of 100", compareOpenWire(jmsWork{producers: 1, transaction: 100})},
		{"compare/openwire-xa", "ActiveMQ's client, XA in two phases for each message", compareOpenWire(jmsWork{producers: 1, transaction: 1, xa: true})},
		{"compare/cluster", "Three members on one machine, persistent", compareCluster},
		{"compare/rocketmq", "RocketMQ's client", compareRocketMQ(false)},
		{"compare/rocketmq-sql", "RocketMQ's client, with an SQL filter", compareRocketMQ(true)},
		{"compare/large", "One message of 1 GiB", compareLarge},
		{"compare/backlog", "A million waiting messages", compareBacklog},
	}
}

// bestPeer returns the other broker with the highest rate.
func (s standings) bestPeer() (name string, best sample) {
	name, best = "a peer", medians(nil)
	for _, peer := range []string{artemis, activemq, rabbitmq} {
		if found, ran := s[peer]; ran && (math.IsNaN(best.rate) || found.rate > best.rate) {
			name, best = peer, found
		}
	}
	return name, best
}

func compareRate(target float64, names []string, workload func(*harness) load.Workload) func(context.Context, *harness, *report) error {
	return func(ctx context.Context, h *harness, r *report) error {
		results, err := h.race(ctx, r, workload(h), names...)
		if err != nil {
			return err
		}
		r.rateAgainstBest(results, target)
		return nil
	}
}

func (r *report) rateAgainstBest(results standings, target float64) {
	peer, best := results.bestPeer()
	r.atLeast("Rate, against "+proper(peer), results.of(towline).rate/best.rate, target, times)
	r.plotRates(results, productNames()...)
}

func comparePersistent(ctx context.Context, h *harness, r *report) error {
	results, err := h.race(ctx, r, h.standard("compare"), productNames()...)
	if err != nil {
		return err
	}
	ours := results.of(towline)
	peer, best := results.bestPeer()
	r.rateAgainstBest(results, 3.5)
	r.atMost("CPU time per message, against "+proper(peer), ours.brokerCPU/best.brokerCPU, 0.2, percent)
	r.atMost("Peak memory, against Artemis", ours.memory/results.of(artemis).memory, 0.25, percent)
	return nil
}

func compareLatency(ctx context.Context, h *harness, r *report) error {
	w := h.standard("compare")
	flatOut, err := h.race(ctx, new(report), w, artemis, activemq, rabbitmq)
	if err != nil {
		return err
	}
	peer, best := flatOut.bestPeer()
	w.Rate = best.rate / 2
	// A peer that cannot reach the rate would only show how long the round is.
	names := slices.DeleteFunc(productNames(), func(name string) bool { return flatOut.of(name).rate < w.Rate })
	results, err := h.race(ctx, r, w, names...)
	if err != nil {
		return err
	}
	r.atMost("End-to-end p99 at "+perSecond(w.Rate)+", against "+proper(peer), results.of(towline).p99/results.of(peer).p99, 0.5, percent)
	r.Chart.Measure = "p99 from send to arrival; shorter is better"
	for _, name := range names {
		r.Chart.add(name, results.of(name).p99, seconds)
	}
	return nil
}

func compareGroups(ctx context.Context, h *harness, r *report) error {
	const ordered = towline + ", ordering groups"
	entries, err := h.entries(ctx, h.grouped("grouped", manyGroups, 0), towline, artemis, activemq)
	if err != nil {
		return err
	}
	if b := h.warm[towline]; b != nil {
		entries = append(entries, b.entry(ordered, h.grouped("ordered", 0, manyGroups)))
	}
	results, err := h.contest(ctx, r, entries...)
	if err != nil {
		return err
	}
	peer, best := results.bestPeer()
	r.atLeast("Message groups, against "+proper(peer), results.of(towline).rate/best.rate, 4, times)
	r.atLeast("Ordering groups, against the message groups of "+proper(peer), results.of(ordered).rate/best.rate, 2, times)
	r.plotRates(results, productNames()...)
	return nil
}

// compareLarge has Artemis as the only peer, since it alone streams a large message to its disk.
func compareLarge(ctx context.Context, h *harness, r *report) error {
	h.dismissWarm() // their memory is that of other workloads
	p, err := h.payload(ctx, gib)
	if err != nil {
		return err
	}
	ours, oursErr := h.start(ctx, towline)
	theirs, theirsErr := h.start(ctx, artemis)
	if err := errors.Join(oursErr, theirsErr); err != nil {
		return err
	}
	var ins, outs, peaks [2][]float64
	for round := range h.rounds + 1 {
		for side, b := range []*broker{ours, theirs} {
			in, out, err := b.transfer(ctx, p, 1)
			if err != nil {
				return err
			}
			if round > 0 {
				ins[side], outs[side] = append(ins[side], in.rate), append(outs[side], out.rate)
				peaks[side] = append(peaks[side], max(in.brokerMemory, out.brokerMemory))
			}
		}
	}
	r.row("", "In", "Out, to a synced file", "Peak memory")
	r.Chart.Measure = "bytes a second, going in"
	for side, name := range []string{towline, artemis} {
		r.Chart.add(name, median(ins[side]), throughput)
		r.row(proper(name), throughput(median(ins[side])), throughput(median(outs[side])), size(median(peaks[side])))
	}
	r.atLeast("In, against Artemis", median(ins[0])/median(ins[1]), 1.5, times)
	r.atLeast("Out, against Artemis", median(outs[0])/median(outs[1]), 1.5, times)
	r.atMost("Peak memory, against Artemis", median(peaks[0])/median(peaks[1]), 0.05, percent)
	return nil
}

func compareBacklog(ctx context.Context, h *harness, r *report) error {
	h.dismissWarm()
	held := map[string]waiting{}
	r.Chart.Measure = "peak memory; shorter is better"
	for _, name := range []string{towline, artemis} {
		w, err := h.holdBacklog(ctx, name, h.scaled(million))
		if err != nil {
			return err
		}
		r.backlogRow(proper(name), w)
		r.Chart.add(name, w.peakMemory(), size)
		held[name] = w
	}
	r.atMost("Peak memory, against Artemis", held[towline].peakMemory()/held[artemis].peakMemory(), 0.05, percent)
	r.atMost("Restart, against Artemis", held[towline].restart/held[artemis].restart, 0.1, percent)
	return nil
}
