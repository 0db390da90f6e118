package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"

	"github.com/towline-mq/towline/internal/cli"
)

// profiledCommand makes this program act as the towline command, with a profiler that its parent controls. The product
// thus needs no profiling route. The parent writes a path as a line to start a CPU profile and an empty line to end
// it, and the child answers each with a byte.
const profiledCommand = "profiled-towline"

func serveProfiled(arguments []string) int {
	go func() {
		if err := obey(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, "profiler:", err)
		}
		os.Exit(1)
	}()
	return cli.Run(context.Background(), arguments, strings.NewReader(""), os.Stderr, os.Stderr)
}

func obey(requests io.Reader, answers io.Writer) error {
	var file *os.File
	lines := bufio.NewScanner(requests)
	for lines.Scan() {
		var err error
		if path := lines.Text(); path == "" {
			pprof.StopCPUProfile()
			err = file.Close()
		} else if file, err = os.Create(path); err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err == nil {
			_, err = answers.Write([]byte{'.'})
		}
		if err != nil {
			return err
		}
	}
	return lines.Err()
}

// profiler is the parent's end.
type profiler struct {
	requests io.Writer
	answers  io.Reader
}

func newProfiler(arguments []string) (*exec.Cmd, *profiler, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	command := plainCommand(self, append([]string{profiledCommand}, arguments...)...)
	requests, requestsErr := command.StdinPipe()
	answers, answersErr := command.StdoutPipe()
	return command, &profiler{requests, answers}, errors.Join(requestsErr, answersErr)
}

func (p *profiler) request(line string) error {
	_, err := fmt.Fprintln(p.requests, line)
	if err == nil {
		_, err = io.ReadFull(p.answers, make([]byte, 1))
	}
	return err
}

// profile runs work, under --profile with a CPU profile of the broker.
func (b *broker) profile(label string, work func() error) error {
	if b.profiler == nil {
		return work()
	}
	h := b.harness
	h.profiled++
	name := strings.NewReplacer("/", "-", " ", "-", ",", "").Replace(h.scenario + "-" + label)
	if err := b.profiler.request(filepath.Join(h.profiles, fmt.Sprintf("%s-%02d.pprof", name, h.profiled))); err != nil {
		return fmt.Errorf("starting a profile: %w", err)
	}
	return errors.Join(work(), b.profiler.request(""))
}
