package store

import (
	"errors"
	"io"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

// idleMachine keeps nothing.
type idleMachine struct{}

func (idleMachine) Restore(io.Reader) error         { return nil }
func (idleMachine) Apply(Record) error              { return nil }
func (idleMachine) Finish() bool                    { return true }
func (idleMachine) Applied()                        {}
func (idleMachine) Snapshot() func(io.Writer) error { return func(io.Writer) error { return nil } }

func memberOnVolume(t *testing.T, capacity int64) *Store {
	t.Helper()
	volume := simdisk.New(1)
	volume.SetCapacity(capacity)
	load := func() *Store {
		s, err := Open(Options{FS: volume, Directory: "data", Member: true})
		if err == nil {
			err = s.Load(idleMachine{})
		}
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	founder := load()
	if err := errors.Join(founder.Found(1, "a", []byte("{}")), founder.Close()); err != nil {
		t.Fatal(err)
	}
	s := load()
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestEntriesThatFitCanBeWrittenHoweverLateTheWriterComes(t *testing.T) {
	const capacity, size = 4 << 20, 30 << 10
	s := memberOnVolume(t, capacity)
	log, taken := s.Replica(), 0
	for ; log.Fits(size) && taken < 2*capacity; taken += size {
		log.Append(1, log.Last()+1, 1, true, make([]byte, size))
		s.measureVolume()
	}
	if err := log.Write(); err != nil || taken < capacity/4 {
		t.Fatalf("after %d bytes: %v", taken, err)
	}
	if log.Fits(capacity / 4) {
		t.Error("what has been written since the volume was measured counts as free")
	}
	if err := log.Shortage(size); !errors.Is(err, errVolumeFull) {
		t.Errorf("the cause is %v", err)
	}
}
