package topology_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/topology"
)

func describe(plan topology.Plan) string {
	var via []string
	for _, each := range plan.Via {
		via = append(via, each.Name)
	}
	switch plan.Action {
	case topology.Forward:
		return fmt.Sprintf("via %v to %q", via, strings.TrimRight(string(plan.Next.Host[:]), "\x00"))
	case topology.DeliverHere:
		return "here"
	case topology.Wait:
		return "wait: " + plan.Reason
	case topology.GiveUp:
		return "give up: " + plan.Reason
	default:
		return "give up later: " + plan.Reason
	}
}

// longTrail has passed so many brokers, none of which is in any test's network.
func longTrail(brokers int, host string) *topology.Trail {
	var path []string
	for index := range brokers {
		path = append(path, fmt.Sprint("far", index))
	}
	return trailThrough(strings.Join(path, " "), host)
}

func TestWhereAQueuesMessagesGo(t *testing.T) {
	unheard := func(targets []topology.Target) { targets[0].Advert = nil }
	for name, test := range map[string]struct {
		routes, hosts string
		change        func([]topology.Target)
		from          *topology.Trail
		here          bool
		want          string
	}{
		"a local queue comes first":         {routes: "a>b", hosts: "b", here: true, want: "here"},
		"the nearest host is chosen":        {routes: "a>b b>c a>d", hosts: "c d", want: `via [d] to "d"`},
		"every path to it gets a copy":      {routes: "a>b a>c a>e b>d c>d", hosts: "d", want: `via [b c] to "d"`},
		"a chosen host is kept":             {routes: "a>b b>c", hosts: "b c", from: trailThrough("x", "c"), here: true, want: `via [b] to "c"`},
		"this broker is the chosen host":    {routes: "a>b", hosts: "b", from: trailThrough("x", "a"), here: true, want: "here"},
		"its queue has given way":           {routes: "a>b", hosts: "b", from: trailThrough("x", "a"), want: `via [b] to "b"`},
		"its queue is gone":                 {routes: "a>b", from: trailThrough("x", "a"), want: "give up: its host no longer has the queue"},
		"a vanished host is replaced":       {routes: "a>b", hosts: "b", from: trailThrough("x", "gone"), want: `via [b] to "b"`},
		"an unknown host may be further on": {routes: "a>b", change: unheard, from: trailThrough("x", "z"), want: `via [b] to "z"`},
		"the host is behind the message":    {routes: "a>b a>d b>c", hosts: "c", from: trailThrough("b", "c"), want: "give up: no path leads on to its host, c"},
		"an unhosted queue goes to a hub":   {routes: "a>b", want: `via [b] to ""`},
		"and not down to a site":            {routes: "a>b b>a", want: "give up later: " + topology.ReasonUnhosted},
		"a sole target need not be heard":   {routes: "a>b", change: unheard, want: `via [b] to ""`},
		"one of two must be":                {routes: "a>b a>c", change: unheard, want: "wait: " + topology.ReasonUnheard},
		"no target is fit":                  {routes: "a>a", want: "wait: " + topology.ReasonUnheard},
		"it has passed every target":        {routes: "a>b", from: trailThrough("b", ""), want: "give up: " + topology.ReasonUnhosted},
		"it has one hop left":               {routes: "a>b", hosts: "b", from: longTrail(topology.MaxHops-2, ""), want: `via [b] to "b"`},
		"it has none":                       {routes: "a>b", hosts: "b", from: longTrail(topology.MaxHops-1, ""), want: "give up: " + topology.ReasonUnhosted},
		"a target that is away may have it": {
			routes: "a>b a>c", change: func(targets []topology.Target) { targets[0].Connected = false }, want: "wait: " + topology.ReasonAway,
		},
		"a broker further on has not heard its own": {
			routes: "a>b a>c", change: func(targets []topology.Target) { targets[0].Advert[0].Complete = false }, want: "wait: " + topology.ReasonUnheard,
		},
		"a target's patterns exclude it": {
			routes: "a>b a>c", hosts: "b c", change: func(targets []topology.Target) { targets[0].Patterns.Queues = []string{"other"} }, want: `via [c] to "c"`,
		},
	} {
		targets := linked(test.routes).hosting(test.hosts).targets()
		if test.change != nil {
			test.change(targets)
		}
		expect(t, name, describe(networkOf(targets).PlanQueue("q", test.from, test.here)), test.want)
	}
}

func TestATopicGoesToEveryTargetThatAdmitsItAndHasNotHadIt(t *testing.T) {
	targets := linked("a>b a>c a>d").targets()
	targets[1].Patterns.Topics = []string{"sport.#"}
	network := networkOf(targets)
	expect(t, "from here", describe(network.PlanTopic("news", nil)), `via [b d] to ""`)
	expect(t, "from b", describe(network.PlanTopic("sport.golf", trailThrough("b", ""))), `via [c d] to ""`)
	expect(t, "from too far", describe(network.PlanTopic("news", longTrail(topology.MaxHops-1, ""))), `via [] to ""`)
}

func TestAReplyStopsAtTheHopLimit(t *testing.T) {
	network := networkOf(nil)
	expect(t, "within it", network.PlanReply(longTrail(topology.MaxHops-2, "")).Action, topology.Forward)
	expect(t, "at it", network.PlanReply(longTrail(topology.MaxHops-1, "")).Action, topology.GiveUp)
}
