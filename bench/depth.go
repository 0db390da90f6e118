package main

import (
	"context"
	"errors"
	"time"

	"github.com/towline-mq/towline/internal/load"
)

const (
	deepBacklog = 10 * million
	deepMemory  = 512 * mib
)

// waiting is what a backlog costs.
type waiting struct {
	fill, drain     sample
	disk            float64
	restart         float64 // seconds
	restartedMemory float64 // the peak
}

func (w waiting) peakMemory() float64 { return max(w.fill.memory, w.restartedMemory) }

// holdBacklog fills a new broker, kills and restarts it, and checks that everything drains.
func (h *harness) holdBacklog(ctx context.Context, name string, count int64) (w waiting, err error) {
	b, err := h.start(ctx, name)
	if err != nil {
		return w, err
	}
	defer b.discard()
	if w.fill, err = b.measure(ctx, "fill", h.sending("deep", count)); err != nil {
		return w, err
	}
	if w.disk, err = diskUse(b.data()); err != nil {
		return w, err
	}
	if w.restart, w.restartedMemory, err = b.restartRepeatedly(ctx); err != nil {
		return w, err
	}
	w.drain, err = b.measure(ctx, "drain", h.receiving("deep", count))
	return w, err
}

// restartRepeatedly kills and restarts a broker once a round, and returns the seconds that took and the peak memory.
func (b *broker) restartRepeatedly(ctx context.Context) (restart, peak float64, err error) {
	var restarts []float64
	for range b.harness.rounds {
		if err := b.crash(ctx); err != nil {
			return 0, 0, err
		}
		memory, err := b.pid.peakMemory()
		if err != nil {
			return 0, 0, b.blame(err)
		}
		restarts, peak = append(restarts, b.startup.Seconds()), max(peak, memory)
	}
	// Only the first restart meets the journal as the kill left it, so no median may hide it.
	return max(restarts[0], median(restarts)), peak, nil
}

func (r *report) backlogRow(name string, w waiting) {
	if len(r.Measurements) == 0 {
		r.row("", "Fill", "Peak memory", "Disk", "Restart after kill -9", "Peak memory on restart", "Drain", "Peak memory in the drain")
	}
	r.row(name, perSecond(w.fill.rate), size(w.fill.memory), size(w.disk), seconds(w.restart), size(w.restartedMemory),
		perSecond(w.drain.rate), size(w.drain.memory))
}

// shallowRates returns the rates of messages that pass straight through, and of draining a short queue.
func (h *harness) shallowRates(ctx context.Context) (passing, draining float64, err error) {
	b, err := h.start(ctx, towline)
	if err != nil {
		return 0, 0, err
	}
	defer b.discard()
	count := h.scaled(100_000)
	var passes, drains []sample
	for range h.rounds {
		pass, err := b.measure(ctx, "shallow pass", h.passing("shallow", 5*count))
		if err != nil {
			return 0, 0, err
		}
		if _, err := b.drive(ctx, h.sending("shallow", count)); err != nil {
			return 0, 0, b.blame(err)
		}
		drain, err := b.measure(ctx, "shallow drain", h.receiving("shallow", count))
		if err != nil {
			return 0, 0, err
		}
		passes, drains = append(passes, pass), append(drains, drain)
	}
	return medians(passes).rate, medians(drains).rate, nil
}

func backlog(ctx context.Context, h *harness, r *report) error {
	passing, draining, err := h.shallowRates(ctx)
	if err != nil {
		return err
	}
	var held []waiting
	for _, count := range []int64{h.scaled(deepBacklog / 10), h.scaled(deepBacklog)} {
		w, err := h.holdBacklog(ctx, towline, count)
		if err != nil {
			return err
		}
		r.backlogRow(digits(float64(count))+" messages of 1 KiB", w)
		held = append(held, w)
	}
	less, more := held[0], held[1]
	r.atMost("Peak memory with ten million", max(more.peakMemory(), more.drain.memory), deepMemory, size)
	r.atMost("Restart with ten million", more.restart, 5, seconds)
	r.atLeast("Drain, against a shallow queue's flow of "+perSecond(passing), more.drain.rate/passing, 0.5, percent)
	r.atLeast("Drain, against draining 100,000 at "+perSecond(draining), more.drain.rate/draining, 0.5, percent)
	r.atMost("Memory, ten million against one", more.peakMemory()/less.peakMemory(), 10, times)
	r.atMost("Restart, ten million against one", more.restart/less.restart, 10, times)
	r.note("The restart time is that of the first restart or the median, whichever is longer. The page cache is not dropped.")
	return nil
}

func nonPersistentBacklog(ctx context.Context, h *harness, r *report) error {
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	w := h.sending("deep", h.scaled(deepBacklog))
	w.Persistent = false
	fill, err := b.measure(ctx, "fill", w)
	if err != nil {
		return err
	}
	disk, err := diskUse(b.data())
	if err != nil {
		return err
	}
	drain, err := b.measure(ctx, "drain", h.receiving("deep", w.Count))
	if err != nil {
		return err
	}
	r.figure("Fill, ten million of 1 KiB", fill.rate, perSecond)
	r.figure("Spilled to disk", disk, size)
	r.figure("Drain", drain.rate, perSecond)
	r.atMost("Peak memory", max(fill.memory, drain.memory), deepMemory, size)
	return nil
}

func offlineSubscriber(ctx context.Context, h *harness, r *report) error {
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	const offline = "topic://news::offline"
	count := h.scaled(deepBacklog)
	subscribe, fill, drain := h.passing("news", 1), h.sending("news", count), h.receiving("news", count)
	alone, live := h.standard("quiet"), h.standard("news")
	subscribe.Source, drain.Source = offline, offline
	// With no durable subscriber at all, the baseline could skip the disk.
	alone.Source, live.Source = "topic://quiet::live", "topic://news::live"
	for _, w := range []*load.Workload{&subscribe, &fill, &drain, &alone, &live} {
		w.Topic = true
	}
	for _, w := range []load.Workload{subscribe, fill} {
		if _, err := b.measure(ctx, "fill", w); err != nil {
			return err
		}
	}
	if err := b.crash(ctx); err != nil {
		return err
	}
	alone.Duration, live.Duration = h.scaledTime(time.Second), h.scaledTime(time.Second)
	results, err := h.contest(ctx, r, b.entry("alone", alone), b.entry("beside the offline one", live))
	if err != nil {
		return err
	}
	var liveRate, drainRate float64
	err = b.profile("beside the drain", func() (err error) {
		liveRate, drainRate, err = b.beside(ctx, live, drain)
		return err
	})
	if err != nil {
		return b.blame(err)
	}
	usual := results["alone"].rate
	r.atLeast("Live rate beside ten million offline, against alone", results["beside the offline one"].rate/usual, 0.9, percent)
	r.figure("Drain of the offline subscription", drainRate, perSecond)
	r.figure("Live rate during the drain", liveRate, perSecond)
	r.atLeast("Live rate during the drain, against alone", liveRate/usual, 0.5, percent)
	return nil
}

// beside repeats a short workload for as long as a long one runs, and returns their rates.
func (b *broker) beside(ctx context.Context, short, long load.Workload) (shortRate, longRate float64, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	finished := make(chan load.Result, 1)
	go func() {
		result, err := b.drive(ctx, long)
		if err != nil {
			cancel(err)
		}
		finished <- result
	}()
	var total load.Result
	for rounds := 0; len(finished) == 0; rounds++ {
		result, err := b.drive(ctx, short)
		if err != nil {
			cancel(err)
			break
		}
		// A round that outlasts the long workload had the broker to itself in the end.
		if len(finished) == 0 || rounds == 0 {
			total.Sent, total.Elapsed = total.Sent+result.Sent, total.Elapsed+result.Elapsed
		}
	}
	longRate = (<-finished).Rate()
	return total.Rate(), longRate, context.Cause(ctx)
}

// diskAllowance is the disk use that does not follow live data: spare segments, and the journal since a checkpoint.
const diskAllowance = 256 * mib

func scattered(ctx context.Context, h *harness, r *report) error {
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	const stride = 10 * million / kib // messages in 10 MB
	left := h.scaled(1000)
	var peak, used float64
	err = b.profile("pass", func() error {
		for range left {
			_, leaveErr := b.drive(ctx, h.sending("slow", 1))
			_, passErr := b.drive(ctx, h.passing("fast", stride))
			used, err = diskUse(b.data())
			if err := errors.Join(leaveErr, passErr, err); err != nil {
				return err
			}
			peak = max(peak, used)
		}
		return pause(ctx, h.scaledTime(10*time.Second))
	})
	if err == nil {
		used, err = diskUse(b.data())
	}
	if err != nil {
		return b.blame(err)
	}
	if err := b.crash(ctx); err != nil {
		return err
	}
	if _, err := b.drive(ctx, h.receiving("slow", left)); err != nil {
		return b.blame(err)
	}
	live := float64(left * kib)
	r.figure("Passed through one queue", live*stride, size)
	r.figure("Left in another, one message every 10 MB", live, size)
	r.atMost("Disk use at its highest", peak, 2*live+diskAllowance, size)
	r.atMost("Disk use at rest", used, 2*live+diskAllowance, size)
	r.note("The target is twice the live data plus %s. Every message that was left arrived after a restart.", size(diskAllowance))
	return nil
}
