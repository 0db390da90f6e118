package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// process is a child whose output goes to a file.
type process struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

func startProcess(command *exec.Cmd, directory string) (*process, error) {
	log, err := os.CreateTemp(directory, "log-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	if command.Stdout == nil {
		command.Stdout = log
	}
	command.Stderr, command.SysProcAttr = log, isolation()
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{command: command, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // the result stays in ProcessState
		close(p.exited)
	}()
	return p, nil
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// kill ends the process and its descendants as kill -9 does.
func (p *process) kill() {
	if p.running() {
		killGroup(p.command.Process)
		<-p.exited
	}
}

// explain adds the process's fate and last words to err.
func (p *process) explain(err error) error {
	if !p.running() {
		err = fmt.Errorf("%w; %s ended with %v", err, filepath.Base(p.command.Path), p.command.ProcessState)
	}
	output, _ := os.ReadFile(p.log)
	// A Go program gives the cause of a crash first, and then every goroutine's stack.
	for _, crash := range []string{"panic: ", "fatal error: "} {
		if at := bytes.Index(output, []byte(crash)); at >= 0 {
			return fmt.Errorf("%w\n%s", err, output[at:min(len(output), at+3000)])
		}
	}
	return fmt.Errorf("%w\n%s", err, lastLines(output))
}

// finish waits for success, and returns the process's peak resident memory. It samples, because the figure that the
// kernel gives for a dead child includes its parent's memory.
func (p *process) finish(ctx context.Context) (peak float64, err error) {
	began := time.Now()
	for {
		if sample, err := pid(p.command.Process.Pid).peakMemory(); err == nil {
			peak = max(peak, sample)
		}
		select {
		case <-time.After(pollInterval(began)):
		case <-ctx.Done():
			p.kill()
			return 0, context.Cause(ctx)
		case <-p.exited:
			if !p.command.ProcessState.Success() {
				return 0, p.explain(fmt.Errorf("%q failed", p.command.Args[1:]))
			}
			return peak, nil
		}
	}
}

// pollInterval keeps the error that polling adds to a wait near a fiftieth of it.
func pollInterval(began time.Time) time.Duration {
	return min(max(time.Since(began)/50, 500*time.Microsecond), 20*time.Millisecond)
}

// pid names a process whose costs /proc tells.
type pid int

// clockTick is the unit of times in /proc, which Linux fixes for all programs.
const clockTick = 10 * time.Millisecond

func (p pid) path(name string) string { return filepath.Join("/proc", strconv.Itoa(int(p)), name) }

func (p pid) memory() (float64, error) { return readKiB(p.path("status"), "VmRSS") }

func (p pid) peakMemory() (float64, error) { return readKiB(p.path("status"), "VmHWM") }

// resetPeak makes peakMemory start again from the present figure.
func (p pid) resetPeak() error { return os.WriteFile(p.path("clear_refs"), []byte("5"), 0) }

// readKiB returns, in bytes, the value of a line such as "VmRSS: 1024 kB".
func readKiB(path, key string) (float64, error) {
	text, err := readField(path, key)
	if err != nil {
		return 0, err
	}
	value, err := strconv.ParseFloat(strings.TrimSuffix(text, " kB"), 64)
	return value * kib, err
}

func readField(path, key string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, key)
}
