package record_test

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/retention"
)

// FuzzDecode gives any bytes to every decoder, and none may panic. What a record,
// an advert or a header is read as must be written in a form that reads back the same.
func FuzzDecode(f *testing.F) {
	for _, each := range samples {
		f.Add(each.record.Append(nil))
	}
	f.Add(record.AppendNodes(nil, nodes...))
	f.Add(record.Hop{Trail: trail, Number: 1}.AppendHeader(nil))
	f.Add([]byte(rewindPart()))
	var file bytes.Buffer
	if err := stateWith(2).write(&file); err != nil {
		f.Fatal(err)
	}
	for input := bufio.NewReader(&file); ; {
		_, block, err := record.ReadBlock(input, nil)
		if err != nil {
			break
		}
		f.Add(block)
	}

	f.Fuzz(func(t *testing.T, data []byte) {
		expectStable(t, data, func(data []byte) ([]byte, bool) {
			read, err := decode(data)
			if read == nil || err != nil {
				return nil, false
			}
			return read.Append(nil), true
		})
		expectStable(t, data, func(data []byte) ([]byte, bool) {
			read, err := record.DecodeNodes(data)
			return record.AppendNodes(nil, read...), err == nil
		})
		expectStable(t, data, func(data []byte) ([]byte, bool) {
			read, err := record.DecodeHeader(data, nil)
			return read.AppendHeader(nil), err == nil
		})
		_, _ = record.DecodePaths(data)
		_ = new(record.Counter).Decode(data)
		_ = new(record.Series).Decode(data)
		_ = new(record.Heuristic).Decode(data)
		_ = record.RestoreRetained(data, make(retention.Index, 2), func(uint64) {})
		_, _ = new(record.Cursors).DecodeBlock(data)
		_ = record.EachKey(data, func(record.DuplicateKey) {})
		_ = record.EachDecision(data, func(record.Decision) {})
		_ = record.EachMessage(data, func(*queue.Message) {})
		_ = record.RewindPart(data).Each(func(*record.RewindStep) {})
		_ = record.EachProvenance(data, func(uint64, record.Provenance) {})
		_ = record.EachHop(data, record.Trails{}, func(uint64, record.Hop) {})
	})
}

// expectStable takes a function that decodes and encodes again, or fails.
func expectStable(t *testing.T, data []byte, rewrite func([]byte) ([]byte, bool)) {
	t.Helper()
	first, ok := rewrite(data)
	if !ok {
		return
	}
	if second, ok := rewrite(first); !ok || !bytes.Equal(first, second) {
		t.Fatalf("%x was rewritten as %x, and then as %x", data, first, second)
	}
}
