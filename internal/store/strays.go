package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
)

const reasonStray = "only the checkpoint said which messages these bytes belong to"

// gatherStrays offers the machine the bodies that only the lost checkpoint could
// place, and notes what is left over.
func (x *Examination) gatherStrays(r *recovery, machine Survivor) error {
	for _, pack := range slices.SortedFunc(maps.Values(r.packs), func(a, b *file) int { return cmp.Compare(a.number, b.number) }) {
		if err := cmp.Or(x.ctx.Err(), x.gatherPack(pack, machine)); err != nil {
			return err
		}
	}
	for _, blob := range x.files.blobs {
		// A blob has a length once a record has named it.
		if size := blob.readable.Load(); size > 0 && blob.length == 0 {
			x.note(Damage{File: blob.name(), Length: size, Reason: reasonStray, Unreadable: true})
		}
	}
	return nil
}

func (x *Examination) gatherPack(pack *file, machine Survivor) error {
	contents := make([]byte, pack.readable.Load())
	if _, err := x.readAt(pack.name(), 0, contents, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	leave := func(from, to int) {
		x.note(Damage{File: pack.name(), Offset: int64(from), Length: int64(to - from), Reason: reasonStray, Unreadable: true})
	}
	for start, end := 0, bodyEnd(contents, pack.number, 0); start < len(contents); {
		// A checksum can match too early by chance, so an end counts only if a body follows it.
		next := end
		if end > 0 && end < len(contents) {
			next = bodyEnd(contents, pack.number, end)
		}
		if next == 0 {
			leave(start, len(contents))
			break
		}
		e := entry{id: x.highestID + 1, body: contents[start+checksumSize : end]}
		var err error
		if e.data, err = machine.Adopt(e.id, e.body); e.data != nil {
			err = x.apply(&e, 0, pack, int64(end))
		} else {
			leave(start, end)
		}
		if err != nil {
			return err
		}
		start, end = end, next
	}
	return nil
}

// bodyEnd returns where the checksum at start first fits the bytes after it, or 0.
// A pack stores no lengths.
func bodyEnd(contents []byte, number uint64, start int) int {
	if len(contents)-start <= checksumSize {
		return 0
	}
	wanted, sum := ^(binary.LittleEndian.Uint32(contents[start:]) ^ placeMask(number, int64(start))), ^uint32(0)
	for at := start + checksumSize; at < len(contents); at++ {
		if sum = castagnoli[byte(sum)^contents[at]] ^ sum>>8; sum == wanted {
			return at + 1
		}
	}
	return 0
}
