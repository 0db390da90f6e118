package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

const (
	opPut = iota + 1
	opDrop
	opAlias
	opPurge
)

// command is a record of the test machine. Durable ones are numbered from 1.
type command struct {
	Op       uint8
	Number   uint64
	ID, To   uint64
	Size     uint32
	BlobSize uint32
}

func (c command) encode() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, c)
	return data
}

// message says what a body must hold.
type message struct {
	Seed     uint64
	Size     uint32
	BlobSize uint32
	Volatile bool
}

func content(seed uint64, size uint32) []byte {
	data := make([]byte, size+8)
	random := rand.NewPCG(seed, uint64(size))
	for at := 0; at < int(size); at += 8 {
		binary.LittleEndian.PutUint64(data[at:], random.Uint64())
	}
	return data[:size]
}

// state is a set of messages, and the number of the last durable command.
type state struct {
	number   uint64
	messages map[uint64]message
}

func (s *state) apply(c command) {
	s.number = max(s.number, c.Number)
	switch c.Op {
	case opPut:
		s.messages[c.ID] = message{Seed: c.ID, Size: c.Size, BlobSize: c.BlobSize, Volatile: c.Number == 0}
	case opDrop:
		delete(s.messages, c.ID)
	case opAlias:
		s.messages[c.To] = s.messages[c.ID]
	case opPurge:
		clear(s.messages)
	}
}

type machine struct {
	state
	store        *Store
	lastSequence uint64
	applied      func()
}

func (m *machine) Apply(record Record) error {
	var c command
	if _, err := binary.Decode(record.Data, binary.LittleEndian, &c); err != nil {
		return err
	}
	if c.Number != 0 && c.Number != m.number+1 {
		return fmt.Errorf("command %d follows %d", c.Number, m.number)
	}
	if record.Sequence != 0 {
		if m.lastSequence++; record.Sequence != m.lastSequence {
			return fmt.Errorf("sequence %d is not %d", record.Sequence, m.lastSequence)
		}
	}
	switch c.Op {
	case opPut:
		if record.BodyID != c.ID || len(record.Body) != int(c.Size) || !bytes.Equal(record.Body, content(c.ID, c.Size)) {
			return fmt.Errorf("the record of message %d has another body", c.ID)
		}
	case opDrop:
		m.store.Release(c.ID)
	case opAlias:
		m.store.Alias(c.ID, c.To)
	case opPurge:
		for _, id := range m.ids() {
			m.store.Release(id)
		}
	}
	m.apply(c)
	return nil
}

func (m *machine) ids() []uint64 { return slices.Sorted(maps.Keys(m.messages)) }

func (m *machine) Finish() bool { return true }

func (m *machine) Applied() {
	if m.applied != nil {
		m.applied()
	}
}

type savedMessage struct {
	ID      uint64
	Message message
}

func (m *machine) Snapshot() func(io.Writer) error {
	saved := []savedMessage{{ID: m.number}}
	for _, id := range m.ids() {
		if !m.messages[id].Volatile {
			saved = append(saved, savedMessage{id, m.messages[id]})
		}
	}
	return func(writer io.Writer) error { return binary.Write(writer, binary.LittleEndian, saved) }
}

func (m *machine) Restore(reader io.Reader) error {
	var saved savedMessage
	err := binary.Read(reader, binary.LittleEndian, &saved)
	for m.number = saved.ID; err == nil; {
		if err = binary.Read(reader, binary.LittleEndian, &saved); err == nil {
			m.messages[saved.ID] = saved.Message
			m.store.Retain(saved.ID, 1)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// rig is a loaded store with the test machine.
type rig struct {
	*Store
	mutex   *sync.Mutex
	machine *machine
	lastID  uint64
	// history holds the durable commands appended so far, where it is kept.
	history []command
	number  uint64
}

const testSegment = minSegmentSize

func smallOptions(fs *simdisk.Disk) Options {
	return Options{
		FS: fs, Directory: "data", Random: rand.NewChaCha8([32]byte{}),
		SegmentSize: testSegment, CacheSize: 64 << 10, VolatileSize: 16 << 10,
	}
}

func load(options Options) (*rig, error) {
	mutex := new(sync.Mutex)
	options.Lock = mutex
	s, err := Open(options)
	if err != nil {
		return nil, err
	}
	m := &machine{store: s, state: state{messages: map[uint64]message{}}}
	if err := s.Load(m); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return &rig{Store: s, mutex: mutex, machine: m, number: m.number, lastID: s.highestID}, nil
}

func mustLoad(t testing.TB, options Options) *rig {
	t.Helper()
	r, err := load(options)
	must(t, err)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) submit(c command, blob *Blob, durable bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if durable {
		r.number++
		c.Number = r.number
		r.history = append(r.history, c)
	}
	if c.Op == opPut {
		r.AppendBody(c.encode(), c.ID, content(c.ID, c.Size), blob, durable)
	} else {
		r.Append(c.encode(), durable)
	}
	r.ApplyVolatile()
}

func (r *rig) put(size int, durable bool) uint64 {
	r.lastID++
	r.submit(command{Op: opPut, ID: r.lastID, Size: uint32(size)}, nil, durable)
	return r.lastID
}

func (r *rig) putBlob(size int, durable bool) (uint64, error) {
	blob, err := r.CreateBlob()
	if err != nil {
		return 0, err
	}
	r.lastID++
	if _, err = blob.Write(content(r.lastID, uint32(size))); err == nil {
		err = blob.Finish()
	}
	if err != nil {
		blob.Abort()
		return 0, err
	}
	r.submit(command{Op: opPut, ID: r.lastID, Size: 40, BlobSize: uint32(size)}, blob, durable)
	return r.lastID, nil
}

func (r *rig) drop(id uint64) { r.submit(command{Op: opDrop, ID: id}, nil, true) }

func (r *rig) pin(id uint64) Body {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.Pin(id)
}

func (r *rig) usage() Usage {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.Usage()
}

// settle flushes, and maintains for as long as the store asks for it.
func (r *rig) settle() error {
	if _, err := r.Flush(); err != nil {
		return err
	}
	for steps := 0; r.NeedsMaintenance(); steps++ {
		if steps > 10000 {
			return errors.New("maintenance never ends")
		}
		if _, err := r.Maintain(); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) rest() error {
	if err := r.settle(); err != nil {
		return err
	}
	r.Idle()
	return r.settle()
}

func verifyBody(body *Body, want message) error {
	data, err := body.Bytes()
	if err != nil {
		return err
	}
	// Lengths come first, since a forged record may want gigabytes.
	if len(data) != int(want.Size) || !bytes.Equal(data, content(want.Seed, want.Size)) || body.BlobSize() != int64(want.BlobSize) {
		return fmt.Errorf("message %d has another body", want.Seed)
	}
	if want.BlobSize == 0 {
		return nil
	}
	reader, err := body.OpenBlob()
	if err != nil {
		return err
	}
	data, err = io.ReadAll(reader)
	if err == nil && !bytes.Equal(data, content(want.Seed, want.BlobSize)) {
		err = fmt.Errorf("message %d has another blob", want.Seed)
	}
	return errors.Join(err, reader.Close())
}

// verify reads every message, and checks that the store holds no others.
func (r *rig) verify() error {
	for _, id := range r.machine.ids() {
		body := r.pin(id)
		err := verifyBody(&body, r.machine.messages[id])
		body.Release()
		if err != nil {
			return err
		}
	}
	if bodies := r.usage().Bodies; bodies != len(r.machine.messages) {
		return fmt.Errorf("the store has %d bodies for %d messages", bodies, len(r.machine.messages))
	}
	return nil
}
