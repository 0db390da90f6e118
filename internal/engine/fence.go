package engine

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/message"
)

const (
	// maxFences is how many ordering groups a producer can have fenced one by one.
	// Past it, or past its client's share of the memory, all are.
	maxFences = 1024
	// fenceBytes is about the memory of a fence without its texts.
	fenceBytes = 192
	// fenceKeyBytes is about the memory of a key with a short name.
	fenceKeyBytes = 64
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
}

func fenceMemory(key fenceKey, cause *broker.Error) int64 {
	return fenceBytes + int64(len(key.name)+len(key.group)+len(cause.Text))
}

// chargeFences counts fences with the blocked sends, as what a client's sends have left behind.
func (c *Client) chargeFences(change int64) {
	c.fenceMemory += change
	c.Account.Add(budget.Blocked, change)
}

func (s *submission) isOrdered() bool { return len(s.Ordering) > 0 || s.partFences != nil }

// fenceKeys yields the ordering groups in which a send takes a place.
func (s *submission) fenceKeys(yield func(fenceKey) bool) {
	if s.partFences != nil {
		slices.Values(s.partFences)(yield)
	} else if len(s.Ordering) > 0 {
		yield(fenceKey{s.address, string(s.Ordering)})
	}
}

func fingerprintOf(send *submission, view *message.View) (fingerprint uint64, known bool) {
	var body uint64
	if send.Blob != nil {
		body = send.Blob.Digest()
	} else if send.Size != int64(len(send.Wire)) {
		return 0, false
	}
	if view.Reset(send.Wire) != nil {
		return 0, false
	}
	return view.Fingerprint() ^ body, true
}

func (f *fences) raise(send *submission, cause *broker.Error, view *message.View) {
	if !send.isOrdered() {
		return
	}
	raised := fence{serial: send.serial, cause: cause}
	raised.fingerprint, raised.recognisable = fingerprintOf(send, view)
	for key := range send.fenceKeys {
		f.raiseAt(key, raised, send.producer)
	}
}

func (f *fences) raiseAt(key fenceKey, raised fence, of *Producer) {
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

func (f *fences) check(send *submission, view *message.View) *broker.Error {
	if len(f.groups) == 0 && f.all == nil {
		return nil
	}
	for key := range send.fenceKeys {
		if refusal := f.checkAt(key, send, view); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (f *fences) checkAt(key fenceKey, send *submission, view *message.View) *broker.Error {
	raised, found := f.groups[key]
	if !found || raised.serial > send.serial {
		return f.all
	}
	if fingerprint, known := fingerprintOf(send, view); known && raised.recognisable && fingerprint == raised.fingerprint {
		return nil
	}
	remedy := "reopen the producer"
	if raised.recognisable {
		remedy = "send that one again, or " + remedy
	}
	return broker.Refuse(broker.OutOfOrder, "an earlier message of the ordering group %q was refused (%s): %s", key.group, raised.cause, remedy)
}

// lift is called with each send that is accepted.
func (f *fences) lift(send *submission) {
	if len(f.groups) == 0 || send.Transaction != nil {
		return
	}
	for key := range send.fenceKeys {
		if f.groups[key].serial < send.serial {
			f.remove(key, send.producer.client)
		}
	}
}
