package offline

import (
	"encoding/binary"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// The part of the disk format that salvage must know in order to mend a
// history. internal/engine/record.go and checkpoint.go define it, and never
// change a layout.
const (
	recordStart    = 1
	recordStop     = 2
	recordCreate   = 3
	recordDelete   = 4
	recordPublish  = 6
	recordStage    = 7
	recordCommit   = 8
	recordDiscard  = 9
	recordRemove   = 10
	recordMove     = 14
	recordTransfer = 15
	recordForward  = 18

	blockDestination = 2
	blockStaged      = 5

	hasExpiry   = 1 << 5
	hasGroup    = 1 << 6
	hasOrdering = 1 << 7
	hasAttempts = 1 << 8
	hasOrigin   = 1 << 9
)

// fields reads a record, and gives zeros past its end. The engine, which reads
// it next, is the judge of its form.
type fields []byte

func (f *fields) number() uint64 {
	value, length := binary.Uvarint(*f)
	if length <= 0 {
		*f = nil
		return 0
	}
	*f = (*f)[length:]
	return value
}

func (f *fields) bytes() []byte {
	length := min(f.number(), uint64(len(*f)))
	value := (*f)[:length]
	*f = (*f)[length:]
	return value
}

// skip passes over a layout, in which n is a number and t a text.
func (f *fields) skip(layout string) {
	for _, kind := range layout {
		if kind == 'n' {
			f.number()
		} else {
			f.bytes()
		}
	}
}

// targets reads a publication, and appends the destinations that it enters.
func (f *fields) targets(targets []uint64) []uint64 {
	flags := f.number()
	f.skip("nnn")
	for _, part := range [...]struct {
		flag   uint64
		layout string
	}{{hasExpiry, "n"}, {hasGroup, "t"}, {hasOrdering, "t"}, {hasAttempts, "nnnnnn"}, {hasOrigin, "ttnntt"}} {
		if flags&part.flag != 0 {
			f.skip(part.layout)
		}
	}
	if f.skip("n"); f.number() != 0 {
		f.skip("nt")
	}
	for count := f.number(); count > 0 && len(*f) > 0; count-- {
		targets = append(targets, f.number()>>1)
	}
	return targets
}

// lanes reads a forward record, and appends the destinations that its messages enter.
func (f *fields) lanes(lanes []uint64) []uint64 {
	f.skip("nnn")
	for count := f.number(); count > 0 && len(*f) > 0; count-- {
		lanes = append(lanes, f.number())
		f.skip("t")
	}
	return lanes
}

func record(numbers ...uint64) (data []byte) {
	for _, each := range numbers {
		data = binary.AppendUvarint(data, each)
	}
	return data
}

// createQueue leaves empty the seven fields that follow the name.
func createQueue(id uint64, name string) []byte {
	data := appendText(record(recordCreate, id, uint64(broker.Queue)), []byte(name))
	return append(data, make([]byte, 7)...)
}

func removeDamaged(destination, position uint64) []byte {
	return append(binary.AppendVarint(record(recordRemove, destination, uint64(queue.Damaged), 1), int64(position)), 0)
}
