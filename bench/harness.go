package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	million = 1_000_000
)

// settings are the command's flags.
type settings struct {
	scale    float64
	rounds   int
	round    time.Duration
	brokers  []string
	data     string
	binary   string
	baseline string
	page     string
	profiles string
	timeout  time.Duration
}

func (s settings) check() error {
	switch {
	case runtime.GOOS != "linux":
		return errors.New("the benchmarks read /proc, so they need Linux")
	case math.IsNaN(s.scale) || s.scale <= 0 || s.scale > 100:
		return errors.New("--scale must be above 0 and at most 100")
	case s.rounds < 1:
		return errors.New("--rounds must be at least 1")
	case s.round <= 0:
		return errors.New("--round must be above 0")
	case s.page != "" && (s.scale != 1 || s.profiles != "" || s.baseline != ""):
		return errors.New("--publish takes only plain results at full size, so it cannot go with --scale, --profile or --baseline")
	case s.profiles != "" && s.binary != "":
		return errors.New("--profile runs this checkout's broker, so it cannot go with --towline")
	}
	for _, name := range s.brokers {
		if !slices.Contains(brokerNames(), name) {
			return fmt.Errorf("there is no broker %q; choose from %s", name, strings.Join(brokerNames(), ", "))
		}
	}
	return nil
}

// harness holds what scenarios share: the settings, a scratch directory and the brokers that are running.
type harness struct {
	settings
	progress io.Writer
	cache    string // installed peers, kept between runs
	scratch  string // removed when the run ends
	scenario string
	profiled int                // profiles written so far
	cleanups []func()           // run, last first, when the scenario ends
	warm     map[string]*broker // kept for the following scenarios of the same family
}

func newHarness(ctx context.Context, s settings, progress io.Writer) (*harness, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	h := &harness{settings: s, progress: progress, cache: filepath.Join(cache, "towline-bench"), warm: map[string]*broker{}}
	// The temporary directory is often in memory, where a sync costs nothing.
	if h.data == "" {
		h.data = h.cache
	}
	for _, directory := range []*string{&h.cache, &h.data, &h.profiles} {
		if *directory == "" {
			continue
		}
		if *directory, err = filepath.Abs(*directory); err != nil {
			return nil, err
		}
		if err := os.MkdirAll(*directory, 0o750); err != nil {
			return nil, err
		}
	}
	if h.baseline != "" {
		h.brokers = append(h.brokers, baseline)
	}
	if h.scratch, err = os.MkdirTemp(h.data, "run-"); err != nil {
		return nil, err
	}
	if h.binary == "" {
		h.binary = filepath.Join(h.scratch, "towline")
		h.log("building Towline")
		build := exec.CommandContext(ctx, "go", "build", "-o", h.binary, "github.com/towline-mq/towline/cmd/towline")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if err := runTool(build); err != nil {
			h.close()
			return nil, err
		}
	}
	return h, nil
}

func (h *harness) close() {
	h.dismissWarm()
	h.remove(h.scratch)
}

func (h *harness) runScenario(ctx context.Context, s scenario) (*report, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, h.timeout, fmt.Errorf("not finished after %v (see --timeout)", h.timeout))
	defer cancel()
	h.scenario = s.name
	h.log("%s", s.name)
	began, r := time.Now(), new(report)
	err := s.run(ctx, h, r)
	h.cleanUp()
	h.log("%s took %v", s.name, time.Since(began).Round(time.Second))
	if errors.Is(err, errLeftOut) {
		r.note("Skipped: %v.", err)
		return r, nil
	}
	return r, err
}

// cleanUp ends what the scenario has started so far.
func (h *harness) cleanUp() {
	for _, cleanup := range slices.Backward(h.cleanups) {
		cleanup()
	}
	h.cleanups = nil
}

func (h *harness) dismissWarm() {
	for _, b := range h.warm {
		b.discard()
	}
	clear(h.warm)
}

// directory makes one that lasts until the scenario ends.
func (h *harness) directory() (string, error) {
	directory, err := os.MkdirTemp(h.scratch, "files-")
	if err == nil {
		h.cleanups = append(h.cleanups, func() { h.remove(directory) })
	}
	return directory, err
}

func (h *harness) remove(path string) {
	if err := os.RemoveAll(path); err != nil {
		h.log("%v", err)
	}
}

// scaled applies --scale to a count or a size.
func (h *harness) scaled(full int64) int64 { return max(1, int64(math.Round(float64(full)*h.scale))) }

// scaledTime applies --scale to a time, but leaves enough to measure.
func (h *harness) scaledTime(full time.Duration) time.Duration {
	return max(200*time.Millisecond, time.Duration(h.scaled(int64(full))))
}

func (h *harness) log(format string, arguments ...any) {
	_, _ = fmt.Fprintf(h.progress, "%s %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, arguments...))
}

// runTool runs a program whose output matters only if it fails.
func runTool(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(command.Path), err, lastLines(output))
	}
	return nil
}

func lastLines(output []byte) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.Join(lines[max(0, len(lines)-30):], "\n")
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
