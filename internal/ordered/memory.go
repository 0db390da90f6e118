package ordered

import "unsafe"

// What a leaf takes besides its entries, and what a branch takes, in bytes.
const (
	leafBytes   = 64
	branchBytes = 16
)

// Memory returns the bytes that the entries take, with the unused room among
// them. It is 0 for an empty table, and leaves out Spare.
func (t *Table[V]) Memory() int64 {
	return int64(t.slots)*slotBytes[V]() + int64(len(t.branches))*(leafBytes+branchBytes)
}

// Spare returns the bytes that are kept from deleted entries, so that a table
// which fills and empties allocates nothing.
func (t *Table[V]) Spare() int64 {
	if t.spare == nil {
		return 0
	}
	return leafBytes + int64(cap(t.spare.offsets))*slotBytes[V]() + int64(cap(t.branches)-len(t.branches))*branchBytes
}

// Trim gives back the Spare.
func (t *Table[V]) Trim() {
	t.spare = nil
	if t.length == 0 {
		t.branches = nil
	}
}

func slotBytes[V any]() int64 {
	var value V
	return int64(unsafe.Sizeof(uint32(0)) + unsafe.Sizeof(value))
}
