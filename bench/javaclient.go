package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/towline-mq/towline/internal/load"
)

// javaClient is a process that runs one round for each line that it reads: see the clients' launchers under peers.
type javaClient struct {
	process  *process
	requests io.Writer
	answers  *bufio.Reader
}

// startJavaClient runs the client until the scenario ends.
func (h *harness) startJavaClient(command *exec.Cmd) (*javaClient, error) {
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
	return &javaClient{running, requests, bufio.NewReader(answers)}, nil
}

func (c *javaClient) pid() pid { return pid(c.process.command.Process.Pid) }

// runRound gives the client a line of the fields, and then the workload's duration.
func (c *javaClient) runRound(ctx context.Context, w load.Workload, fields ...any) (r load.Result, err error) {
	defer context.AfterFunc(ctx, c.process.kill)()
	w.OnStart()
	if _, err = fmt.Fprintln(c.requests, append(fields, w.Duration.Nanoseconds())...); err == nil {
		_, err = fmt.Fscanln(c.answers, &r.Received, &r.Elapsed, &r.Confirmation.P99, &r.EndToEnd.P50, &r.EndToEnd.P99)
	}
	w.OnFinish()
	if err != nil {
		return r, c.process.explain(fmt.Errorf("the Java client gave no result: %w", err))
	}
	return r, nil
}
