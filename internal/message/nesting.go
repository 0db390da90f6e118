package message

import "github.com/towline-mq/towline/internal/amqp"

// nesting is the compounds that a reader of a stream is inside.
type nesting struct {
	in   *stream
	open []compound // outermost first
	// emptyBudget bounds array elements that take no bytes, of which ten bytes could claim billions.
	emptyBudget int64
}

func newNesting(in *stream) nesting {
	return nesting{in: in, emptyBudget: in.size + amqp.MaxEmptyElements}
}

// compound is a list, map or array that is being read.
type compound struct {
	kind    amqp.Kind
	left    int64            // elements, of which a pair is two
	end     int64            // the offset in the stream
	element amqp.Constructor // of an array
	started bool             // an element has been written
	joins   bool             // it is a sequence, which the next one continues
}

// miscounted reports whether the count and the size disagree, for a reader that has come to offset.
func (c *compound) miscounted(offset int64) bool {
	return offset > c.end || c.left == 0 && offset < c.end
}

// readCompound reads what lies between a compound's constructor and its first element.
func (n *nesting) readCompound(constructor amqp.Constructor) compound {
	size := n.in.dataSize(constructor)
	opened := compound{kind: constructor.Kind(), end: n.in.offset + size}
	opened.left = n.in.number(constructor.Width())
	if opened.kind == amqp.KindMap && opened.left%2 != 0 {
		n.in.failMalformed(amqp.ErrCount)
	}
	// Some encoders give an empty array no constructor.
	if opened.kind != amqp.KindArray || (opened.left == 0 && n.in.offset == opened.end) {
		return opened
	}
	opened.element = n.in.valueConstructor()
	if opened.element.Width() == 0 {
		n.emptyBudget -= opened.left
	}
	if n.emptyBudget < 0 {
		n.in.failMalformed(amqp.ErrTooMany)
	}
	return opened
}

// continues reports whether another sequence follows one that has ended, and if so goes on with that.
func (n *nesting) continues(ended *compound) bool {
	if !ended.joins {
		return false
	}
	constructor, found := n.in.seekSection(sequenceSection, amqp.KindList)
	if found {
		next := n.readCompound(constructor)
		ended.left, ended.end = next.left, next.end
	}
	return found
}
