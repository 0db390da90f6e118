package ordered

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLeastAgreesWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		limit := random.IntN(8)
		least := NewLeast(limit, cmp.Compare[int])
		var all []int
		for range random.IntN(100) {
			item := random.IntN(50)
			all = append(all, item)
			least.Offer(item)
			if len(least.items) > 2*limit {
				t.Fatalf("%d items are kept for a limit of %d", len(least.items), limit)
			}
		}
		slices.Sort(all)
		if got := least.Sorted(); !slices.Equal(got, all[:min(len(all), limit)]) {
			t.Fatalf("the first %d of %v are not %v", limit, all, got)
		}
	}
}
