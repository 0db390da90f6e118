package engine

import (
	"bytes"
	"cmp"
	"slices"
)

const (
	// A stream remembers this many gaps. Past that the oldest is taken for
	// seen; nearly all gaps are messages that expired on the way.
	maxGaps = 1024
	// How long a broker holds a message back for earlier ones on another path,
	// with none of them arriving. They are still accepted afterwards.
	joinPatienceMillis = 60_000
	// About the memory of a stream with few gaps.
	streamBytes = 512
)

// streamKey names the messages of one origin for one destination.
type streamKey struct {
	origin BrokerID
	kind   Kind
	name   string
}

func (k streamKey) compare(other streamKey) int {
	return cmp.Or(bytes.Compare(k.origin[:], other.origin[:]), cmp.Compare(k.kind, other.kind), cmp.Compare(k.name, other.name))
}

// stream is what a broker remembers of one. The origin numbers its messages
// consecutively within a run, so what has been seen is a few spans.
type stream struct {
	streamKey
	// claimed includes the messages whose records are not yet applied.
	stored, claimed spans
	waitingSince    int64

	// The last number forwarded, and the routes that it took.
	forwarded uint64
	via       []string
}

func (e *Engine) stream(key streamKey) *stream {
	found := e.streams[key]
	if found == nil {
		found = &stream{streamKey: key}
		e.streams[key] = found
		e.memory += streamBytes
	}
	return found
}

type span struct{ first, last uint64 }

// spans is a set of numbers, as ascending spans that do not touch.
type spans []span

// find returns the first span that ends at or after number.
func (s spans) find(number uint64) int {
	index, _ := slices.BinarySearchFunc(s, number, func(each span, number uint64) int { return cmp.Compare(each.last, number) })
	return index
}

func (s spans) has(number uint64) bool {
	index := s.find(number)
	return index < len(s) && s[index].first <= number
}

func (s spans) highest() uint64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].last
}

// with adds a number, which is not 0.
func (s spans) with(number uint64) spans {
	index := s.find(number - 1)
	switch {
	case index == len(s) || s[index].first-1 > number:
		if s = slices.Insert(s, index, span{number, number}); len(s) > maxGaps+1 {
			s[1].first = s[0].first
			s = s[1:]
		}
	case s[index].last == number-1:
		if s[index].last = number; index+1 < len(s) && s[index+1].first == number+1 {
			s[index].last = s[index+1].last
			s = slices.Delete(s, index+1, index+2)
		}
	default:
		s[index].first = min(s[index].first, number)
	}
	return s
}

func (e encoder) stream(s *stream) encoder {
	e = e.broker(s.origin).number(uint64(s.kind)).text(s.name).number(s.forwarded).number(uint64(len(s.via)))
	for _, name := range s.via {
		e = e.text(name)
	}
	for _, each := range s.stored {
		e = e.number(each.first).number(each.last - each.first)
	}
	return e
}

func (e *Engine) restoreStream(fields *decoder) {
	restored := e.stream(streamKey{fields.broker(), Kind(fields.number()), fields.text()})
	restored.forwarded = fields.number()
	for count := fields.number(); count > 0 && fields.err == nil; count-- {
		restored.via = append(restored.via, fields.text())
	}
	for len(fields.rest) > 0 {
		first := fields.number()
		restored.stored = append(restored.stored, span{first, first + fields.number()})
	}
	restored.claimed = slices.Clone(restored.stored)
}

// noteSeen applies the arrival of a message from another broker.
func (e *Engine) noteSeen(p *publication, live bool) {
	origin, last := p.hop.trail.path[0], e.lastStream
	if last == nil || last.origin != origin || last.kind != p.streamKind || last.name != string(p.streamName) {
		last = e.stream(streamKey{origin, p.streamKind, string(p.streamName)})
		e.lastStream = last
	}
	if last.stored = last.stored.with(p.hop.number); !live {
		last.claimed = last.claimed.with(p.hop.number)
	}
}
