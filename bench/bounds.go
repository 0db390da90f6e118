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
