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
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
)

// longList returns a filter with a thousand values of 16 bytes, which no other number's has.
func longList(number int) string {
	values := make([]string, 1000)
	for index := range values {
		values[index] = fmt.Sprintf("'color-%05d-%04d'", number, index)
	}
	return "color IN (" + strings.Join(values, ",") + ")"
}

func TestFiltersAreCounted(t *testing.T) {
	for _, each := range []struct {
		name, address string
		count         int
		selector      func(int) string
	}{
		{"subscriptions' lists", "topic://t", 100, longList},
		{"consumers' lists", "queue://q", 100, longList},
		{"short selectors", "queue://q", 1500, func(number int) string { return fmt.Sprintf("color = 'c%d'", number) }},
		{"long patterns", "topic://%d" + strings.Repeat(".*", 200), 100, func(int) string { return "" }},
	} {
		t.Run(each.name, func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			client := r.connect("c")
			r.consumer(client, nil, "queue://q", "")
			budgettest.Compare(t, r.Memory, budget.Filters, func() {
				for number := range each.count {
					r.consumer(client, nil, strings.Replace(each.address, "%d", fmt.Sprint(number), 1), each.selector(number))
				}
				r.chargeConsumers(each.count)
				r.settle()
			})
			r.Disconnect(client, engine.Orderly)
			r.allow(r.Delete(broker.Queue, "q"))
			r.settle()
			if left := r.Memory.Used(budget.Filters); left != 0 {
				t.Errorf("%d bytes are left", left)
			}
		})
	}
}

func TestDurableFiltersAreCompactAndCountedAfterARestart(t *testing.T) {
	const groups = 100
	r := newRig(t, 1, policy.Default())
	client := r.connect("c")
	for number := range groups {
		r.consumer(client, nil, fmt.Sprint("topic://t::g", number), longList(number))
	}
	r.settle()
	before := r.Memory.Used(budget.Filters)
	r.crash()
	if after := r.Memory.Used(budget.Filters); after != before || after > groups*1000*40 {
		t.Errorf("the filters took %d bytes, and take %d after a restart", before, after)
	}
}

func TestAFilterThatDoesNotFitLeavesNoTrace(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.Memory.Capacity = 256 << 10
	client := r.connect("c")
	r.consumer(client, nil, "topic://t::kept", "color = 'red'")
	r.settle()
	r.leaveFree(20 << 10)
	selector, err := filter.Compile(longList(0), "")
	r.must(err)
	stored := r.Memory.Stored()
	refusals := []*broker.Error{r.Refilter("t::kept", selector), r.DeclareGroup(r.address("topic://u::g"), selector)}
	for _, options := range []engine.ConsumerOptions{
		{Address: r.address("topic://u")}, {Address: r.address("queue://q")}, {Address: r.address("queue://q"), Browse: true},
	} {
		options.Selector = selector
		_, refusal := r.OpenConsumer(client, options)
		refusals = append(refusals, refusal)
	}
	for index, refusal := range refusals {
		if refusal == nil || !strings.Contains(refusal.Error(), "limits.memory") {
			t.Errorf("attempt %d gave %v", index, refusal)
		}
	}
	r.settle()
	if r.Memory.Stored() != stored {
		t.Errorf("the stored memory went from %d to %d", stored, r.Memory.Stored())
	}

	// A full broker can still be drained, and rejoined.
	r.consumer(client, nil, "queue://q", "")
	r.leaveFree(0)
	r.consumer(client, nil, "queue://q", "color = 'red'")
	r.consumer(client, nil, "topic://t::kept", "color = 'red'")
}

func TestASubscriptionCostsTheSameAmongMany(t *testing.T) {
	measure := func(others int) uint64 {
		r := newRig(t, 1, policy.Default())
		client := r.connect("others")
		for number := range others {
			r.consumer(client, nil, fmt.Sprintf("topic://t%d.#", number), "")
			r.consumer(client, nil, "topic://t.a", fmt.Sprintf("color IN ('blue', 'c%d')", number))
		}
		r.settle()
		before := r.Work()
		visitor := r.connect("visitor")
		r.consumer(visitor, nil, "topic://t.*", "")
		r.consumer(visitor, nil, "topic://t.a", "color IN ('blue', 'red')")
		r.sendReds("topic://t.a", 1)
		r.Disconnect(visitor, engine.Orderly)
		r.settle()
		return r.Work() - before
	}
	if few, many := measure(10), measure(1000); many > 2*few {
		t.Errorf("it took %d units among few, and %d among many", few, many)
	}
}

func TestWildcardSubscriptionsGetWhatTheirPatternsChoose(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func(words ...string) string {
		chosen := make([]string, 1+random.IntN(4))
		for index := range chosen {
			chosen[index] = words[random.IntN(len(words))]
		}
		return strings.Join(chosen, ".")
	}
	r := newRig(t, 1, policy.Default())
	patterns, clients := make([]string, 60), make([]*engine.Client, 60)
	for round := range 400 {
		index := round % len(patterns)
		if clients[index] != nil {
			r.Disconnect(clients[index], engine.Orderly)
		}
		// Words after a > are refused.
		patterns[index] = strings.SplitAfter(name("a", "b", "*", "#", "#", ">"), ">")[0]
		clients[index] = r.connect(fmt.Sprint("c", round))
		r.grant(r.consumer(clients[index], index, "topic://"+patterns[index], ""), 1000)

		topic := name("a", "a", "b", "c")
		r.Send(r.producer(clients[index], "topic://"+topic), r.numbered(round, "red", 1))
		var got, want []int
		for _, event := range only(r.settle(), engine.Delivered) {
			event.Body.Release()
			receiver, _ := event.Link.(int)
			got = append(got, receiver)
		}
		for receiver, pattern := range patterns {
			if policy.Match(pattern, topic) {
				want = append(want, receiver)
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Fatalf("%s reached %v, and not %v, of %q", topic, got, want, patterns)
		}
	}
}
