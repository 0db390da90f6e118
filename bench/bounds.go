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
	memoryFigure     = "Peak memory"
	stallFigure      = "Longest stall"
	faultsFigure     = "Messages lost, repeated or out of order"
	unansweredFigure = "Sends never answered"
	othersFigure     = "Unrelated sends refused"
)

// tacitFigures are left out of that table while they are 0.
func tacitFigures() []string { return []string{faultsFigure, unansweredFigure, othersFigure} }

// The values of limits.memory.
const (
	tightLimit = 64 * mib
	usualLimit = 128 * mib
	roomyLimit = 512 * mib // for what is too much to store within the usual limit
)

func boundsScenarios() []scenario {
	const (
		commitTitle  = "A commit of a million messages in 100,000 groups, in a cluster"
		blockedTitle = "80,000 sends wait on a full queue, and then one in a transaction"
		routedTitle  = "17,000 topics over one route, every 10 s"
	)
	var all []scenario
	for _, each := range []struct {
		name, title string
		limit       int64
		measure     measurement
	}{
		{"closed-window", "A trickle to a consumer with a closed window, beside a busy queue", usualLimit, once(closedWindow)},
		{"never-reading", "200 subscribers that never read", usualLimit, once(neverReading)},
		{"never-settling", "1,000 subscribers that never settle, with 1,000 credit each", usualLimit, once(neverSettling)},
		{"dead-consumer", "A consumer takes 1.2 million messages and dies", tightLimit, once(deadConsumer)},
		{"wide-topic", "5,000 messages to 2,000 subscriptions", usualLimit, once(alone(wideTopic))},
		{"wide-topic-cluster", "5,000 messages to 2,000 subscriptions, in a cluster", usualLimit, once(clustered(wideTopic))},
		{"like-filters", "5,000 messages past 2,000 `LIKE` filters", usualLimit, once(alone(likeFilters))},
		{"like-filters-cluster", "5,000 messages past 2,000 `LIKE` filters, in a cluster", usualLimit, once(clustered(likeFilters))},
		{"large-commit", commitTitle, usualLimit, once(clustered(largeCommit))},
		{"large-commit-with-room", commitTitle, roomyLimit, once(clustered(largeCommit))},
		{"wide-commit", "A commit of 5,000 messages to 2,000 subscriptions", usualLimit, once(alone(wideCommit))},
		{"half-sent", "3,000 connections stop inside a message of 90 KB, and finish", usualLimit, once(halfSent)},
		{"blocked-sends", blockedTitle, usualLimit, onceWith(manyBlockedSends, blockedSends)},
		{"blocked-sends-with-room", blockedTitle, roomyLimit, onceWith(manyBlockedSends, blockedSends)},
		{"non-persistent-send", "A non-persistent send beside a persistent stream", usualLimit, once(nonPersistentBeside)},
		{"overlapping-selectors", "200 overlapping selectors on 50,000 messages", tightLimit, onceWith(overlappingConsumers, overlappingSelectors)},
		{"long-lists", "1,000 subscriptions with `IN` lists of 1,000", usualLimit, once(alone(longLists))},
		{"expiring-backlog", "A backlog at the memory limit expires into another queue", usualLimit, once(expiringBacklog)},
		{"crash-with-backlogs", "`kill -9` while 200 subscribers work through backlogs", usualLimit, once(crashWithBacklogs)},
		{"routed-topics", routedTitle, usualLimit, once(routedTopics)},
		{"routed-topics-with-room", routedTitle, roomyLimit, once(routedTopics)},
		{"short-lived-topics", "1,000 routed topics used once, with room for 200", usualLimit, once(shortLivedTopics)},
		{"reload", "Reloads and pages with 99,000 queues", roomyLimit, once(reloadWithQueues)},
		{"groups-page", "The page of 500,000 groups", roomyLimit, once(groupsPage)},
		{"idle-queues", "100,000 idle queues, against 10,000", roomyLimit, tenfold(manyQueues, idleQueues)},
		{"more-selectors", "200 overlapping selectors, against 20", tightLimit, tenfold(overlappingConsumers, overlappingSelectors)},
		{"more-blocked-sends", "80,000 blocked sends, against 8,000", roomyLimit, tenfold(manyBlockedSends, blockedSends)},
		{"more-routed-names", "16,000 routed names, against 1,600", roomyLimit, tenfold(16_000, routedNames)},
	} {
		if each.limit != usualLimit {
			each.title += " (limit " + size(float64(each.limit)) + ")"
		}
		all = append(all, scenario{boundsFamily + "/" + each.name, each.title, onEachBuild(each.limit, each.measure)})
	}
	return all
}

// measurement returns a scenario's figures for one build. It gets them from run, which makes a trial of some work.
type measurement func(run func(work func(*trial)) ([][]string, error)) (figures [][]string, err error)

// onEachBuild measures Towline, and then the baseline if there is one.
func onEachBuild(limit int64, measure measurement) func(context.Context, *harness, *report) error {
	return func(ctx context.Context, h *harness, r *report) error {
		builds := []string{towline}
		if h.baseline != "" {
			builds = append(builds, baseline)
		}
		r.row(stepHeading()...)
		for _, product := range builds {
			figures, err := measure(func(work func(*trial)) ([][]string, error) {
				t, err := h.runTrial(ctx, product, limit, work)
				r.addSteps(t)
				return t.figures(), err
			})
			if err != nil {
				r.miss("The run of "+proper(product), "failed", "")
				return err
			}
			r.addFigures(product, figures)
		}
		return nil
	}
}

func once(work func(*trial)) measurement {
	return func(run func(func(*trial)) ([][]string, error)) ([][]string, error) { return run(work) }
}

// growing is work with so many of one thing, which returns its cost in CPU time.
type growing func(t *trial, count int) float64

func onceWith(count int, work growing) measurement {
	return once(func(t *trial) { work(t, t.scaled(count)) })
}

// tenfold compares the cost of work with that of a tenth as much. It runs no probes, since they cost more the longer a
// step takes.
func tenfold(full int, work growing) measurement {
	return func(run func(func(*trial)) ([][]string, error)) (_ [][]string, err error) {
		var r report
		var costs [2]float64
		for side, count := range []int{full / 10, full} {
			r.Figures, err = run(func(t *trial) {
				t.unwatched = true
				t.label += digits(float64(count)) + ": "
				costs[side] = work(t, t.scaled(count))
			})
			if err != nil {
				return nil, err
			}
		}
		r.atMost("CPU time, against a tenth as many", costs[1]/costs[0], proportional, times)
		return r.Figures, nil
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
		case slices.Contains(tacitFigures(), name) && result == "0":
		default:
			others = append(others, name+": "+result+".")
		}
	}
	return []string{title, memory, bound, stall, strings.Join(others, " ")}
}
