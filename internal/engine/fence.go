package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
)

const (
	// maxFences is how many ordering groups a producer can have fenced one by one.
	// Past it, or past its client's share of the memory, all are.
	maxFences = 1024
	// fenceBytes is about the memory of a fence without its texts.
	fenceBytes = 192
)

// fences keeps a refused send from leaving a hole in its ordering group. The
// broker cannot tell which later sends were made in ignorance of the refusal,
// so it refuses them all, until the refused message itself comes again.
type fences struct {
	groups map[fenceKey]fence
	all    *broker.Error
	// memory is what the groups have been charged.
	memory int64
}

// fenceKey has a name and no kind, since a send can be refused before that is known.
type fenceKey struct{ name, group string }

type fence struct {
	serial      uint64
	cause       *broker.Error
	fingerprint uint64
	// A message that is malformed, or was refused before all of it had come, cannot be recognised.
	recognisable bool
	// kind is that of the key's name, as far as it is known.
	kind broker.Kind
}

func fenceMemory(key fenceKey, cause *broker.Error) int64 {
	return fenceBytes + int64(len(key.name)+len(key.group)+len(cause.Text))
}

// chargeFences counts fences with the blocked sends, as what a client's sends have left behind.
func (c *Client) chargeFences(change int64) {
	c.fenceMemory += change
	c.Account.Add(budget.Blocked, change)
}

func (f *fences) raise(key fenceKey, raised fence, of *Producer) {
	if earlier, found := f.groups[key]; found && earlier.serial < raised.serial {
		return
	}
	client, cause := of.client, raised.cause
	f.remove(key, client)
	if refusal := f.checkRoom(of, fenceMemory(key, cause), cause); refusal != nil {
		f.all = cmp.Or(f.all, refusal)
		return
	}
	if f.groups == nil {
		f.groups = map[fenceKey]fence{}
	}
	f.groups[key] = raised
	f.charge(client, fenceMemory(key, cause))
}

// checkRoom returns the fence for all groups, if one more cannot have its own. The first always can.
func (f *fences) checkRoom(of *Producer, size int64, cause *broker.Error) *broker.Error {
	switch {
	case of.closed || of.client.gone:
		return errFencedByClose
	case len(f.groups) >= maxFences:
		return broker.Refuse(broker.OutOfOrder, "sends in more than %d ordering groups were refused (%s): reopen the producer", maxFences, cause)
	case len(f.groups) > 0 && of.client.Account.Room(budget.Blocked) < size:
		return broker.Refuse(broker.OutOfOrder, "sends in more ordering groups were refused than limits.memory lets the broker remember (%s): reopen the producer", cause)
	default:
		return nil
	}
}

var errFencedByClose = broker.Refuse(broker.OutOfOrder, "an earlier message in an ordering group was refused, and the producer has closed")

func (f *fences) charge(client *Client, change int64) {
	// A client that has left has been credited with all its fences.
	if !client.gone {
		f.memory += change
		client.chargeFences(change)
	}
}

func (f *fences) remove(key fenceKey, client *Client) {
	removed, found := f.groups[key]
	if !found {
		return
	}
	f.charge(client, -fenceMemory(key, removed.cause))
	delete(f.groups, key)
	if len(f.groups) == 0 {
		f.groups = nil
	}
}

// release replaces the fences of a producer that closes by one for all groups.
func (f *fences) release(client *Client) {
	if len(f.groups) > 0 {
		f.charge(client, -f.memory)
		*f = fences{all: errFencedByClose}
	}
}
