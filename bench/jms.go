package main

import (
	"context"
	"time"

	"github.com/towline-mq/towline/internal/load"
)

// jmsWork is what the client does in a round.
type jmsWork struct {
	producers int
	// transaction is how many messages one has, or 0 for none.
	transaction int
	xa          bool
}

// jmsDriver has the client of peers/jms take only the address and the duration from a workload. The URL's scheme chooses the client.
func (c *javaClient) jmsDriver(url string, work jmsWork) driver {
	return driver{c.pid(), func(ctx context.Context, w load.Workload) (load.Result, error) {
		return c.runRound(ctx, w, url, w.Address, work.producers, work.transaction, work.xa)
	}}
}

// jmsEntries gives each broker the client, at the URL that is chosen for it.
func (h *harness) jmsEntries(ctx context.Context, work jmsWork, urlOf func(*broker) string, names ...string) ([]entry, error) {
	java, err := h.installJava(ctx, "jms")
	if err != nil {
		return nil, err
	}
	client, err := h.startJavaClient(java())
	if err != nil {
		return nil, err
	}
	entries, err := h.entries(ctx, h.standard("jms"), names...)
	for index := range entries {
		entries[index].driver = client.jmsDriver(urlOf(entries[index].broker), work)
	}
	return entries, err
}

// warmUp runs each entry for a while, uncounted.
func (h *harness) warmUp(ctx context.Context, duration time.Duration, entries ...entry) error {
	for _, each := range entries {
		each.name = "warm-up with the Java client"
		each.workload.Duration = h.scaledTime(duration)
		if _, err := each.measure(ctx); err != nil {
			return err
		}
	}
	return nil
}

func compareQpid(work jmsWork, names ...string) func(context.Context, *harness, *report) error {
	return func(ctx context.Context, h *harness, r *report) error {
		entries, err := h.jmsEntries(ctx, work, (*broker).url, names...)
		if err != nil {
			return err
		}
		// The client's own code is compiled before any broker is compared.
		if err := h.warmUp(ctx, clientWarmUp, entries[0]); err != nil {
			return err
		}
		results, err := h.contest(ctx, r, entries...)
		if err != nil {
			return err
		}
		r.rateAgainstBest(results, 1)
		return nil
	}
}

func compareOpenWire(work jmsWork) func(context.Context, *harness, *report) error {
	return func(ctx context.Context, h *harness, r *report) error {
		entries, err := h.jmsEntries(ctx, work, (*broker).openWireURL, towline, artemis, activemq)
		if err != nil {
			return err
		}
		// The peers were warmed over AMQP, which leaves this protocol's code cold.
		if err := h.warmUp(ctx, protocolWarmUp, entries...); err != nil {
			return err
		}
		results, err := h.contest(ctx, r, entries...)
		if err != nil {
			return err
		}
		r.rateAgainstBest(results, 1)
		for _, peer := range []string{artemis, activemq} {
			r.atMost("CPU time per message, against "+proper(peer), results.of(towline).brokerCPU/results.of(peer).brokerCPU, 1.0/3, percent)
		}
		return nil
	}
}
