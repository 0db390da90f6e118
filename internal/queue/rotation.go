package queue

import (
	"cmp"
	"slices"
)

// rotation is consumers of one priority that can take a message, in the order of their turns.
type rotation struct{ front, back *Consumer }

// add puts a consumer at the front if it has waited longer than the one there, else at the back.
func (r *rotation) add(consumer *Consumer) {
	switch {
	case r.front == nil:
		r.front, r.back = consumer, consumer
	case consumer.served < r.front.served:
		consumer.next, r.front.previous, r.front = r.front, consumer, consumer
	default:
		consumer.previous, r.back.next, r.back = r.back, consumer, consumer
	}
}

func (r *rotation) remove(consumer *Consumer) {
	if consumer.previous == nil {
		r.front = consumer.next
	} else {
		consumer.previous.next = consumer.next
	}
	if consumer.next == nil {
		r.back = consumer.previous
	} else {
		consumer.next.previous = consumer.previous
	}
	consumer.previous, consumer.next = nil, nil
}

// rotate sends the front consumer, which has just been served, to the back.
func (r *rotation) rotate() {
	if served := r.front; served != r.back {
		r.remove(served)
		r.add(served)
	}
}

// enlist puts a consumer into the rotation of its priority.
func (v *view) enlist(consumer *Consumer) {
	consumer.listed = true
	switch {
	case v.front == nil || consumer.Priority == v.front.Priority:
		v.add(consumer)
	case consumer.Priority > v.front.Priority:
		v.lower = append(v.lower, v.rotation)
		v.rotation = rotation{consumer, consumer}
	default:
		index, found := v.findLower(consumer.Priority)
		if !found {
			v.lower = slices.Insert(v.lower, index, rotation{})
		}
		v.lower[index].add(consumer)
	}
}

func (v *view) delist(consumer *Consumer) {
	consumer.listed = false
	if consumer.Priority < v.front.Priority {
		index, _ := v.findLower(consumer.Priority)
		v.lower[index].remove(consumer)
		if v.lower[index].front == nil {
			v.lower = slices.Delete(v.lower, index, index+1)
		}
		return
	}
	v.remove(consumer)
	if count := len(v.lower); v.front == nil && count > 0 {
		v.rotation = v.lower[count-1]
		v.lower = slices.Delete(v.lower, count-1, count)
	}
}

func (v *view) findLower(priority int32) (index int, found bool) {
	return slices.BinarySearchFunc(v.lower, priority, func(each rotation, priority int32) int { return cmp.Compare(each.front.Priority, priority) })
}
