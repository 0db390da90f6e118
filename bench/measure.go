package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/load"
)

// Java needs these to compile the paths of a new workload, in a broker that is otherwise warm and in the JMS client.
const (
	brokerWarmUp = 3 * time.Second
	clientWarmUp = 10 * time.Second
	// protocolWarmUp is for a broker that has not yet spoken the workload's protocol.
	protocolWarmUp = 20 * time.Second
)

// standard is the workload that the others vary: persistent 1 KiB messages for one round, from one producer with
// 1,000 in flight to one consumer.
func (h *harness) standard(destination string) load.Workload {
	return load.Workload{
		Address: destination, Duration: h.scaledTime(h.round), Size: kib, Persistent: true,
		Producers: 1, Consumers: 1, InFlight: 1000, Prefetch: 1000, Stall: time.Minute,
	}
}

// passing, sending and receiving are the standard workload for a count of messages: whole, and its two halves.
func (h *harness) passing(destination string, count int64) load.Workload {
	w := h.standard(destination)
	w.Count, w.Duration = count, 0
	return w
}

func (h *harness) sending(destination string, count int64) load.Workload {
	w := h.passing(destination, count)
	w.Consumers = 0
	return w
}

func (h *harness) receiving(destination string, count int64) load.Workload {
	w := h.passing(destination, count)
	w.Producers = 0
	return w
}

// sample is one measurement, or the medians of several. Times are in seconds.
type sample struct {
	rate      float64
	brokerCPU float64 // per message
	clientCPU float64
	memory    float64 // the broker's peak
	p50, p99  float64 // end to end
	confirm99 float64
}

// drive runs a workload on the broker.
func (b *broker) drive(ctx context.Context, w load.Workload) (load.Result, error) {
	return load.Run(ctx, b.aim(w))
}

func (b *broker) aim(w load.Workload) load.Workload {
	w.URL, w.Address = b.url(), b.address(w.Address, w.Topic, w.Persistent)
	return w
}

// driver is a client, and the process that pays for it.
type driver struct {
	pid pid
	run func(context.Context, load.Workload) (load.Result, error)
}

// entry is one side of a contest.
type entry struct {
	name     string
	broker   *broker
	workload load.Workload
	driver   driver
}

func (b *broker) entry(name string, w load.Workload) entry {
	return entry{name, b, w, driver{pid(os.Getpid()), load.Run}}
}

// total adds up a reading of the broker's process, or of all in its cluster.
func total[T time.Duration | float64](b *broker, read func(pid) (T, error)) (sum T, err error) {
	for _, member := range b.members() {
		value, readErr := read(member.pid)
		sum, err = sum+value, errors.Join(err, readErr)
	}
	return sum, err
}

func (b *broker) measure(ctx context.Context, label string, w load.Workload) (sample, error) {
	return b.entry(label, w).measure(ctx)
}

// measure runs the workload and reads what it costs, apart from connecting and subscribing.
func (e entry) measure(ctx context.Context) (sample, error) {
	var (
		s                            sample
		result                       load.Result
		brokerCPU, clientCPU, allCPU time.Duration
		readErr                      error
	)
	b, w, label := e.broker, e.broker.aim(e.workload), e.name
	// The first call leaves each clock's reading, and the second the difference.
	readClocks := func() {
		broker, brokerErr := total(b, pid.cpuTime)
		client, clientErr := e.driver.pid.cpuTime()
		all, allErr := busyTime()
		brokerCPU, clientCPU, allCPU = broker-brokerCPU, client-clientCPU, all-allCPU
		readErr = errors.Join(readErr, brokerErr, clientErr, allErr)
	}
	w.OnStart, w.OnFinish = readClocks, readClocks
	if err := b.harness.awaitQuiet(ctx); err != nil {
		return s, err
	}
	err := b.profile(label, func() (err error) {
		if _, err := total(b, func(p pid) (float64, error) { return 0, p.resetPeak() }); err != nil {
			return err
		}
		if result, err = e.driver.run(ctx, w); err != nil {
			return err
		}
		s.memory, err = total(b, pid.peakMemory)
		return errors.Join(err, readErr)
	})
	if err != nil {
		return s, b.blame(fmt.Errorf("%s: %w", label, err))
	}
	messages := float64(max(result.Sent, result.Received))
	s.rate, s.brokerCPU, s.clientCPU = result.Rate(), brokerCPU.Seconds()/messages, clientCPU.Seconds()/messages
	s.p50, s.p99, s.confirm99 = result.EndToEnd.P50.Seconds(), result.EndToEnd.P99.Seconds(), result.Confirmation.P99.Seconds()
	if !strings.HasPrefix(label, b.name) {
		label = b.name + ", " + label
	}
	b.harness.log("%s: %s, %s of CPU each, %s; all else used %.2f cores", label, perSecond(s.rate), seconds(s.brokerCPU),
		size(s.memory), max(allCPU-brokerCPU-clientCPU, 0).Seconds()/result.Elapsed.Seconds())
	return s, nil
}

// warmed returns those of the named brokers that --brokers allows, with their code compiled and their journals made.
func (h *harness) warmed(ctx context.Context, names ...string) ([]*broker, error) {
	if slices.Contains(names, towline) {
		names = append(slices.Clone(names), baseline)
	}
	var brokers []*broker
	for _, name := range names {
		if h.warm[name] == nil {
			b, err := h.launch(ctx, name)
			if errors.Is(err, errLeftOut) {
				continue
			} else if err != nil {
				return nil, err
			}
			h.warm[name] = b
			if err := b.warmUp(ctx); err != nil {
				return nil, err
			}
		}
		brokers = append(brokers, h.warm[name])
	}
	if len(brokers) == 0 {
		return nil, fmt.Errorf("this needs %s, and %w", names[0], errLeftOut)
	}
	return brokers, nil
}

func (b *broker) warmUp(ctx context.Context) error {
	h := b.harness
	w := h.standard("warm-up")
	switch b.name {
	case artemis: // starts at a third of its rate
		w = h.passing(w.Address, h.scaled(2*million))
	case activemq: // would need ten minutes to pass as many persistent ones
		w.Persistent, w.Duration = false, h.scaledTime(10*time.Second)
	}
	_, err := b.measure(ctx, "warm-up", w)
	return err
}

// standings are the medians of a contest, by entry.
type standings map[string]sample

// of returns figures that are not numbers for an entry that did not run, so that no ratio with it is judged.
func (s standings) of(name string) sample {
	if found, ok := s[name]; ok {
		return found
	}
	return medians(nil)
}

// contest measures the entries in turn, round after round, so that a change in the machine's speed reaches them all.
// A first round, not counted, warms each entry's own paths.
func (h *harness) contest(ctx context.Context, r *report, entries ...entry) (standings, error) {
	samples := map[string][]sample{}
	for round := range h.rounds + 1 {
		for _, e := range entries {
			if round == 0 && (e.broker.name == artemis || e.broker.name == activemq) {
				e.workload.Duration = max(e.workload.Duration, h.scaledTime(brokerWarmUp))
			}
			s, err := e.measure(ctx)
			if err != nil {
				return nil, err
			}
			if round > 0 {
				samples[e.name] = append(samples[e.name], s)
			}
		}
	}
	if len(r.Measurements) == 0 {
		r.row("", "Messages", "Slowest to fastest round", "Broker CPU each", "Client CPU each", "Peak memory",
			"Confirmation p99", "End to end p50", "End to end p99")
	}
	results := standings{}
	for _, e := range entries {
		s, rates := medians(samples[e.name]), column(samples[e.name], func(s sample) float64 { return s.rate })
		results[e.name] = s
		r.row(proper(e.name), perSecond(s.rate), digits(slices.Min(rates))+" to "+digits(slices.Max(rates)), seconds(s.brokerCPU),
			seconds(s.clientCPU), size(s.memory), seconds(s.confirm99), seconds(s.p50), seconds(s.p99))
	}
	if before, ran := results[baseline]; ran {
		r.figure("Rate, against the baseline", results.of(towline).rate/before.rate, percent)
		r.figure("CPU time per message, against the baseline", results.of(towline).brokerCPU/before.brokerCPU, percent)
	}
	return results, nil
}

// race is a contest of brokers under one workload.
func (h *harness) race(ctx context.Context, r *report, w load.Workload, names ...string) (standings, error) {
	entries, err := h.entries(ctx, w, names...)
	if err != nil {
		return nil, err
	}
	return h.contest(ctx, r, entries...)
}

func (h *harness) entries(ctx context.Context, w load.Workload, names ...string) ([]entry, error) {
	brokers, err := h.warmed(ctx, names...)
	var entries []entry
	for _, b := range brokers {
		entries = append(entries, b.entry(b.name, w))
	}
	return entries, err
}

func medians(samples []sample) sample {
	of := func(field func(sample) float64) float64 { return median(column(samples, field)) }
	return sample{
		rate:      of(func(s sample) float64 { return s.rate }),
		brokerCPU: of(func(s sample) float64 { return s.brokerCPU }),
		clientCPU: of(func(s sample) float64 { return s.clientCPU }),
		memory:    of(func(s sample) float64 { return s.memory }),
		p50:       of(func(s sample) float64 { return s.p50 }),
		p99:       of(func(s sample) float64 { return s.p99 }),
		confirm99: of(func(s sample) float64 { return s.confirm99 }),
	}
}

func column[T any](rows []T, field func(T) float64) []float64 {
	values := make([]float64, len(rows))
	for index, row := range rows {
		values[index] = field(row)
	}
	return values
}

// median is NaN for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// idleCPU returns the share of one core that the broker uses while nothing is asked of it.
func (b *broker) idleCPU(ctx context.Context) (float64, error) {
	// The work that the last message left, such as a checkpoint, is not waiting.
	if err := pause(ctx, b.harness.scaledTime(3*time.Second)); err != nil {
		return 0, err
	}
	window := b.harness.scaledTime(5 * time.Second)
	before, beforeErr := b.pid.cpuTime()
	err := b.profile("idle", func() error { return pause(ctx, window) })
	after, afterErr := b.pid.cpuTime()
	return float64(after-before) / float64(window), errors.Join(err, beforeErr, afterErr)
}
