package main

import (
	"context"
	"slices"
	"strings"
)

// The bounds scenarios load the broker in ways that are heavy but ordinary, and measure its memory and its stalls. The
// broker may slow or refuse the client that is responsible, so none of them relies on getting all that it asks for.
const boundsFamily = "bounds"

// The figures that have a place of their own in the table of all bounds.
const (
	memoryFigure = "Peak memory"
	stallFigure  = "Longest stall"
	faultsFigure = "Messages lost, repeated or out of order"
)

// The values of limits.memory.
const (
	tightLimit = 64 * mib
	usualLimit = 128 * mib
	roomyLimit = 512 * mib // for what is too much to store within the usual limit
)

func boundsScenarios() []scenario {
	all := []scenario{
		{"closed-window", "A trickle to a consumer with a closed window, beside a busy queue", bounded(usualLimit, closedWindow)},
		{"never-reading", "200 subscribers that never read", bounded(usualLimit, neverReading)},
		{"never-settling", "1,000 subscribers that never settle, with 1,000 credit each", bounded(usualLimit, neverSettling)},
		{"dead-consumer", "A consumer takes 1.2 million messages and dies", bounded(tightLimit, deadConsumer)},
		{"wide-topic", "5,000 messages to 2,000 subscriptions", bounded(usualLimit, alone(wideTopic))},
		{"wide-topic-cluster", "5,000 messages to 2,000 subscriptions, in a cluster", bounded(usualLimit, clustered(wideTopic))},
		{"like-filters", "5,000 messages past 2,000 `LIKE` filters", bounded(usualLimit, alone(likeFilters))},
		{"like-filters-cluster", "5,000 messages past 2,000 `LIKE` filters, in a cluster", bounded(usualLimit, clustered(likeFilters))},
		{"large-commit", "A commit of a million messages in 100,000 groups, in a cluster", bounded(usualLimit, clustered(largeCommit))},
		{"wide-commit", "A commit of 5,000 messages to 2,000 subscriptions", bounded(usualLimit, alone(wideCommit))},
		{"half-sent", "3,000 connections stop inside a message of 90 KB, and finish", bounded(usualLimit, halfSent)},
		{"blocked-sends", "80,000 sends wait on a full queue, and one in a transaction", bounded(usualLimit, sizedAt(manyBlockedSends, blockedSends))},
		{"non-persistent-send", "A non-persistent send beside a persistent stream", bounded(usualLimit, nonPersistentBeside)},
		{"overlapping-selectors", "200 consumers with overlapping selectors on 50,000 messages", bounded(tightLimit, sizedAt(overlappingConsumers, overlappingSelectors))},
		{"long-lists", "1,000 subscriptions with `IN` lists of 1,000", bounded(usualLimit, alone(longLists))},
		{"expiring-backlog", "A backlog at the memory limit expires into another queue", bounded(usualLimit, expiringBacklog)},
		{"crash-with-backlogs", "`kill -9` while 200 subscribers work through backlogs", bounded(usualLimit, crashWithBacklogs)},
		{"routed-topics", "17,000 topics over one route, every 10 s", bounded(usualLimit, routedTopics)},
		{"short-lived-topics", "1,000 routed topics used once, with room for 200", bounded(usualLimit, shortLivedTopics)},
		{"reload", "Reloads with 99,000 queues", bounded(roomyLimit, reloadWithQueues)},
		{"groups-page", "The page of 500,000 groups", bounded(roomyLimit, groupsPage)},
		{"idle-queues", "100,000 idle queues", tenfold(roomyLimit, manyQueues, idleQueues)},
		{"more-selectors", "200 overlapping selectors, against 20", tenfold(tightLimit, overlappingConsumers, overlappingSelectors)},
		{"more-blocked-sends", "80,000 blocked sends, against 8,000", tenfold(roomyLimit, manyBlockedSends, blockedSends)},
		{"more-routed-names", "16,000 routed names, against 1,600", tenfold(roomyLimit, 16_000, routedNames)},
	}
	for index := range all {
		all[index].name = boundsFamily + "/" + all[index].name
	}
	return all
}

// builds returns the builds of Towline to measure.
func (h *harness) builds() []string {
	if h.baseline == "" {
		return []string{towline}
	}
	return []string{towline, baseline}
}

// bounded makes a scenario of a trial, which runs once on each build.
func bounded(limit int64, work func(*trial)) func(context.Context, *harness, *report) error {
	return func(ctx context.Context, h *harness, r *report) error {
		r.row(stepHeading()...)
		for _, product := range h.builds() {
			t, err := h.runTrial(ctx, product, limit, work)
			r.addSteps(t)
			if err != nil {
				return err
			}
			r.addFigures(product, t.figures())
		}
		return nil
	}
}

// growing is a trial with so many of one thing, which returns its cost in CPU time.
type growing func(t *trial, count int) float64

func sizedAt(full int, work growing) func(*trial) {
	return func(t *trial) { work(t, t.scaled(full)) }
}

// tenfold makes a scenario of a trial at a tenth of its size and at its full size, and compares their costs. It runs
// no probes, since they cost more the longer a step takes.
func tenfold(limit int64, full int, work growing) func(context.Context, *harness, *report) error {
	return func(ctx context.Context, h *harness, r *report) error {
		r.row(stepHeading()...)
		for _, product := range h.builds() {
			var costs [2]float64
			var own report
			for side, count := range []int{full / 10, full} {
				t, err := h.runTrial(ctx, product, limit, func(t *trial) {
					t.unwatched, t.label = true, t.label+digits(float64(count))+": "
					costs[side] = work(t, t.scaled(count))
				})
				r.addSteps(t)
				if err != nil {
					return err
				}
				own.Figures = t.figures()
			}
			own.atMost("CPU time, against a tenth as many", costs[1]/costs[0], proportional, times)
			r.addFigures(product, own.Figures)
		}
		return nil
	}
}

func (r *report) addSteps(t *trial) {
	r.Measurements = append(r.Measurements, t.report.Measurements...)
	if t.reason != "" {
		r.note("The first refusal by %s: %s", proper(t.product), t.reason)
	}
}

const ofTheBaseline = ", of the baseline"

// addFigures leaves the baseline's without a verdict.
func (r *report) addFigures(product string, figures [][]string) {
	for _, figure := range figures {
		if product == baseline {
			figure = []string{figure[0] + ofTheBaseline, figure[1], "", ""}
		}
		r.Figures = append(r.Figures, figure)
	}
}

func boundsHeading() []string {
	return []string{"Workload", memoryFigure, "Bound", stallFigure, "Also"}
}

// boundsRow puts a scenario's figures on one line, with the misses in bold. The baseline's follow in brackets.
func boundsRow(title string, figures [][]string) []string {
	if len(figures) == 0 {
		return []string{title, notMeasured, "", "", ""}
	}
	var memory, bound, stall string
	var others []string
	for _, figure := range figures {
		name, result, target, verdict := figure[0], figure[1], figure[2], figure[3]
		if strings.HasSuffix(name, ofTheBaseline) {
			continue
		}
		if verdict == missed {
			result = "**" + result + "**"
		}
		if at := slices.IndexFunc(figures, func(other []string) bool { return other[0] == name+ofTheBaseline }); at >= 0 {
			result += " (" + figures[at][1] + ")"
		}
		switch {
		case name == memoryFigure:
			memory, bound = result, strings.TrimPrefix(target, "at most ")
		case name == stallFigure:
			stall = result
		case name == faultsFigure && result == "0":
			others = append(others, "Each message came once.")
		default:
			others = append(others, name+": "+result+".")
		}
	}
	return []string{title, memory, bound, stall, strings.Join(others, " ")}
}
