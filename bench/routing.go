package main

import (
	"context"
	"fmt"
	"time"
)

const longRoundTrip = 100 * time.Millisecond

func routing(ctx context.Context, h *harness, r *report) error {
	ctx, endProxies := context.WithCancel(ctx)
	defer endProxies()
	single, err := h.start(ctx, towline)
	if err != nil {
		return err
	}
	hub, err := h.configured(ctx, towline, "[[queue]]\nname = 'routed'\n")
	if err != nil {
		return err
	}
	near, far := "one hop, proxy without delay", "one hop, proxy with a 100 ms round trip"
	entries := []entry{single.entry("one broker", h.standard("routed"))}
	for _, each := range []struct {
		name    string
		proxied bool
		delay   time.Duration
	}{{"one hop", false, 0}, {near, true, 0}, {far, true, longRoundTrip / 2}} {
		target, w := hub.endpoint(0), h.standard("routed")
		if w.SourceURL = hub.url(); each.proxied {
			if target, err = delayLine(ctx, target, each.delay); err != nil {
				return err
			}
		}
		edge, err := h.configured(ctx, towline, fmt.Sprintf("[routing]\ntargets = [%q]\n", target))
		if err != nil {
			return err
		}
		entries = append(entries, edge.entry(each.name, w))
	}
	results, err := h.contest(ctx, r, entries...)
	if err != nil {
		return err
	}
	r.atLeast("One hop, against one broker", results.of("one hop").rate/results.of("one broker").rate, 0.4, percent)
	r.atLeast("A 100 ms round trip, against the same proxy without delay", results.of(far).rate/results.of(near).rate, 0.8, percent)
	r.note("The producer sends to the first broker and the consumer takes from the second, and a round ends with the last " +
		"message taken. Both brokers, the clients and the proxy share the cores and the disk. CPU time and memory are " +
		"those of the first broker; the proxy's count as the client's.")
	return nil
}

// configured starts a build of Towline with a configuration file.
func (h *harness) configured(ctx context.Context, product, config string) (*broker, error) {
	b, err := h.plan(ctx, product)
	if err != nil {
		return nil, err
	}
	h.cleanups = append(h.cleanups, b.discard)
	if err := b.configure(config); err != nil {
		return nil, err
	}
	return b, b.boot(ctx)
}
