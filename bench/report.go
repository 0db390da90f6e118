package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// report is one scenario's results: a table of measurements, figures with their targets, and notes.
type report struct {
	Measurements [][]string // the first row is the heading
	Figures      [][]string
	Notes        []string
	Chart        plot
}

const (
	notMeasured = "not measured"
	missed      = "**missed**"
)

func figureHeading() []string { return []string{"Figure", "Result", "Target", "Verdict"} }

// unit formats a figure.
type unit func(float64) string

func (r *report) row(cells ...string) { r.Measurements = append(r.Measurements, cells) }

func (r *report) note(format string, arguments ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, arguments...))
}

// figure adds a result that has no target.
func (r *report) figure(name string, value float64, format unit) {
	r.Figures = append(r.Figures, []string{name, show(value, format), "", ""})
}

func (r *report) atLeast(name string, value, target float64, format unit) {
	r.judge(name, value, format, "at least "+format(target), value >= target)
}

func (r *report) atMost(name string, value, target float64, format unit) {
	r.judge(name, value, format, "at most "+format(target), value <= target)
}

// miss adds a missed target whose result is no number.
func (r *report) miss(name, result, target string) {
	r.Figures = append(r.Figures, []string{name, result, target, missed})
}

func (r *report) judge(name string, value float64, format unit, target string, met bool) {
	verdict := missed
	if !measured(value) {
		verdict = ""
	} else if met {
		verdict = "met"
	}
	r.Figures = append(r.Figures, []string{name, show(value, format), target, verdict})
}

// measured is false for a ratio with a side that was not run, or that was too small to read.
func measured(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

func show(value float64, format unit) string {
	if !measured(value) {
		return notMeasured
	}
	return format(value)
}

// String returns the report as Markdown.
func (r *report) String() string {
	var blocks []string
	if len(r.Measurements) > 1 {
		blocks = append(blocks, table(r.Measurements))
	}
	if len(r.Figures) > 0 {
		blocks = append(blocks, table(append([][]string{figureHeading()}, r.Figures...)))
	}
	return strings.Join(append(blocks, r.Notes...), "\n\n") + "\n"
}

func table(rows [][]string) string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, "| "+strings.Join(row, " | ")+" |")
	}
	return strings.Join(slices.Insert(lines, 1, strings.Repeat("|---", len(rows[0]))+"|"), "\n")
}

// digits gives three significant digits, or all of a larger whole number with its thousands marked.
func digits(value float64) string {
	if math.Abs(value) < 999.5 {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	text := strconv.FormatFloat(value, 'f', 0, 64)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

func times(ratio float64) string { return digits(ratio) + "×" }

func percent(share float64) string { return digits(100*share) + "%" }

func perSecond(rate float64) string { return digits(rate) + "/s" }

func throughput(bytesPerSecond float64) string { return digits(bytesPerSecond/mib) + " MiB/s" }

func size(bytes float64) string {
	if bytes >= gib {
		return digits(bytes/gib) + " GiB"
	}
	return digits(bytes/mib) + " MiB"
}

func seconds(value float64) string {
	switch {
	case value >= 1:
		return digits(value) + " s"
	case value >= 1e-3:
		return digits(value*1e3) + " ms"
	}
	return digits(value*1e6) + " µs"
}
