package record

import (
	"io"
	"iter"
	"slices"

	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/topology"
)

// CheckpointWriter writes a checkpoint's blocks. After a failed write it writes
// nothing more, and End returns the error.
type CheckpointWriter struct {
	output io.Writer
	lastID uint64
	err    error

	block, length encoder
}

// BeginCheckpoint starts a checkpoint with the last id that was given out.
func BeginCheckpoint(output io.Writer, lastID uint64) *CheckpointWriter {
	w := &CheckpointWriter{output: output, lastID: lastID}
	w.write(w.begin(BlockCounter).number(lastID))
	return w
}

// End finishes the checkpoint.
func (w *CheckpointWriter) End() error {
	w.write(w.begin(BlockEnd))
	return w.err
}

// Failed reports whether the output has failed, so that the rest may be left out.
func (w *CheckpointWriter) Failed() bool { return w.err != nil }

func (w *CheckpointWriter) begin(kind BlockKind) encoder { return append(w.block[:0], byte(kind)) }

func (w *CheckpointWriter) beginSupplement(kind uint64) encoder {
	return w.begin(BlockCounter).number(w.lastID).number(kind)
}

func (w *CheckpointWriter) write(block encoder) {
	w.block = block
	w.length = w.length[:0].number(uint64(len(block)))
	for _, part := range [...]encoder{w.length, block} {
		if w.err == nil {
			_, w.err = w.output.Write(part)
		}
	}
}

// Destination writes a definition and its duplicate keys. A queue's Messages, FinalMarks and Hops follow it.
func (w *CheckpointWriter) Destination(definition *Definition, keys []DuplicateKey) {
	w.write(w.begin(BlockDestination).definition(definition))
	for chunk := range slices.Chunk(keys, BlockSize/len(DuplicateKey{})) {
		block := w.begin(BlockKeys)
		for _, key := range chunk {
			block = append(block, key[:]...)
		}
		w.write(block)
	}
}

// Messages writes a queue's messages, in order, and then their remarks.
func (w *CheckpointWriter) Messages(messages iter.Seq[*queue.Message]) {
	var previous predecessor
	var remarked []Remarked
	block := w.begin(BlockMessages)
	for each := range messages {
		if each.Attempts.Remarks != nil {
			remarked = append(remarked, Remarked{each.Position, each.Attempts.Remarks})
		}
		block = block.description(each, previous)
		previous = predecessorOf(each)
		if len(block) < BlockSize {
			continue
		}
		w.write(block)
		if w.err != nil {
			return
		}
		block = w.begin(BlockMessages)
		previous = predecessor{}
	}
	w.write(block)
	w.writeRemarks(remarked)
}

func (w *CheckpointWriter) writeRemarks(remarked []Remarked) {
	for len(remarked) > 0 {
		block := w.beginSupplement(supplementRemarks)
		for len(remarked) > 0 && len(block) < BlockSize {
			block = block.number(remarked[0].Position).remarks(remarked[0].Remarks)
			remarked = remarked[1:]
		}
		w.write(block)
	}
}

// FinalMarks writes the positions of a queue's messages that have a final mark.
func (w *CheckpointWriter) FinalMarks(positions []uint64) {
	const positionsInABlock = 4096
	for chunk := range slices.Chunk(positions, positionsInABlock) {
		var spans Spans
		for _, position := range chunk {
			spans.Add(position)
		}
		w.write(w.beginSupplement(supplementFinalMarks).spans(spans))
	}
}

// Hops writes the hops of a queue's messages, by ascending position.
func (w *CheckpointWriter) Hops(hops iter.Seq2[uint64, Hop]) {
	var previous uint64
	var previousTrail *topology.Trail
	block := w.begin(BlockHops)
	for position, each := range hops {
		if each.Trail == previousTrail {
			each.Trail = nil
		} else {
			previousTrail = each.Trail
		}
		block = block.number(position - previous).hop(each)
		previous = position
		if len(block) >= BlockSize {
			w.write(block)
			block = w.begin(BlockHops)
			previous, previousTrail = 0, nil
		}
	}
	if len(block) > 1 {
		w.write(block)
	}
}

// Advert writes what a target last said.
func (w *CheckpointWriter) Advert(advert *Advert) { w.write(w.begin(BlockAdvert).advert(advert)) }

// Series writes what is remembered of one origin's messages.
func (w *CheckpointWriter) Series(series *Series) { w.write(w.begin(BlockSeries).series(series)) }

// Staged writes a send of an open transaction.
func (w *CheckpointWriter) Staged(stage *Stage) { w.write(w.begin(BlockStaged).stage(stage)) }
