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
}

func (q *Queue) leaveBuckets(consumer *Consumer) {
	for index, owners := range q.buckets {
		q.buckets[index] = without(owners, consumer)
		q.bucketOwners -= len(owners) - len(q.buckets[index])
	}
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

// rebalanceBuckets gives a newcomer its share of the donors' places in buckets.
func (q *Queue) rebalanceBuckets(newcomer *Consumer, donors []*Consumer) {
	places := map[*Consumer]int{}
	for _, donor := range donors {
		places[donor] = 0
	}
	total := 0
	for _, owners := range q.buckets {
		for _, owner := range owners {
			if _, gives := places[owner]; gives {
				places[owner]++
				total++
			}
		}
	}
	share, taken := total/(len(donors)+1), 0
	for _, keep := range [...]int{share + 1, share} {
		for _, owners := range q.buckets {
			for index, owner := range owners {
				if taken < share && places[owner] > keep {
					places[owner]--
					owners[index] = newcomer
					taken++
				}
			}
		}
	}
}
