package main

import "context"

func idle(ctx context.Context, h *harness, r *report) error {
	var (
		b             *broker
		first, second []float64
		err           error
	)
	flushDisks()
	for range h.rounds {
		if b != nil {
			b.discard()
		}
		if b, err = h.start(ctx, towline); err != nil {
			return err
		}
		first = append(first, b.startup.Seconds())
	}
	cpu, err := b.idleCPU(ctx)
	if err != nil {
		return b.blame(err)
	}
	memory, err := b.pid.memory()
	if err != nil {
		return b.blame(err)
	}
	for range h.rounds {
		if err := b.crash(ctx); err != nil {
			return err
		}
		second = append(second, b.startup.Seconds())
	}
	r.atMost("Time to ready, with a new data directory", median(first), 0.1, seconds)
	r.atMost("Time to ready, after kill -9", median(second), 0.1, seconds)
	r.atMost("Resident memory", memory, 25*mib, size)
	r.figure("Share of one core", cpu, percent)
	return nil
}
