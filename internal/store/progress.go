package store

// checkpointProgress reports how far the checkpoint has been read.
type checkpointProgress struct{ pieces *pieceReader }

func (p checkpointProgress) Read(target []byte) (int, error) {
	if s := p.pieces.store; s.progress != nil {
		s.progress("checkpoint", p.pieces.offset, s.upkeep.savedSize)
	}
	return p.pieces.Read(target)
}

// journalProgress returns a function that reports how far the tail has been
// replayed. Segments are preallocated, so the replay ends short of the total.
func (r *recovery) journalProgress() (report func()) {
	if r.store.progress == nil {
		return func() {}
	}
	starts, total := map[uint64]int64{}, -r.at.offset
	for number := r.at.segment; r.segments[number] != nil; number++ {
		starts[number] = total
		total += r.segments[number].size
	}
	return func() { r.store.progress("journal", starts[r.at.segment]+r.at.offset, total) }
}
