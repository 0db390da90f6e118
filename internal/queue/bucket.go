package queue

import "slices"

// Message groups beyond those with exact owners are hashed into buckets. A
// bucket has a list of owners, and a group goes to the first whose selector
// accepts its head. If none does, the head is offered to all, and its taker is
// added at the end. So a bucket has about one owner for each distinct selector,
// no group waits for the selector of another's owner, and an added owner takes
// no group from an earlier one.
//
// While a hashed group has messages it also remembers its owner, and so stays
// there whatever they hold, as an exact one does.
type bucket []*Consumer

// What a bucket and each of its owners take, in bytes.
const (
	bucketBytes      = 24
	bucketOwnerBytes = 16
)

// bucketOf is FNV-1a, since a seeded hash would not replay.
func (q *Queue) bucketOf(group *line) *bucket {
	hash := uint64(14695981039346656037)
	for index := range len(group.name) {
		hash = (hash ^ uint64(group.name[index])) * 1099511628211
	}
	return &q.buckets[(hash^hash>>32)%uint64(len(q.buckets))]
}

// hashedOwner returns who has a group whose head is at a position, or nil. An
// owner whose selector has not seen the head yet keeps its claim until it has.
func (q *Queue) hashedOwner(group *line, head uint64) *Consumer {
	owners := *q.bucketOf(group)
	if slices.Contains(owners, group.hashedTo) {
		return group.hashedTo
	}
	for _, owner := range owners {
		if q.selects(owner.view, head) || q.seenBy(owner.view) < head {
			return owner
		}
	}
	return nil
}

func (q *Queue) addBucketOwner(group *line, consumer *Consumer) {
	if q.buckets == nil {
		q.buckets = make([]bucket, q.policy.GroupBuckets)
	}
	owners := q.bucketOf(group)
	*owners = append(*owners, consumer)
	q.bucketOwners++
	consumer.bucketPlaces++
}

// leaveBuckets frees the table along with its last owner.
func (q *Queue) leaveBuckets(consumer *Consumer) chore {
	next := 0
	return func() bool {
		for ; consumer.bucketPlaces > 0 && q.mayWork(); next++ {
			index := next % len(q.buckets)
			q.spendOnBucket(index)
			before := len(q.buckets[index])
			q.buckets[index] = without(q.buckets[index], consumer)
			left := before - len(q.buckets[index])
			q.bucketOwners -= left
			consumer.bucketPlaces -= left
		}
		if q.bucketOwners == 0 {
			q.buckets = nil
		}
		return consumer.bucketPlaces > 0
	}
}

func (q *Queue) spendOnBucket(index int) {
	if index%glancesPerUnit == 0 {
		q.spend(1)
	}
	q.glance(len(q.buckets[index]))
}

// reofferScanned passes on the heads that waited only to be seen by the selector of a bucket's owner.
func (q *Queue) reofferScanned(scanned []Scanned) {
	if q.buckets == nil {
		return
	}
	for _, each := range scanned {
		extra, _ := q.details.Get(each.Position)
		if extra.group != nil && extra.offeredTo != nil && extra.offeredTo != q.ownerOf(extra.group, each.Position) {
			q.reoffer(each.Position)
		}
	}
}
