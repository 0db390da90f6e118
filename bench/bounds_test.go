package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnAuditCountsEachKindOfFault(t *testing.T) {
	// Messages 0 to 3 are confirmed, 4 is refused, and 5 has no answer.
	l := newLedger(6)
	for index := range 6 {
		l.noteSend()
		if index < 4 {
			l.noteAnswer(index, nil)
		}
	}
	l.noteAnswer(4, errors.New("full"))
	byParity := func(index int) int { return index % 2 }
	for name, each := range map[string]struct {
		ids    []uint64
		series func(int) int
		faults int
	}{
		"all":                      {[]uint64{0, 1, 2, 3}, nil, 0},
		"also the unanswered":      {[]uint64{0, 1, 2, 3, 5}, nil, 0},
		"lost":                     {[]uint64{0, 1, 3}, nil, 1},
		"repeated":                 {[]uint64{0, 1, 1, 2, 3}, nil, 1},
		"refused":                  {[]uint64{0, 1, 2, 3, 4}, nil, 1},
		"never sent":               {[]uint64{0, 1, 2, 3, 6}, nil, 1},
		"out of order":             {[]uint64{1, 0, 2, 3}, nil, 1},
		"in order in each series":  {[]uint64{1, 3, 0, 2}, byParity, 0},
		"out of order in a series": {[]uint64{3, 1, 0, 2}, byParity, 1},
	} {
		a := newArrivals(l)
		a.series = each.series
		arrive := a.consumer()
		for _, id := range each.ids {
			arrive(id)
		}
		if got := a.judge(); got != each.faults {
			t.Errorf("%s: got %d faults, want %d", name, got, each.faults)
		}
	}
}

func TestAScriptedMessageCarriesItsID(t *testing.T) {
	if got := messageID(encodeMessage(70_000, []byte("body"))); got != 70_000 {
		t.Errorf("got %d, want 70000", got)
	}
}

func boundsFigures(memory float64, faults int) [][]string {
	measured := &trial{user: new(user), report: new(report), limit: 128 * mib, scripted: 1024, peak: memory, stall: 0.004, audits: 1, faults: faults}
	measured.report.atMost("Elections", 0, 0, digits)
	return measured.figures()
}

func TestTheBaselineStandsBesideEachFigure(t *testing.T) {
	var r report
	r.addFigures(towline, boundsFigures(100*mib, 0))
	r.addFigures(baseline, boundsFigures(500*mib, 2))
	got := strings.Join(boundsRow("Wide", r.Figures), " | ")
	want := "Wide | 100 MiB (500 MiB) | 249 MiB | 4 ms (4 ms) | Elections: 0 (0). Messages lost, repeated or out of order: 0 (2)."
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBoundsArePublishedAsOneLineEach(t *testing.T) {
	directory := t.TempDir()
	if err := writeFiles(directory, map[string]string{pageName: markedPage()}); err != nil {
		t.Fatal(err)
	}
	all := []scenario{{name: "bounds/wide", title: "Wide"}, {name: "bounds/deep", title: "Deep"}}
	r := &report{Measurements: [][]string{{"Step"}, {"publish"}}, Figures: boundsFigures(250*mib, 0)}
	if err := publish(directory, all, "bounds/wide", result{machine{"Two cores.", 1e-4}, r}); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(filepath.Join(directory, pageName))
	want := "|---|\n| Wide | **250 MiB** | 249 MiB | 4 ms | Elections: 0. |\n| Deep | not measured |  |  |  |\n\n"
	if text := string(page); err != nil || !strings.Contains(text, want) || strings.Count(text, "Wide") != 1 {
		t.Errorf("the page lacks %q, or has the scenario elsewhere too (%v):\n%s", want, err, text)
	}
}
