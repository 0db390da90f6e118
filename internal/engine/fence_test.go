package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/policy"
)

// rejectingRig refuses what a narrowRig would block, and gives the names in groups their ordering_group.
func rejectingRig(t *testing.T, groups map[string]string) *rig {
	return narrowRig(t, func(name string, rules *policy.Policy) {
		rules.OnFull = policy.Reject
		rules.OrderingGroup = groups[name]
	})
}

// expectFenced takes how many refusals there are after the first, which is for a full destination.
func (r *rig) expectFenced(count int) {
	r.Helper()
	refused := refusals(r.settle())
	if len(refused) != count+1 || strings.Count(strings.Join(refused, ""), "an earlier message of the ordering group") != count {
		r.Fatalf("the sender was told %q, and %d sends should be fenced", refused, count)
	}
}

func TestARefusalFencesItsOrderingGroupWhereverTwoNamesShareABacklog(t *testing.T) {
	for name, each := range map[string]struct{ first, second, full, shared string }{
		"a queue after its virtual topic":  {virtual, roomyTap, fullTap, roomyTap},
		"a virtual topic after its queue":  {roomyTap + ",full", virtual, "full", roomyTap},
		"virtual topics with one queue":    {virtual, "topic://VirtualTopic.u", fullTap, wideTap},
		"topics that one wildcard matches": {"topic://t.full", "topic://t.b", "t.full::g", "topic://t.*::g"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rejectingRig(t, nil)
			r.expectDrained(each.full)
			r.roamer("filler").send(each.full, 0)
			r.expectDrained(each.shared)
			sender := r.roamer("sender")
			sender.ordering = "group"
			sender.send(each.first, 1)
			sender.send(each.second, 2)
			// The same content under another name is no resend.
			sender.send(each.second, 1)
			r.expectFenced(2)
			r.expectDrained(each.full, 0)
			sender.send(each.first, 1)
			sender.send(each.second, 2)
			sender.send(each.second, 3)
			r.expectDrained(each.shared, 1, 2, 3)
		})
	}
}

func TestARefusalFencesNoNameThatSharesNothingWithIt(t *testing.T) {
	for _, each := range []struct{ full, other, otherGroup string }{
		{"queue://t.full", "queue://t.b", "group"},
		{"queue://t.full", "topic://t.b", "group"},
		{"topic://t.full", "queue://t.b", "group"},
		{"topic://t.full", "topic://u.b", "group"},
		{"topic://t.full", "topic://t.b", "another"},
		{fullTap, roomyTap, "group"},
	} {
		t.Run(fmt.Sprint(each), func(t *testing.T) {
			r := rejectingRig(t, nil)
			for _, made := range []string{"topic://t.*::g", "t.full::g", fullTap, roomyTap} {
				r.expectDrained(made)
			}
			sender := r.roamer("sender")
			sender.ordering = "group"
			sender.send(each.full, 0)
			sender.send(each.full, 1)
			sender.ordering = each.otherGroup
			sender.send(each.other, 2)
			r.expectFenced(0)
		})
	}
}

func TestARefusalAtAVirtualTopicFencesTheOrderingGroupOfItsQueuesPolicy(t *testing.T) {
	for _, second := range []string{virtual, roomyTap, "a," + virtual} {
		t.Run(second, func(t *testing.T) {
			r := rejectingRig(t, map[string]string{roomyTap: "group"})
			r.expectDrained(fullTap)
			r.expectDrained(roomyTap)
			r.roamer("filler").send(fullTap, 0)
			sender := r.roamer("sender")
			sender.send(virtual, 1)
			sender.send(second, 2)
			r.expectFenced(1)
			r.expectDrained(fullTap, 0)
			sender.send(virtual, 1)
			r.expectDrained(fullTap, 1)
			sender.send(second, 2)
			r.expectDrained(roomyTap, 1, 2)
		})
	}
}

func TestTwoRefusedSendsNeverFenceEachOther(t *testing.T) {
	r := rejectingRig(t, nil)
	r.roamer("filler").send("full", 0)
	sender := r.roamer("sender")
	sender.ordering = "group"
	sender.send("a,full", 1)
	sender.send("a,b", 2)
	r.expectFenced(1)
	r.expectDrained("full", 0)
	sender.send("a,full", 1)
	sender.send("a,b", 3)
	sender.send("a,b", 2)
	sender.send("a,b", 3)
	r.expectDrained("b", 2, 3)
}
