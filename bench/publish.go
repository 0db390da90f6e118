package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The page is written by hand, but for the text between each pair of markers. The results file keeps the latest result
// of each scenario, so that one can be measured again without the rest.
const (
	pageName    = "performance.md"
	chartName   = "performance.svg"
	resultsName = "performance.json"
	endMarker   = "<!-- end -->"
)

// result is what is kept of a scenario.
type result struct {
	Machine machine
	Report  *report
}

// publish replaces one scenario's result in the page and the chart of a directory.
func publish(directory string, all []scenario, name string, latest result) error {
	results := map[string]result{}
	kept, err := os.ReadFile(filepath.Join(directory, resultsName))
	if err == nil {
		err = json.Unmarshal(kept, &results)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s: %w", resultsName, err)
	}
	results[name] = latest
	original, err := os.ReadFile(filepath.Join(directory, pageName))
	if err != nil {
		return err
	}
	l := layOut(all, results)
	page := string(original)
	for marker, text := range map[string]string{
		"machine": l.describeMachines(), "compared": table(l.compared), "alone": table(l.alone),
		"bounds": table(l.bounds), "details": strings.Join(l.details, "\n\n"),
	} {
		if page, err = fillIn(page, "<!-- bench: "+marker+" -->", text); err != nil {
			return err
		}
	}
	return writeFiles(directory, map[string]string{pageName: page, chartName: chart(l.panels), resultsName: encodeResults(all, results)})
}

func fillIn(page, marker, text string) (string, error) {
	before, rest, _ := strings.Cut(page, marker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return "", fmt.Errorf("%s needs %s, and %s after it", pageName, marker, endMarker)
	}
	return before + marker + "\n\n" + text + "\n\n" + endMarker + after, nil
}

// encodeResults gives each scenario one line, and drops those that no longer exist.
func encodeResults(all []scenario, results map[string]result) string {
	var lines []string
	for _, s := range all {
		if found, ok := results[s.name]; ok {
			line, _ := json.Marshal(found) // it holds only text and measured numbers
			lines = append(lines, fmt.Sprintf("%q: %s", s.name, line))
		}
	}
	return "{\n" + strings.Join(lines, ",\n") + "\n}\n"
}

// layout is the generated parts of the page.
type layout struct {
	compared, alone [][]string
	bounds          [][]string
	details         []string
	panels          []panel
	machines        []string
	ranOn           map[string][]string // the scenarios of each machine
	syncTimes       []float64
}

func layOut(all []scenario, results map[string]result) layout {
	heading := append([]string{"Workload"}, figureHeading()...)
	l := layout{compared: [][]string{heading}, alone: [][]string{heading}, bounds: [][]string{boundsHeading()}, ranOn: map[string][]string{}}
	for _, s := range all {
		found, ok := results[s.name]
		if ok {
			l.addMachine(s, found.Machine)
		} else {
			found.Report = new(report)
		}
		if s.family() == boundsFamily {
			l.bounds = append(l.bounds, boundsRow(s.title, found.Report.Figures))
		} else {
			l.addReport(s, found.Report)
		}
	}
	return l
}

func (l *layout) addReport(s scenario, r *report) {
	rows := &l.alone
	if s.family() == "compare" {
		rows = &l.compared
	}
	if len(r.Figures) == 0 {
		*rows = append(*rows, []string{s.title, "", notMeasured, "", ""})
		return
	}
	title := s.title
	for _, figure := range r.Figures {
		*rows, title = append(*rows, append([]string{title}, figure...)), ""
	}
	if detail := (&report{Measurements: r.Measurements, Notes: r.Notes}).String(); detail != "\n" {
		l.details = append(l.details, fmt.Sprintf("**%s** (`%s`)\n\n%s", s.title, s.name, strings.TrimSpace(detail)))
	}
	if len(r.Chart.Bars) > 0 && rows == &l.compared {
		l.panels = append(l.panels, panel{s.title, r.Chart})
	}
}

func (l *layout) addMachine(s scenario, m machine) {
	if !slices.Contains(l.machines, m.Description) {
		l.machines = append(l.machines, m.Description)
	}
	l.ranOn[m.Description] = append(l.ranOn[m.Description], "`"+s.name+"`")
	l.syncTimes = append(l.syncTimes, m.SyncTime)
}

func (l layout) describeMachines() string {
	took := seconds(median(l.syncTimes))
	if least, most := seconds(slices.Min(l.syncTimes)), seconds(slices.Max(l.syncTimes)); least != most {
		took += fmt.Sprintf(" (%s to %s between runs)", least, most)
	}
	lines := slices.Clone(l.machines)
	for index := 1; index < len(lines); index++ {
		lines[index] = fmt.Sprintf("For %s: %s", strings.Join(l.ranOn[lines[index]], ", "), lines[index])
	}
	return fmt.Sprintf("%s\nWriting and syncing 4 KiB took %s.", strings.Join(lines, "\n"), took)
}
