package stompfront

import (
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/pool"
	"github.com/towline-mq/towline/internal/stomp"
)

// scratch is the room in which a MESSAGE's headers are made. It is pooled, so that a connection that is
// idle or blocked keeps nothing of its last message.
type scratch struct {
	view    message.View
	head    message.Head
	headers stomp.Headers
}

// scratchPool lends slices of one, and leaves them uncleared so that their room is used again.
var scratchPool pool.Slices[scratch]

func (all *subscriptions) takeScratch() *scratch {
	if all.scratch == nil {
		all.scratch = scratchPool.Get(1)[:1]
	}
	return &all.scratch[0]
}

func (all *subscriptions) giveUpScratch() {
	if all.scratch != nil {
		scratchPool.Put(all.scratch)
		all.scratch = nil
	}
}
