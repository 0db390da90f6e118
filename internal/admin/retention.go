package admin

import (
	"cmp"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/ordered"
)

// describeRetention returns nil for a topic that retains nothing. partitions may be nil.
func describeRetention(kept *core.Retention, partitions []core.PartitionStatus) *api.Retention {
	if kept.Partitions == 0 {
		return nil
	}
	described := &api.Retention{
		Messages: kept.Messages, Bytes: kept.Bytes, Unfinished: kept.Unfinished, Oldest: timeOf(kept.Oldest),
		Delayed: kept.Delayed, PullGroups: kept.PullGroups, Dropped: describeDropped(kept.Dropped[:]),
		RetainSeconds: kept.For.Seconds(), RetainMessages: kept.MaxMessages, RetainBytes: kept.MaxBytes, PartitionCount: kept.Partitions,
	}
	for number, each := range partitions {
		described.Partitions = append(described.Partitions, api.Partition{
			Partition: number, First: each.First, Next: each.Next, Bytes: each.Bytes, Oldest: timeOf(each.Oldest),
		})
	}
	return described
}

func describeDropped(counts []uint64) map[string]uint64 {
	dropped := make(map[string]uint64, len(counts))
	for cause, count := range counts {
		dropped[core.TrimCause(cause).String()] = count
	}
	return dropped
}

func describeCursors(partitions []core.PartitionStatus) (cursors []api.Cursor) {
	for number, each := range partitions {
		cursors = append(cursors, api.Cursor{
			Partition: number, State: each.State.String(), Offset: each.From, End: each.Next, Lag: each.Next - each.From, Bytes: each.Bytes,
			Oldest: timeOf(each.Oldest), PulledTo: each.PulledTo, ClientID: each.Puller, Pulled: timeOf(each.PulledAt), Active: each.Pulled,
		})
	}
	return cursors
}

// newLargestHolders ranks by what is short: a message takes the same memory whatever its size.
func newLargestHolders(diskFull bool) *ordered.Least[api.Holder] {
	return ordered.NewLeast(maxHolders, func(a, b api.Holder) int {
		if diskFull {
			return cmp.Compare(b.Bytes, a.Bytes)
		}
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Name, b.Name))
	})
}

func describeHoldingGroup(group *core.Status) api.Holder {
	return api.Holder{
		Name: group.Name, Messages: group.Pulling.Held, Bytes: group.Pulling.HeldBytes, OldestSeconds: oldestSeconds(&group.Queue),
		Consumers: group.Queue.Consumers, Pulled: timeOf(group.Pulling.PulledAt),
	}
}
