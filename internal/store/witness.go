package store

import (
	"encoding/binary"

	"github.com/towline-mq/towline/internal/store/disk"
)

const (
	witnessName = "synced"
	witnessSize = 8 + 8 + checksumSize
)

// witness is a file that says how far a member's journal was synced. Without
// it, damage to the last write or a shortened file would pass for a torn tail,
// and the member would vote as if it had never held those entries. It is
// written after the journal's sync, so any value that survives is true, and it
// needs no sync of its own.
type witness struct{ handle disk.File }

// note ignores a failure, which only leaves an earlier value.
func (w *witness) note(s *Store, synced position) {
	if w.handle == nil {
		handle, err := s.directory.Open(witnessName, disk.Create)
		if err != nil {
			return
		}
		w.handle = handle
	}
	order := binary.LittleEndian
	data := order.AppendUint64(order.AppendUint64(make([]byte, 0, witnessSize), synced.segment), uint64(synced.offset))
	_, _ = w.handle.WriteAt(order.AppendUint32(data, checksum(data)^placeMask(s.identity.salt(), 0)), 0)
}

func (w *witness) close() {
	if w.handle != nil {
		_ = w.handle.Close()
	}
}

// checkWitness returns damage if the journal ends before a place that was synced.
func (r *recovery) checkWitness() error {
	s, order := r.store, binary.LittleEndian
	var data [witnessSize]byte
	count, _ := s.readAt(witnessName, 0, data[:], 0)
	if count < witnessSize || order.Uint32(data[16:]) != checksum(data[:16])^placeMask(s.identity.salt(), 0) {
		return nil
	}
	if segment, offset := order.Uint64(data[:]), int64(order.Uint64(data[8:])); segment > r.at.segment || (segment == r.at.segment && offset > r.at.offset) {
		return s.damage(fileName(kindJournal, r.at.segment), r.at.offset, "the journal ends before entries that were synced")
	}
	return nil
}
