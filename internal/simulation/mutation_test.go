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
		"no check of duplicate keys":          {"engine/publish.go", "&& to.keys.has(claim.Key)", "&& false"},
		"no check of routed repeats":          {"engine/inbound.go", "case lane.series.has(send.hop.Number)", "case false"},
		"a merge loses its numbers":           {"engine/series.go", "found.merged.addAll(found.stored.spans)", ""},
		"no checkpoint of merged numbers":     {"engine/series.go", "f.merged[origin].write(w, origin)", "_ = origin"},
		"numbers that are not unique":         {"engine/numbering.go", "n.next += run.left", ""},
		"no mark before a delivery":           {"engine/host.go", "case delivery.Marked && h.journal.isApplied(h.unmarkedAt):", "case true:"},
		"a follower answers before its write": {"replica/write.go", "!isVote && (r.unwritten", "!isVote && r.isLeader() && (r.unwritten"},
		"a lease that never ends":             {"replica/replica.go", "Leading && now.Before(r.leaseEnd)", "Leading && !now.IsZero()"},

		"no record of a sequence":      {"engine/audit.go", "a.taken.apply(logged)", ""},
		"no checkpoint of sequences":   {"engine/checkpoint.go", "w.Audits(s.audits)", ""},
		"a time fires twice":           {"engine/timekeeper.go", " || !k.journal.isApplied(t.firedAt)", ""},
		"a firing is lost in a replay": {"engine/timekeeper.go", "case !fire.Sends:", "case !fire.Sends || (!live && fire.Next == 0):"},

		"no checkpoint of a log":        {"engine/checkpoint.go", "w.Retained(f.retained)", ""},
		"no checkpoint of cursors":      {"engine/checkpoint.go", "w.Cursors(f.cursors, self)", "_ = f.cursors"},
		"a replay moves no cursor":      {"engine/pullgroup.go", "		if !live {", "		if !live && false {"},
		"a replay forgets a reset":      {"engine/pullgroup.go", "cursor{state: each.State,", "cursor{state: min(each.State, record.CursorCommitted),"},
		"a commit undoes a rewind":      {"engine/cursors.go", "|| current.isStale(offset) ", ""},
		"a paused group is served":      {"engine/pull.go", "p.group != nil && p.group.Paused", "false"},
		"a trim passes a cursor":        {"engine/log.go", "index]; each.holds() {", "index]; each.holds() && group.ID%2 == 0 {"},
		"a receipt passes a commit":     {"engine/notifier.go", "case due.receipt != nil && due.receipt.isAwaited():", "case false:"},
		"a retained send is not synced": {"engine/match.go", "send.Durable = true", ""},

		"a send passes a sliced commit":      {"engine/place.go", "if to.arrivals.arePending() {", "if false {"},
		"a follower does not catch up":       {"engine/arrivals.go", "for in.awaits(position) {", "for false && in.awaits(position) {"},
		"a checkpoint of half a commit":      {"engine/apply.go", "return !e.Applying()", "return true"},
		"a volatile send passes its queue's": {"engine/bypass.go", "each.coming.messages > each.staging.messages+1 || ", ""},

		"a start drops prepared sends":                               {"engine/preparedlog.go", "l.inDoubt.Get(transaction); !prepared {", "l.inDoubt.Get(transaction); !prepared || true {"},
		"a start frees prepared messages":                            {"engine/prepared.go", "source != nil && source.queue.WithholdWaiting(position)", "position == 0"},
		"no checkpoint of a prepare":                                 {"engine/preparedlog.go", "w.Prepared(each)", "_ = each"},
		"no checkpoint of receivers":                                 {"engine/preparedlog.go", "w.Decisions(record.BlockReceivers, f.receivers)", ""},
		"no checkpoint of decisions":                                 {"engine/preparedlog.go", "w.Decisions(record.BlockDecisions, f.recent)", ""},
		"a recovery finds half messages":                             {"engine/branch.go", "each.checking == nil && (caller", "(caller"},
		"a half message is checked after its end":                    {"engine/half.go", "group.all.Delete(removed.serial)", ""},
		"a half message's topic is not logged":                       {"record/prepared.go", "text(r.Half.Topic)", `text("")`},
		"a prepare is not synced":                                    {"engine/prepared.go", "planned.Append(p.journal.begin()), true)", "planned.Append(p.journal.begin()), transaction.durable)"},
		"a commit removes nothing":                                   {"engine/prepared.go", "commit.Removals = ended.Removals", ""},
		"a replay begins afresh":                                     {"engine/branches.go", "return s.outcomeOf(caller, key)", "return record.NoOutcome"},
		"a decision counts only once it is applied":                  {"engine/preparedlog.go", "l.recent.expect(decision)", ""},
		"a group passes a prepared message":                          {"queue/withhold.go", "extra.group.countWithheld(1)\n\tq.retakePlace(extra.group, position)", "q.retakePlace(extra.group, position); if extra.group != nil { q.removeFrom(&extra.group.places, position) }"},
		"an operator's rollback leaves messages with their consumer": {"engine/prepared.go", "p.release(&each, !outcome.IsHeuristic())", "p.release(&each, true)"},
		"no checkpoint of an operator's decision":                    {"engine/preparedlog.go", "w.Heuristic(each)", "_ = each"},
		"an operator's decision loses its name":                      {"engine/preparedlog.go", "name = prepared.Name", ""},
		"a forget is not applied":                                    {"engine/preparedlog.go", "l.heuristics.remove(forget.Decision.Name)", ""},
		"a commit leaves its group waiting":                          {"queue/group.go", "group.withheld--", ""},
		"a prepare in format 1":                                      {"engine/prepared.go", "p.store.Allows(store.Format2); err != nil", "p.store.Allows(store.Format1); err != nil"},

		"a format that waits for nobody":   {"replica/format.go", "len(holders) > 0 || ", ""},
		"a directory that is not upgraded": {"replica/format.go", "r.log.Upgrade(roster.Format)", "_ = roster"},
		"a snapshot without its format":    {"store/member.go", "s.Upgrade(pieces.format)", "error(nil)"},

		"a browser consumes a group": {"engine/consumers.go", "if source.Kind == broker.Queue || options.Browse {", "if source.Kind == broker.Queue {"},
		"a browser erases a filter": {
			"engine/browser.go", "shown = s.catalog.backlogs[name]",
			"shown = s.catalog.backlogs[name]; if shown != nil && shown.asSubscription().filter != nil { s.subscriptions.changeTerms(shown.asSubscription(), terms{}) }",
		},
		"a browser creates a queue": {
			"engine/browser.go", "name = address.Name",
			"shown = s.registrar.createNamed(broker.Queue, address.Name, record.Claimed).asBacklog()",
		},
		"a refused attach creates a topic": {
			"engine/source.go", "if err == nil && plan.kind == broker.Topic {",
			"if err == nil && plan.kind == broker.Topic { if client.Sink != nil && plan.found == nil { plan.found = s.registrar.createNamed(broker.Topic, options.Address.Name, record.Claimed) }",
		},
		"an attach replaces a filter":  {"engine/terms.go", "case s.rules().ReplaceFilter && !busy:", "case !busy:"},
		"a last selector is forgotten": {"engine/terms.go", "own = t.requested", "own = t.filter"},
		"no checkpoint of traits":      {"engine/registrar.go", "changed.Traits = traits", "if !live { changed.Traits = traits }"},
		"no record of a standing":      {"engine/standing.go", "s.journal.append(amend.Append(s.journal.begin()), plain.durable)", "_ = amend"},
		"no checkpoint of remarks":     {"record/checkpoint.go", "w.writeRemarks(remarked)", "w.writeRemarks(remarked[:0])"},
		"no record of a rejection": {
			"engine/move.go", "cause.Time = m.clock.now",
			`cause.Time, cause.Detail, cause.Rejection.Description = m.clock.now, "", ""`,
		},

		"a purge takes more than was shown":    {"engine/purge.go", "later: plan.Spans", "current: Span{To: found.queue.Last()}"},
		"a deletion takes more than was shown": {"engine/contents.go", "if each.hasMessagesAfter(shown.LastMessage) {", "if each == nil {"},
		"another head is skipped":              {"engine/operator.go", "wait.Cause != queue.GroupHeld || wait.Group != group || wait.Blocker != head", "wait.Since < 0"},
		"a plan outlives its run":              {"engine/plan.go", "e.subjectOf(found) != subject", "false"},

		"a queue takes back what it hands over": {"engine/routeplan.go", "(from != nil || !p.standings.yields(local.asPlain()))", "true"},
		"a browser keeps a queue alive":         {"engine/backlog.go", "b.consumers == 0", "len(b.queue.Consumers()) == 0"},
		"a reply reaches a stranger": {
			"engine/reply.go", "return r.requesterAt(name), nil",
			"for _, each := range r.catalog.byID.All() { if each.owner != nil { return each, nil } }; return nil, nil",
		},
		"a reply comes twice":            {"engine/inbound.go", "&& !cameBack:", "&& !lane.replies:"},
		"a dropped reply is not counted": {"engine/respond.go", "r.counters.droppedReplies++", ""},
		"a commit fails without its requester": {
			"engine/transaction.go", "each.Kind != broker.Log && each.owner == nil",
			"each.Kind != broker.Log",
		},

		"an older value wins":          {"queue/lastvalue.go", "return position > than", "return position < than"},
		"no checkpoint of last values": {"queue/snapshot.go", "message.LastValue, _ = s.lastValues.Get(position)", ""},
		"a queue forgets its options":  {"engine/registrar.go", "r.setOptions(role, traits.Options)", ""},

		"a rewind leaves what came meanwhile in front": {"engine/rewinder.go", "case r.steps == 0 || isQuiet:", "case true || isQuiet:"},
		"no checkpoint of a rewind's parts":            {"engine/checkpoint.go", "s.rewinds.write(w)", ""},
		"no checkpoint of displacements":               {"queue/rewind.go", "displacements: *r.displacements.Snapshot(), ", ""},
		"a staged send passes a new group by":          {"engine/rewinder.go", "w.undecided.Len() > 0", "false"},
		"an inclusion is not stored":                   {"engine/inclusion.go", "w.journal.begin()), true)", "w.journal.begin()), false)"},
		"a group is left unfilled":                     {"engine/engine.go", "e.rewinder.resume()", ""},

		"a part has no body":                   {"engine/fork.go", "a.placer.store.Alias(logged.Shares[0].Position, each.Position)", "_ = each"},
		"a virtual topic's queue gets nothing": {"engine/standing.go", "s.catalog.tap(changed)", ""},

		"lanes hide their counts": {"engine/counters.go", "return t.lanesTo(of.Target)", "return new(Counters)"},
		"an expiry is counted as a delivery": {
			"engine/place.go", "from.counters.addRemoved(reason)",
			"if reason == queue.Expired && from.asLane() != nil { reason = queue.Acknowledged }; from.counters.addRemoved(reason)",
		},
		"a deleted queue takes its counts along": {
			"engine/counters.go", "removed.counters.broker = nil",
			"removed.counters.broker = nil; removed.counters.sum.Combine(&removed.counters.own, func(sum, own uint64) uint64 { return sum - own })",
		},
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
