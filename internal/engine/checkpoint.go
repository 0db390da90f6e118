package engine

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
)

// A checkpoint is a series of blocks, each a varint length, a kind and fields.
const (
	blockCounter     = 1 // the last id given out, and perhaps a supplement: see supplement.go
	blockDestination = 2 // definition
	blockKeys        = 3 // duplicate keys of the last destination, oldest first
	blockMessages    = 4 // messages of the last destination, in order
	blockStaged      = 5 // transaction, index in it, publication
	blockEnd         = 6
	blockHops        = 7 // of the last destination: each a distance in position, and a hop
	blockAdvert      = 8 // route, advert
	blockStream      = 9 // stream

	blockSize = 64 << 10
	// No block is larger than the longest filter or the widest fan-out.
	maxBlockSize = 256 << 20
)

type frozenDestination struct {
	definition
	keys       []duplicateKey
	messages   queue.Snapshot
	hops       *ordered.Table[hop]
	recounts   map[uint64]recount
	finalMarks []uint64
}

// Snapshot freezes the logged state, in time proportional to the indexes'
// leaves. The function that it returns may run beside the engine.
func (e *Engine) Snapshot() func(io.Writer) error {
	var destinations []frozenDestination
	for _, each := range e.byID.All() {
		if each.stored {
			frozen := frozenDestination{definition: each.definition, keys: each.keys.order, recounts: maps.Clone(each.recounts)}
			if each.queue != nil {
				frozen.messages, frozen.hops = each.queue.Snapshot(), each.hops.Snapshot()
				frozen.finalMarks = each.queue.FinalMarks()
			}
			destinations = append(destinations, frozen)
		}
	}
	lastID, transactions := e.nextID, sortedKeys(e.staged)
	staged := make([][]byte, len(transactions))
	for index, transaction := range transactions {
		staged[index] = e.staged[transaction]
	}
	var network []encoder
	for _, name := range sortedKeys(e.routes) {
		if each := e.routes[name]; each.heard() {
			network = append(network, encoder{blockAdvert}.text(name).bytes(each.advert))
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(e.streams), streamKey.compare) {
		network = append(network, encoder{blockStream}.stream(e.streams[key]))
	}
	return func(output io.Writer) error {
		blocks := blockWriter{output: output, lastID: lastID}
		blocks.write(blocks.begin(blockCounter).number(lastID))
		for index := range destinations {
			blocks.writeDestination(&destinations[index])
		}
		for _, block := range network {
			blocks.write(block)
		}
		var p publication
		for at, transaction := range transactions {
			eachStaged(staged[at], &p, func(index uint64) {
				if p.message.Durable {
					blocks.write(blocks.begin(blockStaged).number(transaction).number(index).publication(&p))
				}
			})
		}
		blocks.write(blocks.begin(blockEnd))
		return blocks.err
	}
}

type blockWriter struct {
	output io.Writer
	lastID uint64
	buffer encoder
	length encoder
	err    error
}

func (w *blockWriter) begin(kind byte) encoder { return append(w.buffer[:0], kind) }

func (w *blockWriter) write(block encoder) {
	w.buffer, w.length = block, w.length[:0].number(uint64(len(block)))
	for _, part := range [...]encoder{w.length, block} {
		if w.err == nil {
			_, w.err = w.output.Write(part)
		}
	}
}

func (w *blockWriter) writeDestination(frozen *frozenDestination) {
	w.write(w.begin(blockDestination).definition(&frozen.definition))
	for keys := range slices.Chunk(frozen.keys, blockSize/len(duplicateKey{})) {
		block := w.begin(blockKeys)
		for _, key := range keys {
			block = append(block, key[:]...)
		}
		w.write(block)
	}
	if frozen.kind == broker.Topic {
		return
	}
	var previous queue.Message
	var remarked []remarkedMessage
	block := w.begin(blockMessages)
	for each := range frozen.messages.Durable {
		if pending, found := frozen.recounts[each.Position]; found {
			each.Attempts = pending.applied
		}
		if each.Attempts.Remarks != nil {
			remarked = append(remarked, remarkedMessage{each.Position, each.Attempts.Remarks})
		}
		block = block.message(each, &previous)
		previous.Position, previous.Arrived = each.Position, each.Arrived
		if len(block) >= blockSize {
			if w.write(block); w.err != nil {
				return
			}
			block, previous = w.begin(blockMessages), queue.Message{}
		}
	}
	w.write(block)
	w.writeRemarks(remarked)
	w.writeFinalMarks(frozen.finalMarks)
	w.writeHops(frozen.hops)
}

// writeHops gives a trail only where it differs from the one before.
func (w *blockWriter) writeHops(hops *ordered.Table[hop]) {
	var previous uint64
	var shared *trail
	block := w.begin(blockHops)
	for position, each := range hops.All() {
		if each.trail == shared {
			each.trail = nil
		} else {
			shared = each.trail
		}
		if block, previous = block.number(position-previous).hop(each), position; len(block) >= blockSize {
			w.write(block)
			block, previous, shared = w.begin(blockHops), 0, nil
		}
	}
	if len(block) > 1 {
		w.write(block)
	}
}

// restoreHops passes over those of messages that were not durable.
func (e *Engine) restoreHops(fields *decoder, target *destination) {
	var position uint64
	var shared *trail
	for len(fields.rest) > 0 {
		position += fields.number()
		each := fields.hop(e.trails)
		shared = cmp.Or(each.trail, shared)
		if each.trail = shared; shared != nil && target.queue.IsWaiting(position) {
			target.hops.Put(position, each)
		}
	}
}

// Restore reads what Snapshot wrote into an empty engine.
func (e *Engine) Restore(input io.Reader) error {
	// The store knows by now whether it is a cluster's.
	e.self = e.Store.Identity()
	reader := bufio.NewReaderSize(input, blockSize)
	var block []byte
	var current *destination
	for {
		length, err := binary.ReadUvarint(reader)
		if err == nil && (length == 0 || length > maxBlockSize) {
			err = fmt.Errorf("a block claims %d bytes", length)
		}
		if err == nil {
			block = slices.Grow(block[:0], int(length))[:length]
			_, err = io.ReadFull(reader, block)
		}
		if err == nil && block[0] == blockEnd {
			return nil
		}
		if err == nil {
			current, err = e.restoreBlock(block, current)
		}
		if err != nil {
			return fmt.Errorf("reading the queues: %w", err)
		}
	}
}

func (e *Engine) restoreBlock(block []byte, current *destination) (*destination, error) {
	fields := decoder{rest: block[1:]}
	switch kind := block[0]; {
	case kind == blockCounter:
		e.nextID = fields.number()
		if len(fields.rest) > 0 && current != nil && current.queue != nil {
			restoreSupplement(&fields, current.queue)
		}
	case kind == blockDestination:
		id := (&decoder{rest: fields.rest}).number()
		err := e.applyCreate(&fields, false)
		current, _ = e.byID.Get(id)
		return current, err
	case kind == blockKeys && current != nil && len(fields.rest)%len(duplicateKey{}) == 0:
		for key := range slices.Chunk(fields.rest, len(duplicateKey{})) {
			e.rememberKey(current, duplicateKey(key), len(current.keys.order)+1)
		}
	case kind == blockMessages && current != nil && current.queue != nil:
		var each queue.Message
		for len(fields.rest) > 0 {
			if fields.message(&each); fields.err == nil {
				each.Durable = true
				current.queue.Add(&each, nil)
				e.Store.Retain(each.Position, 1)
			}
		}
	case kind == blockHops && current != nil && current.queue != nil:
		e.restoreHops(&fields, current)
	case kind == blockAdvert:
		return current, e.applyAdvert(&fields)
	case kind == blockStream:
		e.restoreStream(&fields)
	case kind == blockStaged:
		if e.applyStage(&fields); fields.err == nil {
			e.Store.Retain(e.applying.message.Position, 1)
		}
	default:
		return nil, fmt.Errorf("a block of kind %d is unknown or out of place", kind)
	}
	return current, fields.err
}
