package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

const (
	// A stream remembers this many gaps. Nearly all are messages that expired on the way.
	maxGaps = 1 << 14
	// How long a broker holds a message back for earlier ones on another path,
	// with none of them arriving. They are still accepted afterwards.
	joinPatienceMillis = 60_000
	// About the memory of a stream with few gaps.
	streamBytes = 512
)

// streamKey names the messages of one origin for one destination.
type streamKey struct {
	origin BrokerID
	kind   broker.Kind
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
	stored, claimed numberSet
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
		e.returns.origins[tagOf(key.origin)] = struct{}{}
		e.memory += streamBytes
	}
	return found
}

func (e encoder) stream(s *stream) encoder {
	e = e.broker(s.origin).number(uint64(s.kind)).text(s.name).number(s.forwarded).number(uint64(len(s.via)))
	for _, name := range s.via {
		e = e.text(name)
	}
	if s.stored.forgotten != 0 {
		// No message has the number 0, so a span from there can stand for what is forgotten.
		e = e.number(0).number(s.stored.forgotten)
	}
	for _, each := range s.stored.spans {
		e = e.number(each.From).number(each.To - each.From)
	}
	return e
}

func (e *Engine) restoreStream(fields *decoder) {
	restored := e.stream(streamKey{fields.broker(), broker.Kind(fields.number()), fields.text()})
	restored.forwarded = fields.number()
	for count := fields.number(); count > 0 && fields.err == nil; count-- {
		restored.via = append(restored.via, fields.text())
	}
	for len(fields.rest) > 0 {
		first := fields.number()
		last := first + fields.number()
		if first == 0 {
			restored.stored.forgotten = last
		} else {
			restored.stored.spans = append(restored.stored.spans, Span{first, last})
		}
	}
	restored.claimed = numberSet{slices.Clone(restored.stored.spans), restored.stored.forgotten}
}

// noteSeen applies the arrival of a message from another broker.
func (e *Engine) noteSeen(p *publication, live bool) {
	origin, last := p.hop.trail.path[0], e.lastStream
	if last == nil || last.origin != origin || last.kind != p.streamKind || last.name != string(p.streamName) {
		last = e.stream(streamKey{origin, p.streamKind, string(p.streamName)})
		e.lastStream = last
	}
	last.stored.add(p.hop.number)
	if !live {
		last.claimed.add(p.hop.number)
	}
}
