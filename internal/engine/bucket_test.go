package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

// Consumers join a backlog one by one, so that groups are bound while selectors are still passing over it.
func TestHashedGroupsAreAllDeliveredEachToOneConsumerInOrder(t *testing.T) {
	const groups, count = 1500, 3000
	for seed := range uint64(4) {
		rules, random := policy.Default(), rand.New(rand.NewPCG(seed, 0))
		rules.MaxExactGroups, rules.GroupBuckets = 10, 4
		r := newRig(t, seed, rules)
		client, colors := r.connect("c"), []string{"red", "green", "blue"}
		producer, groupOf := r.producer(client, "q"), make([]int, count)
		for number := range groupOf {
			groupOf[number] = random.IntN(groups)
			send := r.numbered(number, colors[groupOf[number]%len(colors)], 1)
			send.Group, send.Durable = fmt.Append(nil, groupOf[number]), false
			r.Send(producer, send)
		}
		r.settle()

		var consumers []*engine.Consumer
		owner, last, delivered := map[int]int{}, map[int]int{}, 0
		accept := func(events []engine.Event) {
			for _, event := range only(events, engine.Delivered) {
				number, taker := r.numberOf(&event), event.Link.(int)
				group := groupOf[number]
				if earlier, bound := owner[group]; bound && (earlier != taker || last[group] > number) {
					t.Fatalf("seed %d: message %d went to consumer %d, after %d went to %d", seed, number, taker, last[group], earlier)
				}
				owner[group], last[group] = taker, number
				delivered++
				r.Settle(consumers[taker], event.Delivery.Position, engine.Settlement{})
			}
		}
		selectors := []string{"color = 'red'", "color = 'green'", "color <> 'red'", ""}
		random.Shuffle(len(selectors), func(a, b int) { selectors[a], selectors[b] = selectors[b], selectors[a] })
		for index, selector := range selectors {
			consumers = append(consumers, r.consumer(client, index, "q", selector))
			r.grant(consumers[index], 2)
			if scan := r.NextScan(); scan != nil {
				scan.Run()
				r.FinishScan(scan)
			}
			r.Step()
			accept(r.take())
		}
		for _, consumer := range consumers {
			r.grant(consumer, count)
		}
		for events := r.settle(); len(events) > 0; events = r.settle() {
			accept(events)
		}
		if delivered != count {
			t.Fatalf("seed %d: %d of %d messages were delivered", seed, delivered, count)
		}
	}
}
