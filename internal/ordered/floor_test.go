package ordered

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFloorAgreesWithASortedList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table Set
	var keys []uint64
	for range 20_000 {
		key := random.Uint64N(3000) + random.Uint64N(2)<<40
		index, present := slices.BinarySearch(keys, key)
		if present {
			index++
		}
		got, _, found := table.Floor(key)
		if found != (index > 0) || found && got != keys[index-1] {
			t.Fatalf("Floor(%d) = %d, %v", key, got, found)
		}
		if present {
			table.Delete(key)
			keys = slices.Delete(keys, index-1, index)
		} else {
			table.Put(key, struct{}{})
			keys = slices.Insert(keys, index, key)
		}
	}
	if last, _, _ := table.Floor(math.MaxUint64); last != keys[len(keys)-1] {
		t.Errorf("the last key is %d", last)
	}
}
