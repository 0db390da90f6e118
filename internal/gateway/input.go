package gateway

import (
	"sync"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/pool"
)

// Source is the reading side of a client's socket.
type Source interface {
	// Read waits for the peer.
	Read(data []byte) (int, error)
	// ReadReady takes only what has arrived, which may be nothing.
	ReadReady(data []byte) (int, error)
}

// input has the bytes that were read and are not yet used: first those in large or in the stash, and then
// those in small. The reader waits for its peer only with small, so large is held only while it has bytes.
//
// It is the reader's. While that rests, large and stash belong to whoever holds stashing.
type input struct {
	small []byte
	large []byte // pooled, or nil
	stash *stash // or nil
	// cramped says that small is full of one unfinished frame.
	cramped bool
	// readSize suits the last read into large.
	readSize int
	// starved is set while the reader waits for memory.
	starved atomic.Bool

	rests    bool
	stashing sync.Mutex
	// Guarded by incoming's mutex. restingSize is above 0 while the client is in the restingList.
	older, newer *Client
	restingSize  int64
}

// appetite is what a reader does next.
type appetite uint8

const (
	// awaitPeer is for a reader that has used all that it can.
	awaitPeer appetite = iota
	// useRest is for one that has stopped before the end of what it has.
	useRest
	// readMore is for one whose last read filled its buffer.
	readMore
)

// Read is the reader. It returns once the socket has ended. first has been read from that already.
func (c *Client) Read(source Source, first []byte) {
	var err error
	defer func() { c.endInput(err) }()
	c.input.small = append(make([]byte, 0, max(smallReadSize, len(first))), first...)
	next := useRest
	for err == nil || next == useRest {
		if next == awaitPeer {
			next, err = c.awaitInput(source)
		}
		var failure error
		next, failure = c.useInput(source, next == readMore && err == nil)
		if failure != nil {
			err = failure
		}
	}
}

func (c *Client) awaitInput(source Source) (next appetite, err error) {
	s := &c.input
	if len(s.small) == cap(s.small) {
		return readMore, nil
	}
	c.gateway.incoming.rest(c)
	count, err := source.Read(s.small[len(s.small):cap(s.small)])
	c.gateway.incoming.wake(c)
	s.small = s.small[:len(s.small)+count]
	if len(s.small) == cap(s.small) {
		return readMore, err
	}
	return useRest, err
}

// useInput passes on one batch's worth. With more, it first reads what else has arrived, if there is room.
func (c *Client) useInput(source Source, more bool) (next appetite, err error) {
	s := &c.input
	if c.holdsInput() {
		s.cramped = false
		c.awaitMemory(more)
	} else if more {
		c.tryMemory()
	}
	if s.large == nil {
		return c.useSmall(), nil
	}
	s.large = append(s.large, s.small...)
	s.small = s.small[:0]
	if more {
		more, err = s.fillLarge(source)
	}
	result := c.takeInput(s.large)
	c.keepLarge(result.used, more)
	switch {
	case c.endBatch(result):
		return useRest, err
	case more:
		return readMore, err
	default:
		return awaitPeer, err
	}
}

// useSmall needs no memory, so acknowledgements and short messages pass however much others hold.
func (c *Client) useSmall() appetite {
	s := &c.input
	if len(s.small) == 0 {
		return awaitPeer
	}
	result := c.takeInput(s.small)
	s.small = append(s.small[:0], s.small[result.used:]...)
	if c.endBatch(result) {
		return useRest
	}
	s.cramped = len(s.small) == cap(s.small)
	return awaitPeer
}

func (s *input) fillLarge(source Source) (filled bool, err error) {
	space := s.large[len(s.large):cap(s.large)]
	count, err := source.ReadReady(space)
	s.large = s.large[:len(s.large)+count]
	s.readSize = 2 * len(s.large)
	return count == len(space), err
}

// keepLarge drops the bytes that were used, and the room that the rest does not need.
func (c *Client) keepLarge(used int, busy bool) {
	s := &c.input
	before, rest := cap(s.large), s.large[used:]
	switch {
	case len(rest) <= cap(s.small)/2:
		s.small = append(s.small, rest...)
		pool.Bytes.Put(s.large)
		s.large = nil
	case !busy && 4*len(rest) <= before:
		s.large = resized(s.large, rest, len(rest))
	case used > 0:
		s.large = append(s.large[:0], rest...)
	}
	c.gateway.incoming.charge(c, cap(s.large)-before)
}

// holdsInput reports whether the client is inside a frame or a message that small does not hold.
func (c *Client) holdsInput() bool {
	return c.input.cramped || c.input.large != nil || c.input.stash != nil || c.intake.gatheredCharge.Load() > 0
}

// largeSize returns the capacity that large needs for the bytes at hand, and with more for a read as well.
func (s *input) largeSize(more bool) int {
	held := s.stash.unusedSize() + len(s.large)
	size := held + len(s.small)
	if more {
		size = max(size+minReadSize/4, min(max(s.readSize, minReadSize), maxReadSize))
	} else if held == 0 {
		return cap(s.large)
	}
	return max(bufferSize(size), cap(s.large))
}

// need returns by how much the client's memory must grow before its input can be used.
func (s *input) need(more bool) int {
	return s.largeSize(more) - cap(s.large) + s.stash.gatheredSize()
}

func (c *Client) tryMemory() {
	all := c.gateway.incoming
	if all.tryTake(c, c.input.need(true)) {
		c.input.growLarge(true)
	} else {
		all.trim()
	}
}

// awaitMemory brings back what is stashed, and makes room in large. A client that leaves loses its input instead.
func (c *Client) awaitMemory(more bool) {
	s, all := &c.input, c.gateway.incoming
	need := s.need(more)
	// A reader that would read on gives way to those in line, even if it has the room. One with a stash
	// always joins the line, since a crowd of those may wake at once.
	taken := (need == 0 && !more) || (s.stash == nil && all.tryTake(c, need))
	if !taken {
		s.readSize = 0
		s.starved.Store(true)
		taken = all.take(c, func() int { return s.need(more) })
		s.starved.Store(false)
	}
	if !taken {
		c.dropInput()
		return
	}
	s.growLarge(more)
	if s.stash != nil {
		c.restoreInput()
	}
}

func (s *input) growLarge(more bool) {
	if size := s.largeSize(more); size > cap(s.large) {
		s.large = resized(s.large, s.large, size)
	}
}

// dropInput is for a client that is leaving.
func (c *Client) dropInput() {
	s := &c.input
	c.gateway.incoming.charge(c, -cap(s.large))
	pool.Bytes.Put(s.large)
	s.large = nil
	s.small = s.small[:0]
	if s.stash != nil {
		s.stash.file.Remove()
		s.stash = nil
	}
	c.Locked(c.intake.abortAll)
}
