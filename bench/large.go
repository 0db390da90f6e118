package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

const streamingMemory = 64 * mib

// leg is one direction of a transfer.
type leg struct {
	rate                       float64 // bytes a second, of all clients together
	brokerMemory, clientMemory float64 // peaks; the client is the one with the highest
}

func (h *harness) payload(ctx context.Context, fullSize int64) (payload, error) {
	directory, err := h.directory()
	if err != nil {
		return payload{}, err
	}
	return newPayload(ctx, filepath.Join(directory, "payload"), max(h.scaled(fullSize), mib))
}

// transfer sends copies of a file at once through towline send, takes them back through towline receive, and checks them.
func (b *broker) transfer(ctx context.Context, p payload, copies int) (in, out leg, err error) {
	output := func(index int) string { return fmt.Sprintf("%s.%d", p.path, index) }
	in, err = b.runClients(ctx, "send", p, copies, func(int) []string { return []string{"--file", p.path} })
	if err == nil {
		out, err = b.runClients(ctx, "receive", p, copies, func(index int) []string {
			return []string{"--timeout", "1m", "--output", output(index)}
		})
	}
	for index := 0; index < copies && err == nil; index++ {
		err = p.verify(ctx, output(index))
	}
	return in, out, b.blame(err)
}

func (b *broker) runClients(ctx context.Context, verb string, p payload, copies int, flags func(int) []string) (l leg, err error) {
	if err := b.pid.resetPeak(); err != nil {
		return l, err
	}
	flushDisks()
	peaks, failures := make([]float64, copies), make([]error, copies)
	err = b.profile(verb, func() error {
		var clients sync.WaitGroup
		began := time.Now()
		for index := range copies {
			clients.Go(func() {
				command := b.harness.towline(append([]string{verb, "files", "--url", b.url()}, flags(index)...)...)
				var client *process
				if client, failures[index] = startProcess(command, filepath.Dir(p.path)); failures[index] == nil {
					peaks[index], failures[index] = client.finish(ctx)
				}
			})
		}
		clients.Wait()
		l.rate, l.clientMemory = float64(p.size)*float64(copies)/time.Since(began).Seconds(), slices.Max(peaks)
		return errors.Join(failures...)
	})
	if err != nil {
		return l, err
	}
	b.harness.log("%s, %s: %s", b.name, verb, throughput(l.rate))
	l.brokerMemory, err = b.pid.peakMemory()
	return l, err
}

func (r *report) streamingMemory(in, out leg) {
	r.atMost("Peak memory of the broker", max(in.brokerMemory, out.brokerMemory), streamingMemory, size)
	r.atMost("Peak memory of `towline send`", in.clientMemory, streamingMemory, size)
	r.atMost("Peak memory of `towline receive`", out.clientMemory, streamingMemory, size)
}

func largeFile(ctx context.Context, h *harness, r *report) error {
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	p, err := h.payload(ctx, 10*gib)
	if err != nil {
		return err
	}
	plain, err := p.plainCopy(ctx)
	if err != nil {
		return err
	}
	in, out, err := b.transfer(ctx, p, 1)
	if err != nil {
		return err
	}
	r.figure("A plain synced copy", plain, throughput)
	r.atLeast("In at "+throughput(in.rate)+", against the copy", in.rate/plain, 0.8, percent)
	r.atLeast("Out at "+throughput(out.rate)+", against the copy", out.rate/plain, 0.8, percent)
	r.streamingMemory(in, out)
	r.note("Each rate is measured once.")
	return nil
}

func parallelFiles(ctx context.Context, h *harness, r *report) error {
	b, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	p, err := h.payload(ctx, 256*mib)
	if err != nil {
		return err
	}
	in, out, err := b.transfer(ctx, p, 20)
	if err != nil {
		return err
	}
	r.figure("In, together", in.rate, throughput)
	r.figure("Out, together", out.rate, throughput)
	r.streamingMemory(in, out)
	return nil
}
