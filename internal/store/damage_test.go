package store

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

func segmentPath(number uint64) string { return "data/" + fileName(kindJournal, number) }

func pathsOf(fs *simdisk.Disk, suffix string) []string {
	return slices.DeleteFunc(fs.Paths(), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

// syncedFrames writes one block for each message, after the first block's marker.
func syncedFrames(t *testing.T, count int) (*simdisk.Disk, *rig) {
	t.Helper()
	fs := simdisk.New(0)
	r := mustLoad(t, smallOptions(fs))
	for range count {
		r.put(1000, true)
		_, err := r.Flush()
		must(t, err)
	}
	return fs, r
}

func TestProvenDamageNamesFileAndOffset(t *testing.T) {
	const frames, perSegment = 20, testSegment / blockSize
	fs, _ := syncedFrames(t, frames)
	for block := range int64(frames) {
		for _, within := range []int64{1, 30, frameHeaderSize - 1} {
			name, offset := segmentPath(uint64(1+block/perSegment)), block%perSegment*blockSize
			if within == 30 && block > 0 {
				within = 500
			}
			after := fs.Crash(0)
			after.FlipBit(name, 8*(offset+within))
			var damage *DamageError
			if err := refuses(t, after, "is damaged"); !errors.As(err, &damage) || !strings.HasSuffix(damage.File, name[5:]) || damage.Offset != offset {
				t.Fatalf("damage to %s at %d gave: %v", name, offset, err)
			}
		}
	}
}

func TestLastWriteIsProvenOnceIdle(t *testing.T) {
	fs, r := syncedFrames(t, 3)
	torn := fs.Crash(0)
	torn.FlipBit(segmentPath(1), 8*(3*blockSize+500))
	if recovered := mustLoad(t, smallOptions(torn)); recovered.number != 2 {
		t.Errorf("%d records precede an unproven tail, want 2", recovered.number)
	}
	must(t, r.rest())
	damaged := fs.Crash(0)
	damaged.FlipBit(segmentPath(1), 8*(3*blockSize+500))
	_ = refuses(t, damaged, "journal is damaged at offset 12288")
}

func TestMissingFilesStopLoad(t *testing.T) {
	fs, r := syncedFrames(t, 30)
	for name, want := range map[string]string{
		segmentPath(1): "checkpoint is damaged at offset 0: the file is missing",
		segmentPath(2): "000000000002.journal is damaged at offset 0: the file is missing",
	} {
		after := fs.Crash(0)
		after.WriteFile(name, nil)
		_ = refuses(t, after, want)
	}
	must(t, r.Close())
	for _, name := range pathsOf(fs, ".journal") {
		after := fs.Crash(0)
		after.WriteFile(name, nil)
		_ = refuses(t, after, name[5:]+" is damaged at offset 0: the file is missing")
	}
}

func TestDamagedCheckpointStopsLoad(t *testing.T) {
	fs, r := syncedFrames(t, 5)
	must(t, r.Close())
	whole := fs.ReadFile("data/checkpoint")
	for at := range whole {
		after := fs.Crash(0)
		after.FlipBit("data/checkpoint", int64(8*at+at%8))
		_ = refuses(t, after, "checkpoint is damaged")
		after.WriteFile("data/checkpoint", whole[:at])
		_ = refuses(t, after, "checkpoint is damaged")
	}
}

func TestDamagedBodyStaysDamagedThroughCompaction(t *testing.T) {
	fs, r := syncedFrames(t, 30)
	must(t, r.Close())
	fs.FlipBit(segmentPath(1), 8*(2*blockSize+500))
	r = mustLoad(t, smallOptions(fs))
	for _, file := range []string{".journal", ".pack"} {
		for id := uint64(1); id <= 3; id++ {
			body := r.pin(id)
			var damage *DamageError
			err := verifyBody(&body, r.machine.messages[id])
			if id != 2 {
				must(t, err)
			} else if !errors.As(err, &damage) || !strings.HasSuffix(damage.File, file) {
				t.Fatalf("a damaged body in a %s file gave %v", file, err)
			}
			body.Release()
		}
		must(t, r.rest())
	}
	body := r.pin(2)
	_, err := body.SetAside()
	must(t, err)
	kept := slices.DeleteFunc(fs.Paths(), func(name string) bool { return !strings.HasPrefix(name, "data/damaged/") })
	if len(kept) != 1 || !bytes.HasPrefix(fs.ReadFile(kept[0]), content(2, 1000)[:300]) {
		t.Errorf("set aside: %v", kept)
	}
}

func TestDamagedBlobNeverStopsLoad(t *testing.T) {
	const size = 3 * BlobPieceSize
	for name, test := range map[string]struct {
		harm  func(fs *simdisk.Disk, name string)
		sound int
		kept  int
	}{
		"flipped":   {func(fs *simdisk.Disk, name string) { fs.FlipBit(name, 8*(BlobPieceSize+9)) }, pieceContent, 1},
		"truncated": {func(fs *simdisk.Disk, name string) { fs.WriteFile(name, fs.ReadFile(name)[:2*BlobPieceSize]) }, 2 * pieceContent, 1},
		"missing":   {func(fs *simdisk.Disk, name string) { fs.WriteFile(name, nil) }, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			fs := simdisk.New(0)
			r := mustLoad(t, smallOptions(fs))
			id, err := r.putBlob(size, true)
			must(t, errors.Join(err, r.settle()))
			fs = fs.Crash(0)
			test.harm(fs, pathsOf(fs, ".blob")[0])

			r = mustLoad(t, smallOptions(fs))
			body := r.pin(id)
			var data []byte
			reader, err := body.OpenBlob()
			if err == nil {
				data, err = io.ReadAll(reader)
				must(t, reader.Close())
			}
			if !errors.Is(err, ErrDamaged) || !bytes.Equal(data, content(id, size)[:test.sound]) {
				t.Fatalf("read %d bytes and %v", len(data), err)
			}
			_, err = body.SetAside()
			body.Release()
			r.drop(id)
			must(t, errors.Join(err, r.settle(), r.Close()))
			if left := pathsOf(fs, ".blob"); len(left) != test.kept || (len(left) > 0 && !strings.Contains(left[0], "/damaged/")) {
				t.Errorf("left: %v", left)
			}
			mustLoad(t, smallOptions(fs))
		})
	}
}

// FuzzRecovery overwrites part of a file. A load must then fail, or give a
// state that the history passed through. If the checksums are made to fit, as
// after a fault in a writer, it must at least not panic.
func FuzzRecovery(f *testing.F) {
	fs := simdisk.New(1)
	r := mustLoad(f, smallOptions(fs))
	w := newWorkload(r, 1)
	must(f, errors.Join(w.run(100), r.rest()))
	for range 12 {
		w.submitOne()
		w.submitOne()
		_, err := r.Flush()
		must(f, err)
	}
	names, spellsAFormat := fs.Paths(), regexp.MustCompile(`^towline store format \d+\n`)
	for i := range names {
		f.Add(uint8(i), uint32(9), []byte{0xff, 0xff}, i%2 == 0, false)
		f.Add(uint8(i), uint32(blockSize+frameHeaderSize), []byte{3, 1}, i%2 == 1, i%3 == 0)
	}
	f.Fuzz(func(t *testing.T, which uint8, offset uint32, patch []byte, reseal, truncate bool) {
		after, name := fs.Crash(0), names[int(which)%len(names)]
		data := after.ReadFile(name)
		at := int(offset) % (len(data) + 1)
		if at += copy(data[at:], patch); truncate {
			data = data[:at]
		}
		if reseal {
			resealFile(name, data, r.identity)
		}
		after.WriteFile(name, data)
		if !reseal {
			_, err := recoverFrom(after, r.history, 0)
			if err != nil && spellsAFormat.Match(data) && strings.Contains(err.Error(), "by a newer Towline") {
				return
			} else if err != nil && !errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
		} else if recovered, err := load(smallOptions(after)); err == nil {
			_ = recovered.verify()
			must(t, recovered.rest())
		}
	})
}

func resealFile(name string, data []byte, store identity) {
	if strings.HasSuffix(name, checkpointName) && len(data) > 2*pieceHeaderSize {
		var sealed bytes.Buffer
		writer := pieceWriter{target: &sealed, salt: store.salt()}
		_ = errors.Join(writer.writePiece(data[pieceHeaderSize:len(data)-pieceHeaderSize]), writer.writePiece(nil))
		copy(data, sealed.Bytes())
	}
	for ; strings.HasSuffix(name, ".journal") && len(data) >= blockSize; data = data[blockSize:] {
		block := bytes.Clone(data[:frameHeaderSize])
		sum := checksum(block[4:])
		copy(block, []byte{byte(sum), byte(sum >> 8), byte(sum >> 16), byte(sum >> 24)})
		if header, _ := decodeFrameHeader(block); header.salt == store.salt() {
			header.sum = checksum(data[frameHeaderSize:min(len(data), frameHeaderSize+header.length)])
			header.encode(data)
		}
	}
}
