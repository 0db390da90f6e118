package store

import (
	"errors"
	"io"
	"maps"
	"slices"
	"sync/atomic"
)

// Payload is a pinned entry of the replicated log, on its way to another member. It needs no lock.
type Payload struct {
	entry  logEntry
	buffer *buffer
}

// Pin keeps an entry readable until its Release. It fails if the log has since lost or replaced it.
func (r *Replica) Pin(index, term uint64) (payload Payload, found bool) {
	if index <= r.log.base || index > r.Last() || r.log.entries[index-r.log.base-1].term != term {
		return payload, false
	}
	payload.entry = r.log.entries[index-r.log.base-1]
	if index > r.Applied {
		payload.buffer = r.pending[index-r.Applied-1].buffer
		payload.buffer.references.Add(1)
	}
	payload.entry.file.pins.Add(1)
	for _, blob := range payload.entry.blobs {
		blob.pins.Add(1)
	}
	return payload, true
}

// Size returns the entry's bytes, without its blobs.
func (p *Payload) Size() int { return int(p.entry.length) }

// Read returns what Append takes, and the blobs that must arrive before it. It may read from the disk.
func (p *Payload) Read() (payload []byte, blobs []Cargo, err error) {
	f, offset, size := p.entry.file, int64(p.entry.offset), frameHeaderSize+int(p.entry.length)
	if p.buffer == nil {
		if p.buffer, err = f.store.fetch(f, offset, size-checksumSize); err != nil {
			return nil, nil, err
		}
	}
	block := p.buffer.bytes[offset-p.buffer.offset:][:size]
	payload = block[frameHeaderSize:]
	if !p.buffer.trusted {
		header, ok := decodeFrameHeader(block)
		if !ok || header.segment != f.number || header.offset != offset || header.sum != checksum(payload) {
			return nil, nil, f.store.damage(f.name(), offset, "an entry of the cluster's log fails its checksum")
		}
	}
	if payload = payload[stampSize:]; p.entry.roster {
		return payload[plainHeaderSize:], nil, nil
	}
	if len(p.entry.blobs) > 0 {
		for e := range entriesOf(payload) {
			if e.blob != 0 {
				blobs = append(blobs, Cargo{f.store, e.blob, e.blobLength})
			}
		}
	}
	return payload, blobs, nil
}

// Release ends the pin.
func (p *Payload) Release() {
	if p.buffer != nil {
		p.entry.file.store.cache.release(p.buffer)
	}
	p.entry.file.unpin()
	for _, blob := range p.entry.blobs {
		blob.unpin()
	}
	*p = Payload{}
}

// Cargo is a finished blob, which has the same number on every member.
type Cargo struct {
	store  *Store
	Number uint64
	Length int64
}

// Open must be called while the blob's Payload is pinned, or from Spread. The reader outlasts either.
func (c Cargo) Open() (*BlobReader, error) {
	return (&Body{blob: &file{store: c.store, kind: kindBlob, number: c.Number, length: c.Length}}).OpenBlob()
}

// Courier takes a leader's blobs to the other members ahead of their records,
// so that no entry waits behind one. It is called without the lock.
type Courier interface {
	// Spread returns once enough members hold the blob. An error refuses its message.
	Spread(Cargo) error
	// Recall says that no record will name the blob.
	Recall(number uint64)
}

// SetCourier must be called before Lead.
func (r *Replica) SetCourier(courier Courier) { r.courier = courier }

// Stage stores a blob from the leader, and holds it until an entry names it, the
// term changes or Unstage is called. It calls open only if the blob is not here
// yet, with the bytes that this and other blobs have yet to take, and an error from
// that refuses the blob. The caller must not hold the lock.
func (r *Replica) Stage(number uint64, length int64, open func(coming int64) (io.Reader, error)) error {
	s := r.store
	r.removing.Lock()
	s.lock.Lock()
	staged, claimed := r.staged[number]
	known := s.files.blobs[number]
	if !claimed {
		if r.staged[number] = known; known != nil {
			known.unapplied++
		}
	}
	s.lock.Unlock()
	r.removing.Unlock()
	if claimed && staged == nil {
		return errors.New("the same large message is still arriving on another connection")
	} else if known != nil {
		return nil
	}
	f, err := r.receiveBlob(number, length, open)
	s.lock.Lock()
	defer s.lock.Unlock()
	if delete(r.staged, number); err == nil {
		f.unapplied++
		r.staged[number], s.files.blobs[number] = f, f
	}
	return err
}

func (r *Replica) receiveBlob(number uint64, length int64, open func(coming int64) (io.Reader, error)) (*file, error) {
	arriving := &countdown{left: length, total: &r.coming}
	defer func() { r.coming.Add(-arriving.left) }()
	var err error
	if arriving.source, err = open(r.coming.Add(length)); err != nil {
		return nil, err
	}
	return r.store.copyBlob(number, fileName(kindBlob, number), arriving, length)
}

// countdown takes what is read from its source off a shared total.
type countdown struct {
	source io.Reader
	left   int64
	total  *atomic.Int64
}

func (c *countdown) Read(data []byte) (int, error) {
	count, err := c.source.Read(data)
	c.left -= int64(count)
	c.total.Add(-int64(count))
	return count, err
}

// Unstage ends the hold of Stage, if the blob has arrived.
func (r *Replica) Unstage(number uint64) {
	if blob := r.staged[number]; blob != nil {
		delete(r.staged, number)
		r.store.letGo(blob)
	}
}

// UnstageAll is Unstage for the blobs that an entry's payload names.
func (r *Replica) UnstageAll(payload []byte) {
	if len(r.staged) > 0 {
		for e := range entriesOf(payload) {
			r.Unstage(e.blob)
		}
	}
}

// ExpireStaged ends the holds that have lasted since its last call, in case a Recall was lost.
func (r *Replica) ExpireStaged() {
	for _, number := range r.stale {
		r.Unstage(number)
	}
	r.stale = slices.Collect(maps.Keys(r.staged))
}
