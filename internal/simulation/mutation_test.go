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
			t.Logf("%s", regexp.MustCompile(`\{.*?\}`).ReplaceAll(found, []byte("a message")))
		})
	}
}
