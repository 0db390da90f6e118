package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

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

// driver takes only the address and the duration from a workload. A transaction of 0 is none.
func (c *jmsClient) driver(transaction int) driver {
	return driver{pid(c.process.command.Process.Pid), func(ctx context.Context, w load.Workload) (r load.Result, err error) {
		defer context.AfterFunc(ctx, c.process.kill)()
		w.OnStart()
		if _, err = fmt.Fprintln(c.requests, w.URL, w.Address, transaction, w.Duration.Nanoseconds()); err == nil {
			_, err = fmt.Fscanln(c.answers, &r.Received, &r.Elapsed, &r.Confirmation.P99, &r.EndToEnd.P50, &r.EndToEnd.P99)
		}
		w.OnFinish()
		if err != nil {
			return r, c.process.explain(fmt.Errorf("the JMS client gave no result: %w", err))
		}
		return r, nil
	}}
}

func compareJMS(transaction int, names ...string) func(context.Context, *harness, *report) error {
	return func(ctx context.Context, h *harness, r *report) error {
		client, err := h.startJMS(ctx)
		if err != nil {
			return err
		}
		entries, err := h.entries(ctx, h.standard("jms"), names...)
		if err != nil {
			return err
		}
		for index := range entries {
			entries[index].driver = client.driver(transaction)
		}
		// The client's own code is compiled before any broker is compared.
		first := entries[0]
		first.name, first.workload.Duration = "warm-up of the client", h.scaledTime(clientWarmUp)
		if _, err := first.measure(ctx); err != nil {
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
