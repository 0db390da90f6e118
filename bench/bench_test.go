package main

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestChoosingScenarios(t *testing.T) {
	chosen, err := choose(scenarios(), []string{"groups", "idle", "depth/disk", "groups/rate"})
	var names []string
	for _, s := range chosen {
		names = append(names, s.name)
	}
	if got, want := strings.Join(names, " "), "idle depth/disk groups/rate groups/blocked"; err != nil || got != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
	if _, err := choose(scenarios(), []string{"dept"}); err == nil {
		t.Error("a misspelt name was accepted")
	}
}

func TestReportJudgesOnlyWhatWasMeasured(t *testing.T) {
	var r report
	results := standings{towline: {rate: 300_000}, artemis: {rate: 100_000}, rabbitmq: {rate: 20_000}}
	peer, best := results.bestPeer()
	r.atLeast(peer, results.of(towline).rate/best.rate, 2.5, times)
	r.atLeast("absent", results.of(towline).rate/results.of(activemq).rate, 2.5, times)
	r.atLeast("by zero", math.Inf(1), 2.5, times)
	r.atMost("memory", 26*mib, 25*mib, size)
	r.atMost("time", 0.0123, 0.1, seconds)
	r.figure("rate", 1234567.8, perSecond)
	want := `| Figure | Result | Target | Verdict |
|---|---|---|---|
| artemis | 3× | at least 2.5× | met |
| absent | not measured | at least 2.5× |  |
| by zero | not measured | at least 2.5× |  |
| memory | 26 MiB | at most 25 MiB | **missed** |
| time | 12.3 ms | at most 100 ms | met |
| rate | 1,234,568/s |  |  |
`
	if got := r.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func markedPage() (page string) {
	for _, marker := range []string{"machine", "compared", "alone", "bounds", "details"} {
		page += "<!-- bench: " + marker + " -->\nstale\n" + endMarker + "\n"
	}
	return page
}

func TestPublishingReplacesOneResultAndKeepsTheProse(t *testing.T) {
	directory := t.TempDir()
	page := "Before\n" + markedPage()
	if err := writeFiles(directory, map[string]string{pageName: page + "After\n"}); err != nil {
		t.Fatal(err)
	}
	all := []scenario{{name: "idle", title: "Idle"}, {name: "compare/a", title: "A & B"}, {name: "compare/c", title: "C"}}
	for _, each := range []struct {
		name, machine string
		rate          float64
	}{{"compare/a", "One core.", 900}, {"compare/c", "Four cores.", 400}, {"compare/a", "Two cores.", 50}} {
		r := new(report)
		r.rateAgainstBest(standings{towline: {rate: each.rate}, artemis: {rate: 100}}, 2)
		if err := publish(directory, all, each.name, result{machine{each.machine, 1e-4}, r}); err != nil {
			t.Fatal(err)
		}
	}
	for name, wanted := range map[string][]string{
		pageName: {
			"Before\n", endMarker + "\nAfter\n", "| Idle |  | not measured |", "\n\nTwo cores.\nFor `compare/c`: Four cores.\n",
			"|---|\n| A & B | Rate, against Artemis | 0.5× | at least 2× | **missed** |\n| C | Rate, against Artemis | 4× | at least 2× | met |\n\n",
		},
		chartName: {"A &amp; B", `width="125" height="13" fill="#0b62a4"`, ">400/s<"},
	} {
		text, err := os.ReadFile(filepath.Join(directory, name))
		for _, part := range wanted {
			if err != nil || !strings.Contains(string(text), part) || strings.Contains(string(text), "stale") {
				t.Errorf("%s lacks %q, or keeps old text (%v):\n%s", name, part, err, text)
			}
		}
	}
	if _, err := fillIn("no markers", "<!-- bench: alone -->", ""); err == nil {
		t.Error("a page without markers was accepted")
	}
}

func TestMedian(t *testing.T) {
	if odd, even := median([]float64{9, 1, 2}), median([]float64{9, 1, 2, 4}); odd != 2 || even != 3 {
		t.Errorf("got %v and %v, want 2 and 3", odd, even)
	}
}

func TestFindingTheJDK(t *testing.T) {
	system := t.TempDir()
	for name, version := range map[string]string{"a": "1.8.0_402", "b": "25", "c": "17.0.9", "runtime": "26.0.1"} {
		home := filepath.Join(system, name)
		err := writeFiles(home, map[string]string{"release": "IMPLEMENTOR=\"x\"\nJAVA_VERSION=\"" + version + "\"\n"})
		if err == nil && name != "runtime" {
			err = writeFiles(filepath.Join(home, "bin"), map[string]string{"javac": ""})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for chosen, want := range map[string]int{"": 25, filepath.Join(system, "c"): 17, filepath.Join(system, "a"): 0} {
		if _, version, err := findJDK(chosen, system); version != want || (err != nil) != (want == 0) {
			t.Errorf("with JAVA_HOME %q got version %d (%v), want %d", chosen, version, err, want)
		}
	}
}

func TestAChangedFileFailsVerification(t *testing.T) {
	p, err := newPayload(t.Context(), filepath.Join(t.TempDir(), "payload"), mib+100)
	if err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(p.path)
	if err != nil {
		t.Fatal(err)
	}
	for _, length := range []int{len(content), len(content) - 1} {
		if err := os.WriteFile(p.path+".out", content[:length], 0o600); err != nil {
			t.Fatal(err)
		}
		if err := p.verify(t.Context(), p.path+".out"); (err == nil) != (length == len(content)) {
			t.Errorf("with %d of %d bytes got %v", length, len(content), err)
		}
	}
}
