package amqp

// A connection may allow frames far above PartSize, for the sake of an attach with a long selector. Peers
// then make their transfers as long, so those are taken in parts: what is buffered, and what the handler
// gets at once, is the same as with short frames.

// longTransfer is what is still to come of a transfer frame above PartSize.
type longTransfer struct {
	link       *Link // nil if the rest is discarded
	size, left int
	more       bool
}

// startsLongTransfer reports whether b has the first part of a transfer whose frame has size bytes.
func (c *Conn) startsLongTransfer(b []byte, size int) bool {
	if size <= PartSize || len(b) < PartSize || c.phase != expectFrames {
		return false
	}
	body := NewCursor(b[4*int(b[4]) : PartSize])
	return body.Descriptor() == DescriptorTransfer
}

// onLaterPart takes the next part of a long transfer if b has all of it, and returns its size.
func (c *Conn) onLaterPart(b []byte) int {
	long := &c.long
	size := min(long.left, PartSize)
	if len(b) < size {
		return 0
	}
	long.left -= size
	if l := long.link; l != nil && l.arriving != nil && !l.ended() {
		l.onLaterFrame(&Transfer{More: long.more || long.left > 0}, b[:size:size])
	}
	if long.left == 0 {
		*long = longTransfer{}
	}
	return size
}

// longestFilter returns the size of the longest text among the filters of an attach. It alone may take the
// attach beyond MaxPerformativeSize: text decodes to its own size, and other values to many times theirs.
func longestFilter(attach Cursor) (size int) {
	const fieldsBeforeSource, fieldsBeforeFilter = 5, 7
	for range fieldsBeforeSource {
		attach.Skip()
	}
	source := attach.composite(DescriptorSource)
	for range fieldsBeforeFilter {
		source.Skip()
	}
	for filters := source.Map(); filters.More(); {
		filters.Skip()
		if filters.Kind() == KindDescribed {
			filters.Descriptor()
		}
		if value := filters.Next(); value.Kind == KindString {
			size = max(size, len(value.Data))
		}
	}
	return size
}
