package record_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// state is a checkpoint with one destination. A message's hop is at its index.
type state struct {
	lastID     uint64
	definition record.Create
	keys       []record.DuplicateKey
	messages   []queue.Message
	finalMarks []uint64
	hops       []record.Hop
	advert     record.Advert
	series     record.Series
	staged     record.Stage
}

func stateWith(messages int) *state {
	s := &state{
		lastID:     1 << 40,
		definition: record.Create{Definition: record.Definition{ID: 1, Kind: broker.Queue, Name: "q"}},
		advert:     record.Advert{Target: "t", Nodes: record.AppendNodes(nil, nodes...)},
		series:     record.Series{Origin: topology.BrokerID{1}, Kind: broker.Topic, Name: "t", Forwarded: 9, Via: []string{"b"}, Received: spansOf(5, 6, 9), Forgotten: 3},
		staged:     record.Stage{Transaction: 2, Index: 3, Publication: record.Publication{Message: full}},
	}
	trails := []*topology.Trail{trail, record.Seal(topology.Trail{Path: []topology.BrokerID{{9}}, Names: []string{"z"}})}
	for index := range uint64(messages) {
		each := full
		each.Position, each.Durable = index, true
		each.Arrived = int64(index%7) * 1000
		each.Attempts.Remarks = remarks
		s.messages = append(s.messages, each)
		s.keys = append(s.keys, record.DuplicateKey{byte(index), byte(index >> 8)})
		s.finalMarks = append(s.finalMarks, index)
		s.hops = append(s.hops, record.Hop{Trail: trails[index/1000%2], Number: index + 1})
	}
	return s
}

func (s *state) write(output io.Writer) error {
	w := record.BeginCheckpoint(output, s.lastID)
	w.Destination(&s.definition.Definition, s.keys)
	w.Messages(func(yield func(*queue.Message) bool) {
		for index := range s.messages {
			if !yield(&s.messages[index]) {
				return
			}
		}
	})
	w.FinalMarks(s.finalMarks)
	w.Hops(func(yield func(uint64, record.Hop) bool) {
		for index, hop := range s.hops {
			if !yield(uint64(index), hop) {
				return
			}
		}
	})
	w.Advert(&s.advert)
	w.Series(&s.series)
	w.Staged(&s.staged)
	return w.End()
}

func (s *state) readBlock(kind record.BlockKind, block []byte) error {
	switch kind {
	case record.BlockCounter:
		var counter record.Counter
		err := counter.Decode(block)
		s.lastID = counter.LastID
		for _, each := range counter.Remarks {
			s.messages[each.Position].Attempts.Remarks = each.Remarks
		}
		s.finalMarks = slices.AppendSeq(s.finalMarks, counter.FinalMarks.All)
		return err
	case record.BlockDestination:
		return s.definition.Decode(block)
	case record.BlockKeys:
		return record.EachKey(block, func(key record.DuplicateKey) { s.keys = append(s.keys, key) })
	case record.BlockMessages:
		return record.EachMessage(block, func(each *queue.Message) { s.messages = append(s.messages, *each) })
	case record.BlockHops:
		s.hops = append(s.hops, make([]record.Hop, len(s.messages)-len(s.hops))...)
		return record.EachHop(block, nil, func(position uint64, hop record.Hop) { s.hops[position] = hop })
	case record.BlockAdvert:
		return s.advert.Decode(block)
	case record.BlockSeries:
		return s.series.Decode(block)
	default:
		return s.staged.Decode(block)
	}
}

func TestACheckpointReadsBackAcrossItsBlocks(t *testing.T) {
	written := stateWith(20_000)
	var file bytes.Buffer
	if err := written.write(&file); err != nil {
		t.Fatal(err)
	}
	read, blocks, input := new(state), map[record.BlockKind]int{}, bufio.NewReader(&file)
	for {
		kind, block, err := record.ReadBlock(input, nil)
		if kind == record.BlockEnd {
			break
		}
		if err == nil {
			err = read.readBlock(kind, block)
		}
		if err != nil {
			t.Fatal(err)
		}
		blocks[kind]++
	}
	if !reflect.DeepEqual(read, written) {
		t.Error("it reads back differently")
	}
	for _, kind := range []record.BlockKind{record.BlockCounter, record.BlockKeys, record.BlockMessages, record.BlockHops} {
		if blocks[kind] < 2 {
			t.Errorf("the kind %d has %d blocks", kind, blocks[kind])
		}
	}
}

// failingWriter fails its write with the number failAt, and no other.
type failingWriter struct{ writes, failAt int }

func (w *failingWriter) Write(data []byte) (int, error) {
	w.writes++
	if w.writes == w.failAt {
		return 0, io.ErrClosedPipe
	}
	return len(data), nil
}

func TestAFailedWriteEndsTheCheckpoint(t *testing.T) {
	whole := new(failingWriter)
	if err := stateWith(3).write(whole); err != nil {
		t.Fatal(err)
	}
	for failAt := 1; failAt <= whole.writes; failAt++ {
		output := &failingWriter{failAt: failAt}
		if err := stateWith(3).write(output); !errors.Is(err, io.ErrClosedPipe) || output.writes != failAt {
			t.Errorf("write %d failed: got %v after %d writes", failAt, err, output.writes)
		}
	}
}

func TestABlockMustHaveAPlausibleLengthAndAllItsBytes(t *testing.T) {
	for name, file := range map[string][]byte{
		"no block":  nil,
		"empty":     record.AppendBlock(nil, nil),
		"cut short": record.AppendBlock(nil, []byte{1, 2})[:2],
		"huge":      {0xff, 0xff, 0xff, 0xff, 0x7f},
	} {
		if _, block, err := record.ReadBlock(bufio.NewReader(bytes.NewReader(file)), nil); err == nil {
			t.Errorf("%s: got %x", name, block)
		}
	}
}
