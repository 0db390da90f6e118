package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/towline-mq/towline/client"
)

// route is a way to a queue and back on one connection.
type route struct {
	sender   *client.Sender
	receiver *client.Receiver
}

func openRoute(ctx context.Context, connection *client.Connection, queue string, prefetch int) (r route, err error) {
	if r.sender, err = connection.NewSender(ctx, queue); err == nil {
		r.receiver, err = connection.NewReceiver(ctx, queue, &client.ReceiverOptions{Prefetch: prefetch})
	}
	return r, err
}

func interleave(ctx context.Context, h *harness, r *report) error {
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	p, err := h.payload(ctx, gib)
	if err != nil {
		return err
	}
	connection, err := client.Dial(ctx, b.url(), nil)
	if err != nil {
		return b.blame(err)
	}
	defer func() { _ = connection.Close(ctx) }()
	small, smallErr := openRoute(ctx, connection, "small", 1000)
	large, largeErr := openRoute(ctx, connection, "large", 0)
	if err := errors.Join(smallErr, largeErr); err != nil {
		return b.blame(err)
	}
	phases := []struct {
		name string
		work func(context.Context) error
	}{
		{"alone", func(ctx context.Context) error { return pause(ctx, h.scaledTime(time.Second)) }},
		{"while 1 GiB goes in", func(ctx context.Context) error { return large.upload(ctx, p) }},
		{"while 1 GiB comes out", func(ctx context.Context) error { return large.download(ctx, p) }},
	}
	latencies := make([][]float64, len(phases))
	stolen := make([]time.Duration, len(phases))
	for range h.rounds {
		for index, phase := range phases {
			flushDisks()
			err := b.profile(phase.name, func() error {
				_, before, beforeErr := machineTimes()
				measured, err := small.timeDuring(ctx, phase.work)
				_, after, afterErr := machineTimes()
				latencies[index], stolen[index] = append(latencies[index], measured...), stolen[index]+after-before
				return errors.Join(err, beforeErr, afterErr)
			})
			if err != nil {
				return b.blame(fmt.Errorf("%s: %w", phase.name, err))
			}
		}
	}
	r.row("Small messages", "Count", "p50", "p99", "Slowest", "Each core stopped by the host")
	for index, phase := range phases {
		sorted := slices.Sorted(slices.Values(latencies[index]))
		p99 := sorted[len(sorted)*99/100]
		stopped := stolen[index].Seconds() / float64(runtime.NumCPU())
		r.row(phase.name, digits(float64(len(sorted))), seconds(median(sorted)), seconds(p99), seconds(slices.Max(sorted)), seconds(stopped))
		r.atMost("p99 "+phase.name, p99, 0.01, seconds)
	}
	r.note("All links share one connection of the Go client. A small message is due every millisecond, and its time " +
		"runs from then until it is back, which includes up to a millisecond of the timer's lateness.")
	return nil
}

func (r route) upload(ctx context.Context, p payload) error {
	file, err := os.Open(p.path)
	if err != nil {
		return err
	}
	return errors.Join(r.sender.Send(ctx, &client.Message{Body: file}), file.Close())
}

func (r route) download(ctx context.Context, p payload) error {
	checksum := newChecksum()
	delivery, err := r.receiver.ReceiveTo(ctx, checksum)
	if err != nil {
		return err
	}
	return errors.Join(p.matches(checksum), delivery.Accept())
}

// timeDuring passes small non-persistent messages while work runs, at least one, and returns the seconds that each took.
func (r route) timeDuring(ctx context.Context, work func(context.Context) error) ([]float64, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	worked := make(chan struct{})
	go func() {
		defer close(worked)
		if err := work(ctx); err != nil {
			cancel(err)
		}
	}()
	dueTimes := make(chan time.Time, 100_000)
	go func() {
		defer close(dueTimes)
		if err := r.sendUntil(ctx, worked, dueTimes); err != nil {
			cancel(err)
		}
	}()
	var latencies []float64
	for due := range dueTimes {
		delivery, err := r.receiver.Receive(ctx)
		latencies = append(latencies, time.Since(due).Seconds())
		if err == nil {
			err = delivery.Accept()
		}
		if err != nil {
			cancel(err)
		}
	}
	<-worked
	return latencies, context.Cause(ctx)
}

// sendUntil sends every message that falls due before stop closes, however late it is by then.
func (r route) sendUntil(ctx context.Context, stop <-chan struct{}, dueTimes chan<- time.Time) error {
	message := &client.Message{Body: make([]byte, 100), NonPersistent: true}
	for due := time.Now(); ; {
		if _, err := r.sender.SendAsync(ctx, message); err != nil {
			return err
		}
		dueTimes <- due
		due = due.Add(time.Millisecond)
		if wait := time.Until(due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-stop:
				return nil
			}
		}
	}
}
