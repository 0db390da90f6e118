package load

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// run is one execution of a workload.
type run struct {
	Workload
	to, from  endpoint // of the producers and of the consumers
	id        uint32
	filler    []byte
	epoch     time.Time
	startedAt time.Duration
	producers []*producer
	consumers []*consumer
	workers   sync.WaitGroup
	fail      context.CancelCauseFunc // the first cause stays

	mutex   sync.Mutex // taken after a connection's
	tally   tally
	awaited func(*tally) bool
	reached chan struct{}
}

// Run executes the workload. It fails if a message is refused, lost, repeated, damaged or out of order within its
// group, and if the broker stalls.
func Run(ctx context.Context, w Workload) (Result, error) {
	if err := w.Check(); err != nil {
		return Result{}, err
	}
	to, _ := parseURL(w.URL) // Check has passed both
	from := to
	if w.SourceURL != "" {
		from, _ = parseURL(w.SourceURL)
	}
	// A run whose login is refused has sent nothing, so it can be made again.
	var result Result
	err := to.inEitherForm(func() error {
		return from.inEitherForm(func() (err error) {
			result, err = runOnce(ctx, w, to, from)
			return err
		})
	})
	return result, err
}

func runOnce(ctx context.Context, w Workload, to, from endpoint) (Result, error) {
	r := &run{Workload: w, to: to, from: from, id: rand.Uint32(), filler: filler(w.Size - stampSize), epoch: time.Now(), tally: newTally(w.Producers)}
	ctx, r.fail = context.WithCancelCause(ctx)
	var err error
	for _, step := range []func(context.Context) error{r.connect, r.measure, r.disconnect} {
		if err = step(ctx); err != nil {
			break
		}
	}
	r.fail(err)
	r.workers.Wait()
	if err != nil {
		return Result{}, context.Cause(ctx)
	}
	t := &r.tally
	return Result{
		Sent: t.totalSent, Received: t.received, Elapsed: t.lastAt - r.startedAt,
		Confirmation: t.confirmation.summary(), EndToEnd: t.endToEnd.summary(),
	}, nil
}

func (r *run) clock() time.Duration { return time.Since(r.epoch) }

func (r *run) connect(ctx context.Context) (err error) {
	for number := 0; number < r.Consumers && err == nil; number++ {
		c := newConsumer(r, number)
		r.consumers, err = append(r.consumers, c), c.open(ctx, r.from, c)
	}
	for number := 0; number < r.Producers && err == nil; number++ {
		p := newProducer(r, number)
		r.producers, err = append(r.producers, p), p.open(ctx, r.to, p)
	}
	if err != nil {
		return err
	}
	links := r.Producers + r.Consumers*max(r.Subscriptions, 1)
	return r.await(ctx, func(t *tally) bool { return t.attached >= links },
		func(t *tally) error { return r.stalled("the broker has attached %d of %d links", t.attached, links) })
}

func (r *run) measure(ctx context.Context) error {
	if r.OnStart != nil {
		r.OnStart()
	}
	r.startedAt = r.clock()
	if r.Rate > 0 {
		stop, err := r.pace()
		if err != nil {
			return err
		}
		defer stop()
	}
	for _, p := range r.producers {
		r.workers.Go(func() { p.do(func() { p.sending = true }) })
	}
	if r.Producers == 0 {
		for _, c := range r.consumers {
			r.workers.Go(func() { c.do(func() { c.replenish(c.matching[0], 0) }) })
		}
	}
	if err := r.await(ctx, r.complete, r.whyIncomplete); err != nil {
		return err
	}
	if r.OnFinish != nil {
		r.OnFinish()
	}
	var err error
	r.update(func(t *tally) { err = r.findLoss(t) })
	return err
}

// pace wakes the producers whenever a message is due, or at a high rate whenever a few are.
func (r *run) pace() (stop func(), err error) {
	const shortest = 100 * time.Microsecond
	beats, err := newMetronome(max(time.Duration(float64(time.Second)/r.Rate), shortest))
	if err != nil {
		return nil, err
	}
	r.workers.Go(func() {
		for beats.wait() {
			for _, p := range r.producers {
				p.do(func() {})
			}
		}
	})
	return beats.stop, nil
}

// disconnect waits for the broker's answers, after which it has seen every acknowledgement.
func (r *run) disconnect(ctx context.Context) error {
	if r.Producers > 0 {
		for _, c := range r.consumers {
			r.workers.Go(func() { c.do(c.drain) })
		}
		err := r.await(ctx, func(t *tally) bool { return t.drained == r.Consumers },
			func(*tally) error { return r.stalled("the broker does not answer a drain") })
		if err != nil {
			return err
		}
	}
	for _, c := range r.consumers {
		r.workers.Go(c.close)
	}
	for _, p := range r.producers {
		r.workers.Go(p.close)
	}
	return r.await(ctx, func(t *tally) bool { return t.closed == r.Producers+r.Consumers },
		func(*tally) error { return r.stalled("the broker does not answer a close") })
}
