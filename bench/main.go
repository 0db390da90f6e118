// Command bench measures Towline, alone and beside other brokers, and prints each result with its target as Markdown.
//
//	go run ./bench [flags] [scenario...]
//
// With --publish docs, it writes the tables and the chart of docs/performance.md too.
//
// It builds Towline, installs the other brokers in the user's cache directory and runs everything on loopback. It needs
// Linux. Artemis, ActiveMQ and RocketMQ need a JDK and Maven, and RabbitMQ needs micromamba.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// scenario is one selectable benchmark. A name such as depth/backlog is also selected by its first part.
type scenario struct {
	name  string
	title string
	run   func(context.Context, *harness, *report) error
}

func (s scenario) family() string {
	family, _, _ := strings.Cut(s.name, "/")
	return family
}

func scenarios() []scenario {
	return slices.Concat([]scenario{
		{"idle", "An empty broker", idle},
		{"depth/backlog", "Millions of waiting messages", backlog},
		{"depth/non-persistent", "A non-persistent backlog", nonPersistentBacklog},
		{"depth/subscriber", "A live subscriber beside an offline one", offlineSubscriber},
		{"depth/retained", "Ten million retained messages", retainedMessages},
		{"depth/disk", "Old messages scattered through the journal", scattered},
		{"groups/rate", "Ten thousand groups", groupRate},
		{"groups/blocked", "A million messages blocked in one group", blockedGroup},
		{"filters/subscriptions", "Ten thousand subscriptions with selectors", manySubscriptions},
		{"filters/deep", "A match behind two million other messages", deepMatch},
		{"large/file", "One file of 10 GiB", largeFile},
		{"large/parallel", "Twenty files of 256 MiB at once", parallelFiles},
		{"large/interleave", "Small messages beside a large one", interleave},
		{"large/distant", "A large message on a long path", distant},
		{"growth", "Ten times as much of each thing", growth},
		{"routing", "One hop between two brokers", routing},
		{"failover", "The death of a cluster's leader", failover},
	}, boundsScenarios(), comparisons())
}

// choose returns the named scenarios in their usual order. No names means all.
func choose(all []scenario, names []string) ([]scenario, error) {
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s scenario) bool { return s.name == name || s.family() == name }) {
			return nil, fmt.Errorf("there is no scenario %q; --help lists them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(s scenario) bool {
		return len(names) > 0 && !slices.Contains(names, s.name) && !slices.Contains(names, s.family())
	}), nil
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == profiledCommand {
		os.Exit(serveProfiled(os.Args[2:]))
	}
	if len(os.Args) > 1 && os.Args[1] == probeCommand {
		os.Exit(serveProbe(os.Args[2:]))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(arguments []string, progress io.Writer) (settings, []scenario, error) {
	var s settings
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.Float64Var(&s.scale, "scale", 1, "multiplies counts, sizes and times; 0.01 is a quick trial")
	flags.IntVar(&s.rounds, "rounds", 3, "how many measurements a median is taken from")
	flags.DurationVar(&s.round, "round", 2*time.Second, "how long one measurement of a rate sends")
	flags.StringSliceVar(&s.brokers, "brokers", brokerNames(), "the brokers that may run")
	flags.StringVar(&s.data, "data", "", "a directory on the disk to measure (default: the user's cache directory)")
	flags.StringVar(&s.binary, "towline", "", "a towline binary to measure, in place of a build of this checkout")
	flags.StringVar(&s.baseline, "baseline", "", "another towline binary, which runs beside the first wherever a peer does")
	flags.StringVar(&s.page, "publish", "", "the directory of "+pageName+", whose tables and chart take the results")
	flags.StringVar(&s.profiles, "profile", "", "a directory for a CPU profile of Towline under each workload")
	flags.DurationVar(&s.timeout, "timeout", 10*time.Minute, "gives up on a scenario after this long")
	flags.Usage = func() {
		_, _ = fmt.Fprint(progress, "Usage: go run ./bench [flags] [scenario...]\n\nScenarios (depth selects every depth/...):\n")
		for _, each := range scenarios() {
			_, _ = fmt.Fprintf(progress, "  %-34s %s\n", each.name, each.title)
		}
		_, _ = fmt.Fprint(progress, "\nFlags:\n", flags.FlagUsages())
	}
	if err := flags.Parse(arguments); err != nil {
		return s, nil, err
	}
	if err := s.check(); err != nil {
		return s, nil, err
	}
	chosen, err := choose(scenarios(), flags.Args())
	return s, chosen, err
}

// run fails if a scenario does. A missed target is a result, not a failure.
func run(ctx context.Context, arguments []string, out, progress io.Writer) error {
	s, chosen, err := parse(arguments, progress)
	if err != nil {
		return err
	}
	h, err := newHarness(ctx, s, progress)
	if err != nil {
		return err
	}
	defer h.close()
	machine, err := describeMachine(h)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(out, "%s\n", h.introduce(machine)); err != nil {
		return err
	}
	var failed []string
	summary := [][]string{boundsHeading()}
	for index, each := range chosen {
		r, err := h.runScenario(ctx, each)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil && h.page != "" && len(r.Figures) > 0 {
			err = publish(h.page, scenarios(), each.name, result{machine, r})
		}
		if err != nil {
			failed = append(failed, each.name)
			r.note("**Failed:**\n\n```\n%v\n```", err)
		}
		if _, err := fmt.Fprintf(out, "\n## %s\n\n%s", each.title, r); err != nil {
			return err
		}
		if each.family() == boundsFamily {
			summary = append(summary, boundsRow(each.title, r.Figures))
		}
		if err != nil || index+1 == len(chosen) || chosen[index+1].family() != each.family() {
			h.dismissWarm()
		}
	}
	if len(summary) > 2 {
		if _, err := fmt.Fprintf(out, "\n## The bounds together\n\n%s\n", table(summary)); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return nil
}
