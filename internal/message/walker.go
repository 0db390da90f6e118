package message

import "github.com/towline-mq/towline/internal/amqp"

// Walker gives the values of a body one at a time, depth first, in a few KiB of memory whatever their size.
// It leaves descriptors out, and joins sequences into one list. Its errors are as a Body's.
type Walker struct {
	nesting
	source  stream
	started bool
	// sequence says that the first value is a sequence's list.
	sequence bool
	// dataLeft is the unread bytes of the last value, and isText says that it is no binary.
	dataLeft int64
	isText   bool
}

// Step is one value of a walk.
type Step struct {
	// Item has the kind, and the data of a value of fixed width, until the walker's next call.
	amqp.Item
	// Size is the bytes of a binary, string or symbol, which Piece gives; or the elements of a compound,
	// which are the next steps. A pair is two elements. A joined list has only its first part's.
	Size  int64
	Depth int
	IsKey bool
}

// Walk starts at the value of the body's first section. The walker must be closed.
func (s Sections) Walk() *Walker {
	w := newWalker(s)
	found, kind := w.in.nextSection()
	for kind == amqp.KindNull {
		w.in.skipValue()
		found, kind = w.in.nextSection()
	}
	w.started = found == noSection
	w.sequence = found == sequenceSection
	return w
}

// WalkValue starts at one encoded value.
func WalkValue(encoded []byte) *Walker { return newWalker(Sections{Memory: encoded}) }

func newWalker(s Sections) *Walker {
	w := &Walker{source: s.openStream()}
	w.nesting = newNesting(&w.source)
	return w
}

// Next reports false at the end, and after a fault.
func (w *Walker) Next() (Step, bool) {
	w.in.skip(w.dataLeft)
	w.dataLeft = 0
	if !w.started {
		w.started = true
		return w.read(w.in.valueConstructor(), false)
	}
	for len(w.open) > 0 && w.in.err == nil {
		inner := &w.open[len(w.open)-1]
		switch {
		case inner.miscounted(w.in.offset):
			w.in.failMalformed(amqp.ErrCount)
		case inner.left > 0 && inner.kind == amqp.KindArray:
			inner.left--
			return w.read(inner.element, false)
		case inner.left > 0:
			inner.left--
			return w.read(w.in.valueConstructor(), inner.kind == amqp.KindMap && inner.left%2 == 1)
		case !w.continues(inner):
			w.open = w.open[:len(w.open)-1]
		}
	}
	return Step{}, false
}

func (w *Walker) read(constructor amqp.Constructor, isKey bool) (Step, bool) {
	step := Step{Item: constructor.Item(nil), Depth: len(w.open), IsKey: isKey}
	switch {
	case w.in.err != nil:
	case step.Kind < amqp.KindBinary:
		step.Data = w.in.take(constructor.Width())
	case step.Kind < amqp.KindList:
		step.Size = w.in.dataSize(constructor)
		w.dataLeft = step.Size
		w.isText = step.Kind != amqp.KindBinary
	case step.Depth == amqp.MaxDepth:
		w.in.failMalformed(amqp.ErrTooDeep)
	default:
		opened := w.readCompound(constructor)
		opened.joins = w.sequence && step.Depth == 0
		w.open = append(w.open, opened)
		step.Size = opened.left
	}
	return step, w.in.err == nil
}

// MaxPiece is the most that Piece gives. A value of that size or less is one piece.
const MaxPiece = maxPeek

// Piece gives the next bytes of a binary, string or symbol until the walker's next call, and none at their end
// or after a fault. It cuts no character.
func (w *Walker) Piece() []byte {
	piece := w.in.peek(int(min(w.dataLeft, MaxPiece)))
	if w.in.err != nil {
		return nil
	}
	if w.isText && int64(len(piece)) < w.dataLeft {
		piece = piece[:WholeCharacters(piece)]
	}
	w.in.skip(int64(len(piece)))
	w.dataLeft -= int64(len(piece))
	return piece
}

// Err returns the first fault.
func (w *Walker) Err() error { return w.in.err }

// Close closes the blob, if there is one.
func (w *Walker) Close() error { return w.in.close() }
