package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/queue"
)

// A supplement is state of the last destination's messages for which blockMessages has no place. It is
// a kind and fields at the end of a repeated blockCounter, where a reader that does not know it passes over it.
const (
	supplementRemarks    = 1 // for each message, its position and its remarks
	supplementFinalMarks = 2 // positions
)

type remarkedMessage struct {
	position uint64
	remarks  *queue.Remarks
}

func (w *blockWriter) beginSupplement(kind uint64) encoder {
	return w.begin(blockCounter).number(w.lastID).number(kind)
}

func (w *blockWriter) writeRemarks(remarked []remarkedMessage) {
	for len(remarked) > 0 {
		block := w.beginSupplement(supplementRemarks)
		for ; len(remarked) > 0 && len(block) < blockSize; remarked = remarked[1:] {
			block = block.number(remarked[0].position).remarks(remarked[0].remarks)
		}
		w.write(block)
	}
}

func (w *blockWriter) writeFinalMarks(positions []uint64) {
	const positionsInABlock = 4096
	for chunk := range slices.Chunk(positions, positionsInABlock) {
		w.write(w.beginSupplement(supplementFinalMarks).positions(chunk))
	}
}

func restoreSupplement(fields *decoder, target *queue.Queue) {
	switch fields.number() {
	case supplementRemarks:
		for len(fields.rest) > 0 {
			target.RestoreRemarks(fields.number(), fields.remarks())
		}
	case supplementFinalMarks:
		for position := range fields.positions {
			target.SetFinalMark(position)
		}
	}
}
