package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/towline-mq/towline/internal/load"
)

// jmsClient is a Java process that runs one round for each line that it reads: see peers/jms/Launcher.java.
type jmsClient struct {
	process  *process
	requests io.Writer
	answers  *bufio.Reader
}

// startJMS runs the client until the scenario ends.
func (h *harness) startJMS(ctx context.Context) (*jmsClient, error) {
	java, err := h.installJava(ctx, "jms")
	if err != nil {
		return nil, err
	}
	command := java()
	requests, requestsErr := command.StdinPipe()
	answers, answersErr := command.StdoutPipe()
	if err := errors.Join(requestsErr, answersErr); err != nil {
		return nil, err
	}
	running, err := startProcess(command, h.scratch)
	if err != nil {
		return nil, err
	}
	h.cleanups = append(h.cleanups, running.kill)
	return &jmsClient{running, requests, bufio.NewReader(answers)}, nil
}

// jmsWork is what the client does in a round.
type jmsWork struct {
	producers int
	// transaction is how many messages one has, or 0 for none.
	transaction int
	xa          bool
}

// driver takes only the address and the duration from a workload. The URL's scheme chooses the client.
func (c *jmsClient) driver(url string, work jmsWork) driver {
	return driver{pid(c.process.command.Process.Pid), func(ctx context.Context, w load.Workload) (r load.Result, err error) {
		defer context.AfterFunc(ctx, c.process.kill)()
		w.OnStart()
		if _, err = fmt.Fprintln(c.requests, url, w.Address, work.producers, work.transaction, work.xa, w.Duration.Nanoseconds()); err == nil {
			_, err = fmt.Fscanln(c.answers, &r.Received, &r.Elapsed, &r.Confirmation.P99, &r.EndToEnd.P50, &r.EndToEnd.P99)
		}
		w.OnFinish()
		if err != nil {
			return r, c.process.explain(fmt.Errorf("the JMS client gave no result: %w", err))
		}
		return r, nil
	}}
}

// jmsEntries gives each broker the client, at the URL that is chosen for it.
func (h *harness) jmsEntries(ctx context.Context, work jmsWork, urlOf func(*broker) string, names ...string) ([]entry, error) {
	client, err := h.startJMS(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := h.entries(ctx, h.standard("jms"), names...)
	for index := range entries {
		entries[index].driver = client.driver(urlOf(entries[index].broker), work)
	}
	return entries, err
}

// warmUp runs each entry for a while, uncounted.
func (h *harness) warmUp(ctx context.Context, duration time.Duration, entries ...entry) error {
	for _, each := range entries {
		each.name = "warm-up with the JMS client"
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
