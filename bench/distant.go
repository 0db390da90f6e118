package main

import (
	"context"
	"errors"
	"time"

	"github.com/towline-mq/towline/client"
)

// distant measures what pacing costs a large message on a long path.
func distant(ctx context.Context, h *harness, r *report) error {
	ctx, endProxies := context.WithCancel(ctx)
	defer endProxies()
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	p, err := h.payload(ctx, gib)
	if err != nil {
		return err
	}
	var near, far []float64
	for range h.rounds {
		nearRate, nearErr := b.uploadThrough(ctx, 0, p)
		farRate, farErr := b.uploadThrough(ctx, longRoundTrip, p)
		if err := errors.Join(nearErr, farErr); err != nil {
			return b.blame(err)
		}
		near, far = append(near, nearRate), append(far, farRate)
	}
	r.figure("In at "+throughput(median(far))+" with a 100 ms round trip, against the same proxy without delay", median(far)/median(near), percent)
	r.note("The connection has a second link, so the broker [paces](amqp.md#large-messages) the message. " +
		"The time includes finding the window.")
	return nil
}

// uploadThrough returns the rate at which a file goes in, on a connection that has another link.
func (b *broker) uploadThrough(ctx context.Context, roundTrip time.Duration, p payload) (float64, error) {
	address, err := delayLine(ctx, b.endpoint(0), roundTrip/2)
	if err != nil {
		return 0, err
	}
	connection, err := client.Dial(ctx, "amqp://"+address, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = connection.Close(ctx) }()
	large, err := openRoute(ctx, connection, "large", 0)
	if err != nil {
		return 0, err
	}
	flushDisks()
	began := time.Now()
	err = large.upload(ctx, p)
	return float64(p.size) / time.Since(began).Seconds(), err
}
