package stompfront

import (
	"sync"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/stomp"
)

// scratch is the room in which a MESSAGE's headers are made. It is pooled, so that a connection that is
// idle or blocked keeps nothing of its last message.
type scratch struct {
	view    message.View
	head    message.Head
	headers stomp.Headers
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func (all *subscriptions) takeScratch() *scratch {
	if all.scratch == nil {
		all.scratch, _ = scratchPool.Get().(*scratch)
	}
	return all.scratch
}

func (all *subscriptions) giveUpScratch() {
	if all.scratch != nil {
		scratchPool.Put(all.scratch)
		all.scratch = nil
	}
}
