package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

type outcome string

const (
	confirmed outcome = "confirmed"
	failed    outcome = "failed"
	unknown   outcome = "unknown"
)

// history is what the clients of a run did and saw. A label is KIND/GROUP/NUMBER, and the numbers of a group
// rise in the order of sending. The kinds are:
//
//	ordered, grouped  in an ordering group or a message group, and consumed during the run
//	moved             in an ordering group, and moved from queue to queue in a transaction
//	atomic            sent in the transaction GROUP
type history struct {
	lock      sync.Mutex
	sends     map[string]outcome
	sightings []sighting
	// progress counts the confirmed sends of each kind.
	progress map[string]int
}

// sighting is one delivery.
type sighting struct {
	label       string
	redelivered bool
	// since counts the sightings from before its connection was made.
	since int
}

func newHistory() *history { return &history{sends: map[string]outcome{}, progress: map[string]int{}} }

func labelOf(kind string, group, number int) string {
	return fmt.Sprintf("%s/%d/%d", kind, group, number)
}

func partsOf(label string) (kind, group string, number int) {
	kind, _, _ = strings.Cut(label, "/")
	at := strings.LastIndex(label, "/")
	number, _ = strconv.Atoi(label[at+1:])
	return kind, label[:max(at, 0)], number
}

func (h *history) sent(result outcome, labels ...string) {
	h.lock.Lock()
	defer h.lock.Unlock()
	for _, label := range labels {
		if h.sends[label] = result; result == confirmed {
			kind, _, _ := partsOf(label)
			h.progress[kind]++
		}
	}
}

func (h *history) saw(seen sighting) {
	h.lock.Lock()
	defer h.lock.Unlock()
	h.sightings = append(h.sightings, seen)
}

func (h *history) now() (sightings int, progress map[string]int) {
	h.lock.Lock()
	defer h.lock.Unlock()
	return len(h.sightings), maps.Clone(h.progress)
}

// faults judges a history whose queues have been drained.
func (h *history) faults() (found []string) {
	report := func(format string, arguments ...any) { found = append(found, fmt.Sprintf(format, arguments...)) }
	times, unmarked := map[string]int{}, map[string]int{}
	// latest has the highest confirmed number seen in each group, and passed when each label's successor came.
	latest, passed := map[string]int{}, map[string]int{}
	for at, each := range h.sightings {
		kind, group, number := partsOf(each.label)
		times[each.label]++
		if !each.redelivered {
			unmarked[each.label]++
		}
		switch result := h.sends[each.label]; {
		case result == "" || result == failed:
			report("%s was invented: its send is %q", each.label, result)
		case unmarked[each.label] > 1 && !each.redelivered:
			report("%s came again, and was not marked", each.label)
		case times[each.label] > 1 && (kind == "moved" || kind == "atomic"):
			report("%s is there twice", each.label)
		case times[each.label] > 1:
			if finished, is := passed[each.label]; is && kind == "ordered" && finished < each.since {
				report("%s came again after its successor", each.label)
			}
		case result == unknown:
			// It may have been stored late, behind what its sender sent on its next connection.
		case number < latest[group]:
			report("%s came after number %d", each.label, latest[group])
		default:
			passed[fmt.Sprint(group, "/", latest[group])], latest[group] = at, number
		}
	}
	whole := map[string]bool{}
	for _, label := range slices.Sorted(maps.Keys(h.sends)) {
		kind, group, _ := partsOf(label)
		if h.sends[label] == confirmed && times[label] == 0 {
			report("%s was lost", label)
		}
		if earlier, known := whole[group]; kind == "atomic" && known && earlier != (times[label] > 0) {
			report("the transaction %s took effect in part", group)
		}
		whole[group] = times[label] > 0
	}
	return found
}

func (h *history) judge(t *testing.T) {
	t.Helper()
	counts := map[outcome]int{}
	for _, result := range h.sends {
		counts[result]++
	}
	t.Logf("sends: %v; confirmed by kind: %v; deliveries: %d", counts, h.progress, len(h.sightings))
	if faults := h.faults(); len(faults) > 0 {
		t.Fatalf("%d faults, among them:\n%s", len(faults), strings.Join(faults[:min(len(faults), 20)], "\n"))
	}
}

func TestTheJudgeFindsEachFault(t *testing.T) {
	// A sighting with a ! is marked redelivered, on a new connection.
	for seen, want := range map[string]string{
		"ordered/1/1 ordered/1/1! ordered/1/2 moved/1/1":          "",
		"ordered/1/1 ordered/1/2 moved/1/1 atomic/1/1 atomic/1/2": "",
		"ordered/1/1 moved/1/1":                                   "ordered/1/2 was lost",
		"ordered/1/1 ordered/1/2 moved/1/1 moved/1/2":             `moved/1/2 was invented: its send is "failed"`,
		"ordered/1/1 ordered/1/2 moved/1/1 moved/1/3":             `moved/1/3 was invented: its send is ""`,
		"ordered/1/1 ordered/1/1 ordered/1/2 moved/1/1":           "ordered/1/1 came again, and was not marked",
		"ordered/1/1 ordered/1/2 moved/1/1 moved/1/1!":            "moved/1/1 is there twice",
		"ordered/1/2 ordered/1/1 moved/1/1":                       "ordered/1/1 came after number 2",
		"ordered/1/1 ordered/1/2 ordered/1/1! moved/1/1":          "ordered/1/1 came again after its successor",
		"ordered/1/1 ordered/1/2 moved/1/1 atomic/1/2":            "the transaction atomic/1 took effect in part",
	} {
		h := newHistory()
		h.sent(confirmed, "ordered/1/1", "ordered/1/2", "moved/1/1")
		h.sent(unknown, "atomic/1/1", "atomic/1/2")
		h.sent(failed, "moved/1/2")
		for at, each := range strings.Fields(seen) {
			label, marked := strings.CutSuffix(each, "!")
			h.saw(sighting{label, marked, at})
		}
		Equal(t, seen, strings.Join(h.faults(), "; "), want)
	}
}
