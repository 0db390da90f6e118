package gateway

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
)

// selectorSize is a Selector without its filter and its text.
const selectorSize = 96

// Selector is a filter for pulls.
type Selector struct {
	client *Client
	filter *filter.Filter // nil takes every message
	size   int
	// rarity is about how many messages its pulls have looked at for each that it took.
	rarity   int
	released bool
}

// Compile returns a selector, which is charged to the client with one copy of its text until it is released.
func (c *Client) Compile(text, dialect string) (*Selector, *broker.Error) {
	compiled, charged, refusal := c.compiler.compile(text, dialect)
	if refusal != nil {
		return nil, refusal
	}
	c.compiler.release(charged)
	s := &Selector{client: c, filter: compiled, size: selectorSize + int(charged), rarity: 1}
	if refusal := c.Reserve(s.size); refusal != nil {
		return nil, refusal
	}
	return s, nil
}

// Release ends the pulls that use the selector, without a message and where they began. So none goes on
// past messages by a filter that its client has replaced.
func (s *Selector) Release() {
	s.released = true
	s.client.Unreserve(s.size)
	if all := s.client.pulls; all != nil {
		for each := range all.held {
			if each.Selector == s {
				all.end(each)
			}
		}
	}
}
