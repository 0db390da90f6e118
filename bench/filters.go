package main

import (
	"context"
	"time"

	"github.com/towline-mq/towline/internal/load"
)

// selective sends non-persistent messages to a topic with so many selectors, of which one matches. The disk would
// hide a part of the cost of matching.
func (h *harness) selective(subscriptions int64) load.Workload {
	w := h.standard("regions")
	w.Topic, w.Persistent, w.Subscriptions = true, false, int(h.scaled(subscriptions))
	return w
}

func manySubscriptions(ctx context.Context, h *harness, r *report) error {
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	spread := h.selective(10_000)
	spread.Spread = true
	const one, same, inTurn = "one subscription", "10,000, the same one matching", "10,000, each matching in turn"
	results, err := h.contest(ctx, r, b.entry(one, h.selective(1)), b.entry(same, h.selective(10_000)), b.entry(inTurn, spread))
	if err != nil {
		return err
	}
	for _, name := range []string{same, inTurn} {
		r.atLeast(name+", against one", results[name].rate/results[one].rate, 0.5, percent)
	}
	r.note("Messages are non-persistent, and the selectors are like `region = 'r00017' AND amount > 10`.")
	return nil
}

func deepMatch(ctx context.Context, h *harness, r *report) error {
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	coloured := func(colour string, count int64) load.Workload {
		w := h.sending("colours", count)
		w.Size, w.Properties = 100, map[string]string{"colour": colour}
		return w
	}
	if _, err := b.measure(ctx, "fill", coloured("blue", h.scaled(2*million))); err != nil {
		return err
	}
	// Each search has a selector of its own, so that none can reuse an earlier one's pass.
	search := func(colour string) (float64, error) {
		if _, err := b.drive(ctx, coloured(colour, 1)); err != nil {
			return 0, b.blame(err)
		}
		w := h.receiving("colours", 1)
		w.Selector = "colour = '" + colour + "'"
		var took time.Duration
		err := b.profile("search", func() error {
			began := time.Now() // a broker may start its pass at the attach
			w.OnFinish = func() { took = time.Since(began) }
			_, err := b.drive(ctx, w)
			return err
		})
		return took.Seconds(), b.blame(err)
	}
	var searches []float64
	for round := range h.rounds {
		took, err := search("red " + digits(float64(round)))
		if err != nil {
			return err
		}
		searches = append(searches, took)
	}
	if err := b.crash(ctx); err != nil {
		return err
	}
	restarted, err := search("green")
	if err != nil {
		return err
	}
	r.atMost("From connecting to the match", median(searches), 3, seconds)
	r.atMost("The same after a restart, with no body in the broker's cache", restarted, 3, seconds)
	return nil
}
