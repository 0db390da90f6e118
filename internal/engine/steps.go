package engine

// step is a part of a job. It goes on until the meter reaches end, and reports whether more remains.
type step func(end uint64) (more bool)

// steps is a job of parts that come one after another.
type steps struct {
	meter *meter
	left  []step
}

func (s *steps) advance(limit int) (more bool) {
	end := s.meter.total + uint64(limit)
	for ; len(s.left) > 0; s.left = s.left[1:] {
		if s.left[0](end) {
			return true
		}
	}
	return false
}

// eachOf is the step that visits a list, which may grow until then. An item is visited until it has no more.
func eachOf[Item any](work *meter, items *[]Item, visit func(item Item, end uint64) (more bool)) step {
	next := 0
	return func(end uint64) bool {
		for ; next < len(*items); next++ {
			if work.total >= end || visit((*items)[next], end) {
				return true
			}
			work.spend(1)
		}
		return false
	}
}
