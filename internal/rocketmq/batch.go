package rocketmq

import "encoding/binary"

// Entry is one message of a batch.
type Entry struct {
	Flag             int32
	Body, Properties []byte
}

// entryOverhead is the size (4), two unused numbers (8), the flag (4), and the lengths of the body (4) and the properties (2).
const entryOverhead = 22

// NextEntry reads the entry that starts a batch's body, and returns what follows it.
func NextEntry(batch []byte) (entry Entry, rest []byte, err error) {
	in := cursor{rest: batch}
	size := in.int32()
	in.int64()
	entry.Flag = in.int32()
	entry.Body = in.take(int(in.int32()))
	entry.Properties = in.take(int(in.uint16()))
	if in.short || int(size) != len(batch)-len(in.rest) {
		return Entry{}, nil, malformed("the lengths in an entry of a batch do not add up")
	}
	return entry, in.rest, nil
}

// Append appends the entry to a batch's body.
func (e Entry) Append(batch []byte) []byte {
	batch = appendInt32(batch, int32(entryOverhead+len(e.Body)+len(e.Properties)))
	batch = appendInt32(appendInt64(batch, 0), e.Flag)
	batch = append(appendInt32(batch, int32(len(e.Body))), e.Body...)
	return append(binary.BigEndian.AppendUint16(batch, uint16(len(e.Properties))), e.Properties...)
}
