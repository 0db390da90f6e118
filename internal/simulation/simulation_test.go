package simulation

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
)

var (
	firstSeed = flag.Uint64("first", 0, "the first seed")
	seeds     = flag.Uint64("seeds", 40, "how many seeds to run")
	enough    = flag.Int("failures", 5, "how many failures end the run")
)

const (
	phases        = 4
	stepsPerPhase = 700
)

// simulate returns the world, and what it violated if it did.
func simulate(t *testing.T, seed uint64) (w *world, fault string) {
	// Raft draws its timeouts from crypto/rand.
	cryptotest.SetGlobalRandom(t, seed)
	w = newWorld(seed)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			fault = string(cause)
		default:
			fault = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if len(w.hub) > 1 {
		w.found()
	}
	// An edge that may create queues does so until it hears of the hub's.
	w.outage = w.random.IntN(2) == 0
	w.awaitQuiet()
	for range phases {
		calm := pick(w.random, 30, 100, 300)
		for range stepsPerPhase {
			switch {
			case w.random.IntN(calm) == 0:
				w.strike()
			case w.random.IntN(60) == 0:
				w.operate()
			case w.random.IntN(10) == 0:
				w.visit()
			case w.random.IntN(3) == 0:
				w.useClients()
			default:
				w.work()
			}
			w.conclude()
		}
		w.audit()
	}
	w.finish()
	w.runSchedules()
	w.runLedger()
	w.runRewinds()
	return w, ""
}

func TestPromisesHoldWithEveryFeatureAndFault(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	counts, failures := map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && failures < *enough; seed++ {
		w, fault := simulate(t, seed)
		if fault != "" {
			failures++
			t.Errorf("seed %d, which -first %[1]d -seeds 1 -v replays: %s", seed, fault)
		}
		if *seeds == 1 {
			t.Log(strings.Join(w.events, "\n"))
		}
		for what, count := range w.counts {
			counts[what] += count
		}
	}
	t.Log(counts)
	for _, what := range []string{
		"confirmed", "refused", "commit", "repeated send", "repeated sequence", "scheduled copy", "forwarded", "move", "purge", "new leader", "handover", "snapshot to catch up", "rebuild",
		"power loss", "power loss in recovery", "failed sync", "full disk", "flipped bit",
		"upgraded member", "member that went back", "format 2 in force", "vote ahead of the journal",
		"replaced", "replayed", "receipt", "pulled", "pulled after its delay", "commit lost in a crash",
		"rewind of a pull group", "purge of a pull group", "purge of a topic", "consumer sent to its cursor",
		"prepare", "commit in one phase", "commit after a prepare", "rollback after a prepare", "message kept after a rollback", "operator's decision",
		"operator's decision recovered", "operator's decision outlived its run",
		"check of a half message", "half message committed to a log", "prepared branch outlived its run", "decision lost in a crash", "replay of a prepared branch", "replay of a decided branch",
		"rewind", "superseded message", "group from the earliest message", "group made while a transaction is prepared",
		"record in slices", "follower's record in slices",
		"browsed", "refused attach", "refused selector", "replaced filter", "refilter", "subscription afresh", "annotations kept", "rejection kept",
		"remove", "retry", "delete", "skip", "resume", "stale confirmation", "spared by a late purge",
		"expired in a lane", "empty lane deleted", "unroutable", "without a topic", "queue gave way to a topic", "queue gave way to the hub's",
		"reply over the route", "reply at the hub", "reply dropped at the edge", "reply dropped at the hub", "repeated reply",
	} {
		if counts[what] == 0 && *seeds >= 40 && failures == 0 {
			t.Errorf("no run had a %s", what)
		}
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(4) {
		first, _ := simulate(t, seed)
		if second, _ := simulate(t, seed); !slices.Equal(first.events, second.events) {
			t.Errorf("seed %d gave two histories", seed)
		}
	}
}
