package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
)

// maxFences is how many ordering groups a producer can have fenced one by one.
// Past it, all are.
const maxFences = 1024

// fences keeps a refused send from leaving a hole in its ordering group. The
// broker cannot tell which later sends were made in ignorance of the refusal,
// so it refuses them all, until the refused message itself comes again.
type fences struct {
	groups map[fenceKey]fence
	all    *broker.Error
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

func fenceKeyOf(send *submission) fenceKey { return fenceKey{send.address, string(send.Ordering)} }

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
	if len(send.Ordering) == 0 {
		return
	}
	key := fenceKeyOf(send)
	if earlier, found := f.groups[key]; found && earlier.serial < send.serial {
		return
	}
	if len(f.groups) >= maxFences {
		if f.all == nil {
			f.all = broker.Refuse(broker.OutOfOrder, "sends in more than %d ordering groups were refused (%s): reopen the producer", maxFences, cause)
		}
		return
	}
	if f.groups == nil {
		f.groups = map[fenceKey]fence{}
	}
	raised := fence{serial: send.serial, cause: cause}
	raised.fingerprint, raised.recognisable = fingerprintOf(send, view)
	f.groups[key] = raised
}

func (f *fences) check(send *submission, view *message.View) *broker.Error {
	if len(f.groups) == 0 && f.all == nil || len(send.Ordering) == 0 {
		return nil
	}
	raised, found := f.groups[fenceKeyOf(send)]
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
	return broker.Refuse(broker.OutOfOrder, "an earlier message of the ordering group %q was refused (%s): %s", send.Ordering, raised.cause, remedy)
}

// lift is called with each send that is accepted.
func (f *fences) lift(send *submission) {
	if len(f.groups) == 0 || len(send.Ordering) == 0 || send.Transaction != nil {
		return
	}
	if key := fenceKeyOf(send); f.groups[key].serial < send.serial {
		delete(f.groups, key)
	}
}
