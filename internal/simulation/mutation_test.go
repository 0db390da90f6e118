package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var mutations = flag.Bool("mutations", false, "build the product with each planted fault, and require that the simulation finds it")

func TestPlantedFaultsAreFound(t *testing.T) {
	for name, fault := range map[string]struct{ file, sound, broken string }{
		"no sync of the journal":              {"store/journal.go", "s.sync(w.segment.handle)", "error(nil)"},
		"no sync of a large body":             {"store/blob.go", "b.target.handle.Sync()", "error(nil)"},
		"a group released early":              {"queue/group.go", "ordering.active++", "defer q.advance(ordering)"},
		"no check of duplicate keys":          {"engine/producer.go", "if to.keys.has(p.key)", "if false"},
		"no check of routed repeats":          {"engine/arrival.go", "case flow.claimed.has(send.hop.number)", "case false"},
		"no mark before a delivery":           {"engine/host.go", "needsRecord = !delivery.Marked || d.unmarkedAt > e.log.applied", "needsRecord = false"},
		"a follower answers before its write": {"replica/replica.go", "if r.unwritten || !r.writingSince.IsZero()", "if r.isLeader() && (r.unwritten || !r.writingSince.IsZero())"},
		"a lease that never ends":             {"replica/replica.go", "now.Before(r.leaseEnd)", "!now.IsZero()"},

		"a format that waits for nobody":   {"replica/format.go", "len(holders) > 0 || ", ""},
		"a directory that is not upgraded": {"replica/format.go", "r.log.Upgrade(roster.Format)", "_ = roster"},
		"a snapshot without its format":    {"store/member.go", "s.Upgrade(pieces.format)", "error(nil)"},

		"a browser consumes a group": {"engine/source.go", "if d.kind == broker.Queue || options.Browse {", "if d.kind == broker.Queue {"},
		"a browser erases a filter": {
			"engine/browser.go", "return e.attach(client, source, options), nil",
			"if source.kind == Subscription && source.filter != nil { e.changeTerms(source, terms{}) }; return e.attach(client, source, options), nil",
		},
		"a browser creates a queue": {"engine/browser.go", "source = e.vacancy(address.Name)", "source = e.createNamed(broker.Queue, address.Name, claimed)"},
		"a refused attach creates a topic": {
			"engine/source.go", "if err == nil && plan.kind == broker.Topic {",
			"if err == nil && plan.kind == broker.Topic { if client.Outlet != nil && plan.found == nil { plan.found = e.createNamed(broker.Topic, options.Address.Name, claimed) }",
		},
		"an attach replaces a filter":  {"engine/terms.go", "case d.policy.ReplaceFilter && !busy:", "case !busy:"},
		"a last selector is forgotten": {"engine/terms.go", "own = t.requested", "own = t.filter"},
		"no checkpoint of traits":      {"engine/definition.go", "changed.selector, changed.traits = selector, logged", "changed.selector = selector"},
		"no record of a standing":      {"engine/standing.go", "e.amend(used)", ""},
		"no checkpoint of remarks":     {"engine/checkpoint.go", "w.writeRemarks(remarked)", "w.writeRemarks(remarked[:0])"},
		"no record of a rejection":     {"engine/move.go", ".text(detail).text(path)", `.text("").text(path)`},

		"a purge takes more than was shown":    {"engine/purge.go", "later: plan.Spans", "current: Span{To: found.queue.Last()}"},
		"a deletion takes more than was shown": {"engine/contents.go", "if each.hasMessagesAfter(shown.LastMessage) {", "if each == nil {"},
		"another head is skipped":              {"engine/operator.go", "wait.Cause != queue.GroupHeld || wait.Group != group || wait.Blocker != head", "wait.Since < 0"},
		"a plan outlives its run":              {"engine/plan.go", "e.subjectOf(found) != subject", "false"},

		"a queue takes back what it hands over": {"engine/routeplan.go", "(from != nil || !e.yields(local))", "true"},
		"a browser keeps a queue alive":         {"engine/standing.go", "d.consumers == 0", "len(d.queue.Consumers()) == 0"},
		"a reply reaches a stranger": {
			"engine/reply.go", "return e.existing(Address{Name: name}), nil",
			"for _, each := range e.byID.All() { if each.owner != nil { return each, nil } }; return nil, nil",
		},
		"a reply comes twice":                  {"engine/arrival.go", "&& !from.passed(e.self):", "&& !state.replies:"},
		"a dropped reply is not counted":       {"engine/temporary.go", "e.counters.droppedReplies++", ""},
		"a commit fails without its requester": {"engine/transaction.go", "each.kind != Subscription && each.owner == nil", "each.kind != Subscription"},

		"empty lanes hide their counts": {"engine/counters.go", "counters := each.counted()", "if each.hidden() { continue }; counters := each.counted()"},
		"an expiry is counted as a delivery": {
			"engine/apply.go", "source.counters.Removed[reason]++",
			"if reason == queue.Expired && source.lane != nil { reason = queue.Acknowledged }; source.counters.Removed[reason]++",
		},
		"a deleted queue takes its counts along": {"engine/destination.go", "e.counters.retire(removed)", "if removed.counters.In() == 0 { e.counters.retire(removed) }"},
	} {
		t.Run(name, func(t *testing.T) {
			path, _ := filepath.Abs(filepath.Join("..", fault.file))
			source, err := os.ReadFile(path)
			if err != nil || strings.Count(string(source), fault.sound) != 1 {
				t.Fatalf("%s no longer has %q once: %v", fault.file, fault.sound, err)
			}
			if !*mutations {
				return
			}
			changed, overlay := filepath.Join(t.TempDir(), "changed.go"), filepath.Join(t.TempDir(), "overlay.json")
			replacements, _ := json.Marshal(map[string]any{"Replace": map[string]string{path: changed}})
			for file, content := range map[string]string{changed: strings.Replace(string(source), fault.sound, fault.broken, 1), overlay: string(replacements)} {
				if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			output, _ := exec.Command("go", "test", "-overlay", overlay, "-run", "TestPromisesHold", ".", "-seeds", "1000", "-failures", "1").CombinedOutput()
			found := regexp.MustCompile(`seed \d+, .*`).Find(output)
			if found == nil {
				t.Fatalf("it was not found:\n%s", output)
			}
			t.Logf("%.240s", regexp.MustCompile(`\{number:.*?forwards:\d+\}`).ReplaceAll(found, []byte("a message")))
		})
	}
}
