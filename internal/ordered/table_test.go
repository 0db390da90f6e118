package ordered

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func requireEqual(t *testing.T, seed uint64, table *Table[int], model map[uint64]int) {
	t.Helper()
	var keys []uint64
	for key, value := range table.All() {
		if model[key] != value {
			t.Fatalf("seed %d: key %d has %d, want %d", seed, key, value, model[key])
		}
		keys = append(keys, key)
	}
	if want := slices.Sorted(maps.Keys(model)); !slices.Equal(keys, want) || table.Len() != len(want) {
		t.Fatalf("seed %d: %d keys yielded and %d counted, want %d in order", seed, len(keys), table.Len(), len(want))
	}
}

func TestTableAndItsSnapshotsAgreeWithAMap(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		stride := []uint64{1, 3, 1 << 22, 1 << 31}[seed%4]
		var table Table[int]
		model := map[uint64]int{}
		frozen, frozenModel := table.Snapshot(), map[uint64]int{}
		for step := range 60 {
			key, run := random.Uint64N(6000)+1000, random.IntN(900)
			action, descending, skip := random.IntN(5), random.IntN(3) == 0, random.IntN(40)+1
			for index := range run {
				at := (key + uint64(index)) * stride
				if descending {
					at = (key - uint64(index)) * stride
				}
				want, present := model[at]
				switch {
				case index%skip == skip-1:
					if value, found := table.Get(at); found != present || value != want {
						t.Fatalf("seed %d: Get(%d) = %d, %v", seed, at, value, found)
					}
				case action < 2:
					table.Put(at, step)
					model[at] = step
				case action < 4:
					if value, found := table.Delete(at); found != present || value != want {
						t.Fatalf("seed %d: Delete(%d) = %d, %v", seed, at, value, found)
					}
					delete(model, at)
				case present:
					*table.Ref(at)++
					model[at]++
				}
			}
			keys := slices.Sorted(maps.Keys(model))
			index, _ := slices.BinarySearch(keys, key*stride+1)
			if got, _, found := table.Seek(key*stride + 1); found != (index < len(keys)) || (found && got != keys[index]) {
				t.Fatalf("seed %d: Seek(%d) = %d, %v", seed, key*stride+1, got, found)
			}
			if got, found := table.First(); found != (len(keys) > 0) || (found && got != keys[0]) {
				t.Fatalf("seed %d: First() = %d, %v", seed, got, found)
			}
			if step%10 == 9 {
				requireEqual(t, seed, &table, model)
				requireEqual(t, seed, frozen, frozenModel)
				frozen, frozenModel = table.Snapshot(), maps.Clone(model)
			}
		}
	}
}

func TestScatteredSurvivorsKeepLittleRoom(t *testing.T) {
	var table Table[int]
	for key := range uint64(500_000) {
		table.Put(key, 0)
		if old := key - 2000; key >= 2000 && old%500 != 0 {
			table.Delete(old)
		}
	}
	room := 0
	for _, each := range table.branches {
		room += cap(each.leaf.offsets)
	}
	if room > 2*table.Len() {
		t.Fatalf("room for %d entries holds %d", room, table.Len())
	}
}

func TestAShallowQueueDoesNotAllocate(t *testing.T) {
	var table Table[int]
	key := uint64(0)
	cycle := func() {
		for range 100 {
			key++
			table.Put(key, 0)
			table.Delete(key - 10)
		}
	}
	if allocations := testing.AllocsPerRun(100, cycle); allocations != 0 {
		t.Fatalf("%v allocations", allocations)
	}
}

func TestAnAscendingRunFillsItsLeavesWhereverItLies(t *testing.T) {
	const run = 100_000
	for _, stride := range []uint64{1, 7} {
		for _, later := range []uint64{1, 100, 300, leafSize - 3, leafSize, 5000} {
			var table Table[int]
			table.Put(0, 0)
			for key := range later {
				table.Put(1<<24+key, 0)
			}
			for key := range uint64(run) {
				table.Put(1+key*stride, 0)
			}
			if table.slots > table.Len()+4*leafSize {
				t.Errorf("before %d later keys, room for %d entries holds %d", later, table.slots, table.Len())
			}
		}
	}
}
