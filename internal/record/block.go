package record

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/topology"
)

// BlockKind is the first byte of a checkpoint's block. A checkpoint is a series
// of blocks, each stored as a text.
type BlockKind byte

// The kinds. Keys, messages, hops and supplements belong to the last BlockDestination.
const (
	BlockCounter     BlockKind = 1 // Counter
	BlockDestination BlockKind = 2 // as Create
	BlockKeys        BlockKind = 3 // duplicate keys, oldest first, 16 bytes each
	BlockMessages    BlockKind = 4 // descriptions, in order
	BlockStaged      BlockKind = 5 // as Stage
	BlockEnd         BlockKind = 6
	BlockHops        BlockKind = 7 // for each, a distance in position, and a hop with no trail if that is the one before
	BlockAdvert      BlockKind = 8 // as Advert
	BlockSeries      BlockKind = 9 // Series

	// These need format 2.

	BlockPrepared    BlockKind = 21 // as Prepare
	BlockDecisions   BlockKind = 22 // decisions, oldest first
	BlockHeuristic   BlockKind = 23 // Heuristic
	BlockReceivers   BlockKind = 24 // as BlockDecisions, with the name of each Receiver
	BlockRetained    BlockKind = 25 // see CheckpointWriter.Retained
	BlockCursors     BlockKind = 26 // as Cursors, and a broker
	BlockProvenances BlockKind = 28 // see CheckpointWriter.Provenances
	BlockRewindPart  BlockKind = 29 // as RewindPart
)

const (
	// BlockSize is the size at which a list is continued in another block.
	BlockSize = 64 << 10
	// No block is larger than the longest filter or the widest fan-out.
	maxBlockSize = 256 << 20
)

// ReadBlock returns a checkpoint's next block, which is not empty, in buffer if that has room.
func ReadBlock(input *bufio.Reader, buffer []byte) (kind BlockKind, block []byte, err error) {
	length, err := binary.ReadUvarint(input)
	if err != nil {
		return 0, nil, err
	}
	if length == 0 || length > maxBlockSize {
		return 0, nil, fmt.Errorf("a block claims %d bytes", length)
	}
	block = slices.Grow(buffer[:0], int(length))[:length]
	if _, err := io.ReadFull(input, block); err != nil {
		return 0, nil, err
	}
	return BlockKind(block[0]), block, nil
}

// AppendBlock writes a block as ReadBlock reads it.
func AppendBlock(buffer, block []byte) []byte { return encoder(buffer).bytes(block) }

// Counter is a BlockCounter: the last id given out, and optionally a supplement.
//
// A supplement is state of messages for which a description has no place: its kind
// and its fields. It follows a repeated counter, where the first release passes over it.
type Counter struct {
	LastID     uint64
	Remarks    []Remarked
	FinalMarks Spans
	Audits     []Audited
}

// Remarked is a message that consumers have said something of.
type Remarked struct {
	Position uint64
	Remarks  *queue.Remarks
}

const (
	supplementRemarks    = 1 // for each message, its position and its remarks
	supplementFinalMarks = 2 // positions
	supplementAudits     = 3 // for each producer, its 16 bytes and its sequences; of no destination
)

func (c *Counter) Decode(block []byte) error {
	d := fieldsOf(block)
	*c = Counter{LastID: d.number()}
	if !d.more() {
		return d.err
	}
	switch d.number() {
	case supplementRemarks:
		for d.more() {
			c.Remarks = append(c.Remarks, Remarked{Position: d.number(), Remarks: d.remarks()})
		}
	case supplementFinalMarks:
		c.FinalMarks = d.spans(nil)
	case supplementAudits:
		for d.more() {
			c.Audits = append(c.Audits, Audited{Producer: broker.ProducerID(d.broker()), Sequences: d.spans(nil)})
		}
	}
	return d.err
}

// EachKey visits the keys of a BlockKeys.
func EachKey(block []byte, visit func(DuplicateKey)) error {
	d := fieldsOf(block)
	if len(d.rest())%len(DuplicateKey{}) != 0 {
		return ErrShort
	}
	for key := range slices.Chunk(d.rest(), len(DuplicateKey{})) {
		visit(DuplicateKey(key))
	}
	return d.err
}

// EachMessage visits the messages of a BlockMessages. visit must neither keep nor change its argument.
func EachMessage(block []byte, visit func(*queue.Message)) error {
	d := fieldsOf(block)
	var each queue.Message
	for d.more() {
		previous := predecessorOf(&each)
		each = queue.Message{}
		d.description(&each, previous)
		if d.err == nil {
			each.Durable = true
			visit(&each)
		}
	}
	return d.err
}

// EachHop visits the hops of a BlockHops that have a trail.
func EachHop(block []byte, known Trails, visit func(position uint64, hop Hop)) error {
	d := fieldsOf(block)
	var position uint64
	var previous *topology.Trail
	for d.more() {
		position += d.number()
		each := d.hop(known)
		if each.Trail == nil {
			each.Trail = previous
		}
		previous = each.Trail
		if d.err == nil && each.Trail != nil {
			visit(position, each)
		}
	}
	return d.err
}
