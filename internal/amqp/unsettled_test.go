package amqp

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestUnsettledTableAgainstASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table unsettled
		var model []tracked
		links, next, d := []*Link{{}, {}, {}}, firstDeliveryID, draws{t}
		// take removes from the model, and returns the tokens.
		take := func(matches func(tracked) bool) (tokens []uint64) {
			model = slices.DeleteFunc(model, func(entry tracked) bool {
				if matches(entry) {
					tokens = append(tokens, entry.token)
				}
				return matches(entry)
			})
			return tokens
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(*rapid.T) {
				for range d.upTo(20) {
					next += DeliveryID(1 + d.upTo(1))
					entry := tracked{id: next, token: uint64(next), link: links[d.upTo(2)]}
					table.add(entry.link, entry.id, entry.token, false)
					model = append(model, entry)
				}
			},
			"range": func(t *rapid.T) {
				first := next - DeliveryID(d.upTo(60))
				last := first + DeliveryID(d.upTo(30))
				var tokens []uint64
				for i := table.nextLive(table.seek(first)); i < len(table.entries) && table.entries[i].id <= last; i = table.nextLive(i + 1) {
					tokens = append(tokens, table.entries[i].token)
					table.remove(i)
				}
				equal(t, tokens, take(func(entry tracked) bool { return entry.id >= first && entry.id <= last }))
			},
			"link": func(t *rapid.T) {
				l := links[d.upTo(2)]
				var tokens []uint64
				table.removeAll(l, func(token uint64) { tokens = append(tokens, token) })
				equal(t, tokens, take(func(entry tracked) bool { return entry.link == l }))
			},
			"trim": func(*rapid.T) { table.trim() },
			"": func(t *rapid.T) {
				equal(t, table.live, len(model))
				equal(t, links[0].unsettled+links[1].unsettled+links[2].unsettled, len(model))
				for _, entry := range model {
					equal(t, table.entries[table.find(entry.link, entry.id)].token, entry.token)
				}
			},
		})
	})
}

func TestAnOldDeliveryDoesNotGrowTheTable(t *testing.T) {
	var table unsettled
	l := new(Link)
	const inFlight = 100
	for id := DeliveryID(1); id < 100_000; id++ {
		table.add(l, id, 0, false)
		if id > inFlight+1 {
			table.forget(l, id-inFlight)
		}
	}
	equal(t, table.find(l, 1), 0)
	if cap(table.entries) > 5*inFlight {
		t.Fatalf("the table has room for %d entries", cap(table.entries))
	}
}

func TestTombstonesAreCrossedOnlyOnce(t *testing.T) {
	var table unsettled
	l := new(Link)
	const size = 1000
	for id := range DeliveryID(size + 1) {
		table.add(l, id, 0, false)
	}
	for id := range DeliveryID(size) {
		table.forget(l, id)
	}
	equal(t, table.nextLive(0), size)
	for _, entry := range table.entries[:size] {
		equal(t, entry.ahead, size)
	}
	table.trim()
	equal(t, cap(table.entries), 2)
}
