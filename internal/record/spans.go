package record

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Span is the numbers from From to To, both included.
type Span struct{ From, To uint64 }

// Spans is a list of numbers, in which consecutive ones share a Span. So a run
// of acknowledgements costs a few bytes in all.
type Spans []Span

// Add appends a number.
func (s *Spans) Add(number uint64) {
	if last := len(*s) - 1; last >= 0 && (*s)[last].To+1 == number {
		(*s)[last].To = number
		return
	}
	*s = append(*s, Span{number, number})
}

// All yields the numbers in the order added.
func (s Spans) All(yield func(uint64) bool) {
	for _, each := range s {
		for number := each.From; ; number++ {
			if !yield(number) {
				return
			}
			if number == each.To {
				break
			}
		}
	}
}

// Find returns the index of the first span that ends at or after a number. The spans must ascend.
func (s Spans) Find(number uint64) int {
	index, _ := slices.BinarySearchFunc(s, number, func(each Span, number uint64) int { return cmp.Compare(each.To, number) })
	return index
}

// Contains reports whether the list has a number. The spans must ascend.
func (s Spans) Contains(number uint64) bool {
	index := s.Find(number)
	return index < len(s) && s[index].From <= number
}

func (e encoder) spans(list Spans) encoder {
	var previous uint64
	for _, each := range list {
		e = e.number(each.To - each.From + 1)
		e = binary.AppendVarint(e, int64(each.From-previous))
		previous = each.To
	}
	return e.number(0)
}

// spans reuses buffer.
func (d *decoder) spans(buffer Spans) Spans {
	list := buffer[:0]
	var previous uint64
	for length := d.number(); length > 0; length = d.number() {
		zigzag := d.number()
		from := previous + (zigzag>>1 ^ -(zigzag & 1))
		previous = from + length - 1
		list = append(list, Span{from, previous})
	}
	return list
}
