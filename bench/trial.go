package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
)

const (
	longestStall = 20 * time.Millisecond

	// A wait for what the broker owes gives up after so long without progress.
	owed = 30 * time.Second
	// A wait for what the broker may hold back, to slow a client, ends after so long without progress.
	optional = 2 * time.Second
)

// memoryBound is the most resident memory that a broker may have.
func memoryBound(limit int64, connections int) float64 {
	return 1.5*float64(limit) + 32*mib + 25*kib*float64(connections)
}

// trial is one run of a bounds scenario on one build of Towline. As with its user, the first error ends it. Its methods
// belong to the scenario's goroutine, but for check, await and pause.
type trial struct {
	*user     // connects to broker
	harness   *harness
	product   string // towline or baseline
	limit     int64  // limits.memory
	cancel    context.CancelCauseFunc
	spawned   sync.WaitGroup
	label     string // goes before the name of each step
	step      string // the one that is under way
	probing   bool   // beside that step
	unwatched bool   // it has no probes

	broker   *broker   // the one that was started last, or its cluster's leader
	brokers  []*broker // all that run
	probes   []*probe
	scripted int // connections beside the user's

	report  *report // the steps, and the scenario's own figures
	peak    float64
	stall   float64
	refused int // of the sends to unrelated queues
	audits  int
	faults  int    // messages that the audits found lost, repeated or out of order
	reason  string // of the first refusal that the scenario's clients got
}

// runTrial runs work on a build, and ends all that it started.
func (h *harness) runTrial(ctx context.Context, product string, limit int64, work func(*trial)) (*trial, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	t := &trial{user: &user{ctx: ctx}, harness: h, product: product, limit: limit, cancel: cancel, report: new(report)}
	if product == baseline {
		t.label = "Baseline: "
	}
	err := t.do(func() { work(t) })
	err = cmp.Or(context.Cause(ctx), err)
	if err != nil && t.step != "" {
		err = fmt.Errorf("%s: %w", t.step, err)
	}
	if t.broker != nil {
		err = t.culprit().blame(err)
	}
	cancel(nil)
	t.leave()
	h.cleanUp()
	t.spawned.Wait()
	return t, err
}

// culprit returns a broker that has died, or else the one that the clients use.
func (t *trial) culprit() *broker {
	for _, b := range t.brokers {
		if !b.process.running() {
			return b
		}
	}
	return t.broker
}

// spawn runs work in the background. Its error ends the trial.
func (t *trial) spawn(work func()) {
	t.spawned.Go(func() {
		if err := t.do(work); err != nil {
			t.cancel(err)
		}
	})
}

func (t *trial) scaled(full int) int { return int(t.harness.scaled(int64(full))) }

// config adds the memory limit and the probe's queue to a scenario's settings, which may start with more limits.
func (t *trial) config(settings string) string {
	return fmt.Sprintf("[limits]\nmemory = %d\n%s\n[[queue]]\nname = %q\n", t.limit, settings, unrelatedQueue)
}

// start runs a broker, to which later clients connect.
func (t *trial) start(settings string) *broker {
	b, err := t.harness.configured(t.ctx, t.product, t.config(settings))
	t.check(err)
	t.adopt(b)
	return b
}

// startCluster runs three members. Later clients connect to the leader.
func (t *trial) startCluster() {
	members, err := t.harness.startCluster(t.ctx, t.product, t.config(""))
	t.check(err)
	t.adopt(members[0])
}

func (t *trial) adopt(b *broker) {
	t.broker, t.url = b, b.url()
	t.brokers = append(t.brokers, b.members()...)
	if !t.unwatched {
		t.probes = append(t.probes, t.newProbe())
	}
}

func (t *trial) newProbe(flags ...string) *probe {
	p, err := t.broker.startProbe(flags...)
	t.check(err)
	return p
}

// crash kills the trial's only broker, and starts it again on the same data.
func (t *trial) crash() {
	t.readPeak()
	t.probes[0].process.kill()
	t.check(t.broker.crash(t.ctx))
	t.probes[0] = t.newProbe()
}

// watch runs a step of the scenario, with the probes sending beside it. It returns the seconds of CPU time that the brokers used.
func (t *trial) watch(step string, work func()) float64 {
	if t.unwatched {
		return t.run(step, work)
	}
	for _, p := range t.probes {
		t.check(p.start())
	}
	t.probing = true
	took := t.profile(step, work)
	t.probing = false
	var worst reading
	for _, p := range t.probes {
		r, err := p.stop()
		t.check(err)
		worst.Stall, worst.Max = max(worst.Stall, r.Stall), max(worst.Max, r.Max)
		worst.Sends += r.Sends
		worst.Refused += r.Refused
	}
	t.stall = max(t.stall, worst.Stall)
	t.refused += worst.Refused
	sends := fmt.Sprintf("%s, %s refused", digits(float64(worst.Sends)), digits(float64(worst.Refused)))
	t.record(step, took, seconds(worst.Stall), seconds(worst.Max), sends)
	return took.cpu.Seconds()
}

// run is watch with no probe beside the step.
func (t *trial) run(step string, work func()) float64 {
	took := t.profile(step, work)
	t.record(step, took, "", "", "")
	return took.cpu.Seconds()
}

// expense is what a step took.
type expense struct{ wall, cpu time.Duration }

// profile runs work, under --profile with a CPU profile of each broker.
func (t *trial) profile(step string, work func()) expense {
	profiled := func() error { return t.do(work) }
	for index, b := range t.brokers {
		label, inner := step, profiled
		if len(t.brokers) > 1 {
			label = fmt.Sprintf("%s broker %d", step, index+1)
		}
		profiled = func() error { return b.profile(label, inner) }
	}
	began, before := time.Now(), t.cpuTime()
	t.step = step
	t.check(profiled())
	t.step = ""
	return expense{time.Since(began), t.cpuTime() - before}
}

func (t *trial) cpuTime() (sum time.Duration) {
	for _, b := range t.brokers {
		used, err := b.pid.cpuTime()
		t.check(err)
		sum += used
	}
	return sum
}

func stepHeading() []string {
	return []string{"Step", "Took", "Broker CPU", "Peak memory", "Longest stall", "Longest wait", "Unrelated sends"}
}

func (t *trial) record(step string, took expense, probed ...string) {
	row := append([]string{t.label + step, seconds(took.wall.Seconds()), seconds(took.cpu.Seconds()), size(t.readPeak())}, probed...)
	t.report.row(row...)
	t.harness.log("%s", strings.TrimRight(strings.Join(row, "; "), "; "))
}

// readPeak returns the most resident memory that any one broker has had since the last call.
func (t *trial) readPeak() (peak float64) {
	for _, b := range t.brokers {
		memory, err := b.pid.peakMemory()
		t.check(err)
		t.check(b.pid.resetPeak())
		peak = max(peak, memory)
	}
	t.peak = max(t.peak, peak)
	return peak
}

// await waits until a count reaches its goal, or has stood still for the patience, and returns the count.
func (t *trial) await(patience time.Duration, goal int, count func() int) int {
	began := time.Now()
	latest, changed := count(), began
	for latest < goal && time.Since(changed) < patience {
		t.pause(pollInterval(began))
		if now := count(); now != latest {
			latest, changed = now, time.Now()
		}
	}
	return latest
}

func (t *trial) pause(duration time.Duration) { t.check(pause(t.ctx, duration)) }

// linger leaves the broker time for what a step has set off.
func (t *trial) linger(full time.Duration) { t.pause(t.harness.scaledTime(full)) }

// awaitCalm waits for the end of work that the brokers show to no client, by their use of the CPU.
func (t *trial) awaitCalm() {
	const window = 300 * time.Millisecond
	calm := window / 10
	if t.probing {
		calm = time.Duration(len(t.brokers)) * window / 3 // a probe alone can cost each broker a fifth of a core
	}
	for began := time.Now(); time.Since(began) < owed; {
		before := t.cpuTime()
		t.pause(window)
		if t.cpuTime()-before < calm {
			return
		}
	}
}

// granted reports whether the broker did what a client asked. Any error but a refusal ends the trial.
func (t *trial) granted(err error) bool {
	if isRefusal(err) {
		t.noteRefusal(err.Error())
		return false
	}
	t.check(err)
	return true
}

// ask reads an answer of the broker's API.
func ask[T any](t *trial, path string) (answer T) {
	body, err := t.broker.get(t.ctx, "/api/v1/"+path)
	t.check(err)
	t.check(json.Unmarshal(body, &answer))
	return answer
}

// awaitQueue is await for a count in a queue's status. It asks seldom, so that asking adds little to the load.
func (t *trial) awaitQueue(patience time.Duration, name string, goal int, count func(api.Queue) int64) int {
	return t.await(patience, goal, func() int {
		t.pause(100 * time.Millisecond)
		return int(count(ask[api.Queue](t, "queues/"+name)))
	})
}

// figures returns the figures that all trials have, and then the scenario's own.
func (t *trial) figures() [][]string {
	var r report
	connections := len(t.connections) + t.scripted + len(t.probes)
	r.atMost(memoryFigure, t.peak, memoryBound(t.limit, connections), size)
	if !t.unwatched {
		r.atMost(stallFigure, t.stall, longestStall.Seconds(), seconds)
	}
	r.Figures = append(r.Figures, t.report.Figures...)
	if t.audits > 0 {
		r.atMost(faultsFigure, float64(t.faults), 0, digits)
	}
	return r.Figures
}

// othersGoOn judges that the broker refused no unrelated send, in a scenario that leaves it room to store them.
func (t *trial) othersGoOn() {
	t.report.atMost(othersFigure, float64(t.refused), 0, digits)
}
