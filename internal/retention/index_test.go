package retention_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/retention"
)

// leap is mostly small, and now and then too far for a slot.
func leap(random *rand.Rand) int64 {
	if random.IntN(1500) == 0 {
		return 1<<32 + random.Int64N(3) - 2
	}
	return random.Int64N(3)
}

func TestAnIndexAgreesWithAPlainList(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		index := make(retention.Index, 1+random.IntN(3))
		var model []retention.Place
		var position uint64
		var time int64
		for range 12 {
			frozen, before := index.Snapshot(), slices.Clone(model)
			for range random.IntN(2500) {
				position += 1 + uint64(leap(random))
				time += leap(random)
				partition := random.IntN(len(index))
				added := retention.Entry{Offset: index[partition].Next(), Position: position, Time: time, Size: leap(random)}
				index[partition].Append(added.Position, added.Time, added.Size)
				model = append(model, retention.Place{Partition: partition, Entry: added})
			}
			partition := random.IntN(len(index))
			first := min(index[partition].First()+random.Uint64N(3000), index[partition].Next())
			index[partition].DropBefore(first)
			model = slices.DeleteFunc(model, func(each retention.Place) bool { return each.Partition == partition && each.Offset < first })
			if !slices.Equal(slices.Collect(index.From(0)), model) || !slices.Equal(slices.Collect(frozen.From(0)), before) {
				t.Fatalf("seed %d: the index or its snapshot differs from the list", seed)
			}
			checkLookups(t, index, model)
			var own []retention.Entry
			for _, each := range model {
				if each.Partition == partition {
					own = append(own, each.Entry)
				}
			}
			if !slices.Equal(slices.Collect(index[partition].From(0)), own) {
				t.Fatalf("seed %d: a partition differs from the list", seed)
			}
		}
	}
}

func checkLookups(t *testing.T, index retention.Index, model []retention.Place) {
	t.Helper()
	after := make([]int64, len(index))
	for _, each := range slices.Backward(model) {
		in := &index[each.Partition]
		after[each.Partition] += each.Size
		found, _ := index.Find(each.Position)
		atTime := in.SeekTime(each.Time)
		isFirstAtTime := in.At(atTime).Time == each.Time && (atTime == in.First() || in.At(atTime-1).Time < each.Time)
		if found != each || !isFirstAtTime || in.BytesFrom(each.Offset) != after[each.Partition] || in.SeekPosition(in.Boundary(each.Offset)) != each.Offset {
			t.Fatalf("the lookups of %+v are wrong", each)
		}
	}
}

func TestTimesNeverFall(t *testing.T) {
	var partition retention.Partition
	partition.Append(1, 500, 0)
	partition.Append(2, 400, 0)
	if time := partition.At(1).Time; time != 500 {
		t.Fatalf("after the clock went back, a message has the time %d", time)
	}
}

// Replays choose partitions again, so these values are a part of the format.
func TestGroupsKeepTheirPartitions(t *testing.T) {
	var got []int
	for _, group := range []string{"a", "b", "order-1", "order-5", "order-9"} {
		got = append(got, make(retention.Index, 4).PartitionOf([]byte(group)))
	}
	if want := []int{1, 3, 2, 0, 2}; !slices.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
}
