package ordered

import "unsafe"

// Orphaned returns about the bytes that a snapshot of the table alone keeps alive: the
// leaves that the table has copied since, in order to change them.
func (t *Table[V]) Orphaned(snapshot *Table[V]) int64 {
	var value V
	// The count may have wrapped, which the subtraction undoes.
	entries := min(int64(t.copied-snapshot.copied), int64(snapshot.length))
	return entries * int64(4+unsafe.Sizeof(value))
}
