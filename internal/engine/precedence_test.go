package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

// narrowRig has room for one message wherever the name has "full" in it, and is otherwise unlimited.
func narrowRig(t *testing.T, adjust func(name string, rules *policy.Policy)) *rig {
	r := newRig(t, 1, policy.Default())
	settings := r.settings()
	settings.Policy = func(name string) policy.Policy {
		rules := policy.Default()
		if strings.Contains(name, "full") {
			rules.MaxMessages = 1
		}
		if adjust != nil {
			adjust(name, &rules)
		}
		return rules
	}
	r.Configure(settings)
	return r
}

// roamer is an anonymous producer, whose sends wait for no answer.
type roamer struct {
	*rig
	client      *engine.Client
	inEngine    *engine.Producer
	transaction *engine.Transaction
	ordering    string
}

func (r *rig) roamer(id string) *roamer {
	client := r.connect(id)
	producer, err := r.OpenProducer(client, client, broker.Address{})
	r.allow(err)
	return &roamer{rig: r, client: client, inEngine: producer}
}

func (p *roamer) send(to string, number int) {
	send := p.numbered(number, "", 10)
	send.To = p.address(to)
	send.Transaction = p.transaction
	send.Ordering = []byte(p.ordering)
	p.Send(p.inEngine, send)
}

const (
	fullTap  = "Consumer.full.VirtualTopic.t"
	roomyTap = "Consumer.roomy.VirtualTopic.t"
	wideTap  = "queue://Consumer.wide.VirtualTopic.*"
	virtual  = "topic://VirtualTopic.t"
)

func TestAProducersSendsReachASharedBacklogInOrder(t *testing.T) {
	for name, each := range map[string]struct {
		sends        []string
		full, shared string
	}{
		"a part after its composite":                {[]string{"a,full", "a", "a"}, "full", "a"},
		"composites that share a part":              {[]string{"a,full", "b,a", "a,c"}, "full", "a"},
		"a composite after a direct send to a part": {[]string{"a,full", "a", "b,a"}, "full", "a"},
		"a queue after its virtual topic":           {[]string{virtual, roomyTap}, fullTap, roomyTap},
		"a virtual topic after its queue":           {[]string{roomyTap + ",full", virtual}, "full", roomyTap},
		"virtual topics with one queue":             {[]string{virtual, "topic://VirtualTopic.u"}, fullTap, wideTap},
		"a group after its topic":                   {[]string{"full,topic://t", "t::g"}, "full", "t::g"},
		"a topic after its group":                   {[]string{"full,t::g", "topic://t"}, "full", "t::g"},
		"topics that one wildcard matches":          {[]string{"topic://t.full", "topic://t.b"}, "t.full::g", "topic://t.*::g"},
	} {
		for _, transacted := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", transacted), func(t *testing.T) {
				r := narrowRig(t, nil)
				r.expectDrained(each.full)
				r.roamer("filler").send(each.full, 0)
				r.expectDrained(each.shared)
				sender := r.roamer("sender")
				if transacted {
					sender.transaction = r.Begin(sender.client, 0)
				}
				var want []int
				for index, to := range each.sends {
					sender.send(to, index+1)
					want = append(want, index+1)
				}
				if transacted {
					r.Commit(sender.transaction, "commit", 0)
				}
				r.expectDrained(each.shared)
				r.drain(each.full)
				r.expectDrained(each.shared, want...)
			})
		}
	}
}

func TestASmallCompositeDoesNotPassALargeDirectSend(t *testing.T) {
	r := narrowRig(t, func(_ string, rules *policy.Policy) { rules.MaxBytes = 1500 })
	sender := r.roamer("sender")
	for number := 1; number <= 2; number++ {
		large := r.numbered(number, "", 1000)
		large.To = r.address("a")
		r.Send(sender.inEngine, large)
	}
	sender.send("a,b", 3)
	r.expect("a", 1, 3)
}

func TestASendThatFollowsAnotherHoldsUpNothingUnrelated(t *testing.T) {
	r := narrowRig(t, nil)
	r.expectDrained("t::g")
	r.expectDrained("t::other")
	r.expectDrained("u::g")
	sender := r.roamer("sender")
	for number, to := range []string{"full", "a,full,t::g", "a", "b", "t::other", "topic://u", "b,c"} {
		sender.send(to, number)
	}
	r.roamer("other").send("a", 7)
	r.expectDrained("a", 7)
	r.expectDrained("b", 3, 6)
	r.expectDrained("t::other", 4)
	r.expectDrained("u::g", 5)
	r.settle()
	if work := r.workOf(r.Step); work > 0 || r.Busy() {
		t.Errorf("a Step did %d units of work; busy: %v", work, r.Busy())
	}
	r.expectDrained("full", 0, 1)
	r.expectDrained("a", 1, 2)
}

func TestAWildcardThatComesDuringTheWaitGetsItsMessagesInOrder(t *testing.T) {
	r := narrowRig(t, nil)
	sender := r.roamer("sender")
	for number, to := range []string{"full.a,full.b", "full.a,topic://t.a", "full.b,topic://t.b"} {
		sender.send(to, number)
	}
	r.expectDrained("topic://t.*::g")
	r.drain("full.b")
	r.drain("full.a")
	r.expectDrained("topic://t.*::g", 1, 2)
}

func TestDeletingItsQueueRefusesASendThatFollowsAnother(t *testing.T) {
	r := narrowRig(t, nil)
	sender := r.roamer("sender")
	for number, to := range []string{"full", "a,full", "a"} {
		sender.send(to, number)
	}
	r.settle()
	r.allow(r.Delete(broker.Queue, "a"))
	if refused := refusals(r.settle()); len(refused) != 1 || !strings.Contains(refused[0], "deleted") {
		t.Errorf("the sender was told %q", refused)
	}
}

func TestSuccessorsCostInProportionAndAreCounted(t *testing.T) {
	block := func(sender *roamer, count int) {
		sender.send("a,full", 1)
		for number := 2; number <= count; number++ {
			sender.send([]string{"a", "a,b"}[number%2], number)
		}
		sender.settle()
	}
	prepare := func() *roamer {
		sender := narrowRig(t, nil).roamer("sender")
		sender.send("full", 0)
		return sender
	}
	cost := func(count int) uint64 {
		sender := prepare()
		return sender.workOf(func() {
			block(sender, count)
			sender.drain("full")
			sender.expect("a", 1, count)
		})
	}
	if few, many := cost(50), cost(500); many > 15*few {
		t.Errorf("50 cost %d units of work, and 500 cost %d", few, many)
	}
	sender := prepare()
	budgettest.Compare(t, sender.Memory, budget.Blocked, func() { block(sender, 3000) })
	sender.Disconnect(sender.client, engine.Lost)
	sender.settle()
	if left := sender.Memory.Used(budget.Blocked); left != 0 {
		t.Errorf("%d bytes are still charged", left)
	}
}

func TestRandomSendsKeepEachProducersOrderAndAllArrive(t *testing.T) {
	backlogs := []string{"a", "full.a", "full.b", fullTap, roomyTap, wideTap, "t.full::g", "t.b::g", "topic://t.*::g"}
	parts := []string{"a", "full.a", "full.b", fullTap, roomyTap, virtual, "topic://VirtualTopic.u", "topic://t.full", "topic://t.b", "t.b::g"}
	const producers, sends = 3, 120
	for seed := range uint64(20) {
		random, r := rand.New(rand.NewPCG(seed, 0)), narrowRig(t, nil)
		got := map[string][]int{}
		drain := func(name string) { got[name] = append(got[name], r.drain(name)...) }
		for _, name := range backlogs {
			drain(name)
		}
		var senders []*roamer
		for index := range producers {
			senders = append(senders, r.roamer(fmt.Sprint(index)))
		}
		for number := range sends {
			to := parts[random.IntN(len(parts))]
			if random.IntN(3) == 0 {
				// A composite's first prefix is the kind of its bare parts.
				pair := []string{to, parts[random.IntN(len(parts))]}
				slices.SortFunc(pair, func(a, b string) int { return strings.Count(a, "//") - strings.Count(b, "//") })
				to = strings.Join(pair, ",")
			}
			senders[number%producers].send(to, number)
			if random.IntN(4) == 0 {
				drain(backlogs[random.IntN(len(backlogs))])
			}
		}
		for round := 0; round < sends && (round == 0 || r.Memory.Used(budget.Blocked) > 0); round++ {
			for _, name := range backlogs {
				drain(name)
			}
		}
		arrived := map[int]bool{}
		for _, name := range backlogs {
			drain(name)
			var each [producers][]int
			for _, number := range got[name] {
				arrived[number] = true
				each[number%producers] = append(each[number%producers], number)
			}
			if slices.ContainsFunc(each[:], func(numbers []int) bool { return !slices.IsSorted(numbers) }) {
				t.Fatalf("seed %d: %s got %v", seed, name, each)
			}
		}
		if len(arrived) != sends {
			t.Fatalf("seed %d: %d messages arrived", seed, len(arrived))
		}
	}
}

func TestARefusedCompositeFencesItsOrderingGroupAtEachPart(t *testing.T) {
	for _, named := range []string{"group", ""} {
		r := narrowRig(t, func(name string, rules *policy.Policy) {
			rules.OnFull = policy.Reject
			if name == "a" || name == "b" {
				rules.OrderingGroup = "of " + name
			}
		})
		r.roamer("filler").send("full", 0)
		sender := r.roamer("sender")
		sender.ordering = named
		for number, to := range []string{"a,b,full", "a", "b", "c", "c,b"} {
			sender.send(to, number+1)
		}
		refused := refusals(r.settle())
		if len(refused) != 4 || !strings.Contains(refused[3], "an earlier message of the ordering group") {
			t.Fatalf("in the group %q the sender was told %q", named, refused)
		}
		r.expectDrained("full", 0)
		sender.send("a,b,full", 1)
		sender.send("c,b", 5)
		r.expectDrained("b", 1, 5)
	}
}
