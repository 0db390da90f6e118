package engine

// rota is a list of things that take turns. Its room is used again, so that turns allocate nothing.
type rota[T any] struct {
	items []T
	first int
}

// maxKeptRota bounds the room that an empty rota keeps.
const maxKeptRota = 4096

func (r *rota[T]) len() int { return len(r.items) - r.first }

func (r *rota[T]) all() []T { return r.items[r.first:] }

func (r *rota[T]) push(item T) { r.items = append(r.items, item) }

func (r *rota[T]) pop() T {
	var none T
	item := r.items[r.first]
	r.items[r.first] = none
	r.first++
	if r.first < r.len() {
		return item
	}
	kept := copy(r.items, r.items[r.first:])
	clear(r.items[r.first:])
	r.items = r.items[:kept]
	r.first = 0
	if kept == 0 && cap(r.items) > maxKeptRota {
		r.items = nil
	}
	return item
}

// minSlice keeps the cost of switching between very many things small.
const minSlice = 64

// visit takes the items out in order, and gives each an equal slice of limit, until that is spent. It
// visits at least one, and none that is pushed meanwhile.
func (r *rota[T]) visit(work *meter, limit int, each func(item T, slice int)) {
	count := r.len()
	if count == 0 {
		return
	}
	end := work.total + uint64(limit)
	slice := max(limit/count, min(limit, minSlice), 1)
	for range count {
		work.spend(1)
		each(r.pop(), slice)
		if work.total >= end {
			return
		}
	}
}
