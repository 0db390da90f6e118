package gateway

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/pool"
	"github.com/towline-mq/towline/internal/store"
)

// stash is a resting reader's input on disk: what its unfinished messages have gathered, and then the
// bytes that the front end has not used. All of it comes back before the next input is parsed.
type stash struct {
	file     *store.Stash
	messages []stashedMessage
	unused   int
}

type stashedMessage struct {
	producer *Producer
	assembly *assembly
	size     int
}

// unusedSize and gatheredSize are 0 for a nil stash.
func (s *stash) unusedSize() int {
	if s == nil {
		return 0
	}
	return s.unused
}

func (s *stash) gatheredSize() (size int) {
	if s != nil {
		for _, each := range s.messages {
			size += bufferSize(each.size)
		}
	}
	return size
}

// stashInput runs on another reader's goroutine, or on the client's own. A client whose input has room
// neither in memory nor on disk is expelled.
func (c *Client) stashInput() {
	s := &c.input
	if s.stash != nil {
		return
	}
	made := new(stash)
	var parts, buffers [][]byte
	c.Locked(func() {
		for each := range c.intake.receiving {
			if m := each.assembly; len(m.wire) > 0 {
				made.messages = append(made.messages, stashedMessage{each, m, len(m.wire)})
				parts = append(parts, m.wire)
				buffers = append(buffers, m.buffer)
			}
			each.stashAssembly()
		}
	})
	if s.large != nil {
		made.unused = len(s.large)
		parts = append(parts, s.large)
		buffers = append(buffers, s.large)
	}
	var err error
	if len(parts) > 0 {
		made.file, err = c.options.Core.Stash(parts)
	}
	if made.file != nil {
		s.stash = made
	}
	c.gateway.incoming.charge(c, -cap(s.large))
	s.large = nil
	for _, each := range buffers {
		pool.Bytes.Put(each)
	}
	c.Locked(func() {
		c.failStash(err)
		c.recount()
	})
}

// stashAssembly gives up the bytes of the unfinished message.
func (p *Producer) stashAssembly() {
	m := p.assembly
	if len(m.wire) > 0 {
		m.stashed = true
		m.wire = nil
		m.buffer = nil
	}
	p.countGathered()
}

// restoreInput follows the charge for all that is stashed, with room in large for its part.
func (c *Client) restoreInput() {
	s := &c.input
	from := s.stash
	s.stash = nil
	parts := make([][]byte, len(from.messages))
	for index, each := range from.messages {
		parts[index] = pool.Bytes.Get(each.size)[:each.size]
	}
	if from.unused > 0 {
		s.large = s.large[:from.unused]
		parts = append(parts, s.large)
	}
	err := from.file.Read(parts)
	from.file.Remove()
	c.Locked(func() {
		c.failStash(err)
		for index, each := range from.messages {
			if err == nil && each.producer.assembly == each.assembly {
				each.producer.restoreAssembly(parts[index])
			}
		}
		c.recount()
	})
	c.gateway.incoming.charge(c, -from.gatheredSize())
}

func (p *Producer) restoreAssembly(gathered []byte) {
	m := p.assembly
	m.stashed = false
	m.wire = gathered
	// Only a message that still gathers has a buffer. Any other has just its head, or no use for more.
	if m.upload == nil && m.fault == nil && !m.headless {
		m.buffer = gathered
	}
	p.countGathered()
}

func (c *Client) failStash(err error) {
	if err != nil && !c.life.leaving {
		cause := broker.Refuse(errStoring(err).Code, "a partly received message has room neither in memory (limits.memory) nor on disk: %v", err)
		c.LogFailure(cause, false)
		c.Expel(cause)
	}
}
