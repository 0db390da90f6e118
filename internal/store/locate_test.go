package store

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

func (r *rig) locate(id uint64) Body {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.Locate(id)
}

func TestLocatedBodyHoldsNoFileAndFollowsCompaction(t *testing.T) {
	for _, durable := range []bool{true, false} {
		fs := simdisk.New(0)
		r := mustLoad(t, smallOptions(fs))
		keptID, err := r.putBlob(100, true)
		must(t, err)
		droppedID := r.put(100, durable)
		must(t, r.settle())
		kept, dropped := r.locate(keptID), r.locate(droppedID)
		first := "data/" + kept.file.name()
		must(t, verifyBody(&kept, r.machine.messages[keptID]))
		kept.Unpin()
		r.drop(droppedID)
		for range 200 {
			r.drop(r.put(2000, true))
			must(t, r.rest())
		}
		if fs.ReadFile(first) != nil || r.usage().VolatileBytes != 0 {
			t.Errorf("located bodies kept %v and %+v", fs.Paths(), r.usage())
		}
		must(t, verifyBody(&kept, r.machine.messages[keptID]))
		kept.Release()
		if _, err := dropped.Bytes(); !errors.Is(err, ErrGone) {
			t.Errorf("a removed body gave %v", err)
		}
	}
}

func TestLocatedBodyNoticesThatOnlyItsBlobIsGone(t *testing.T) {
	r := mustLoad(t, smallOptions(simdisk.New(0)))
	id, err := r.putBlob(100, true)
	must(t, errors.Join(err, r.settle()))
	body := r.locate(id)
	r.drop(id)
	must(t, r.settle())
	if _, err := body.Bytes(); !errors.Is(err, ErrGone) {
		t.Errorf("a removed body gave %v", err)
	}
}

func TestCacheLimitCoversItsPoolAndWhatItLends(t *testing.T) {
	options := smallOptions(simdisk.New(0))
	options.CacheSize = 256 << 10
	r := mustLoad(t, options)
	for range 1000 {
		r.put(1000, true)
	}
	must(t, r.rest())
	var bodies []Body
	for id := uint64(1); id <= r.lastID; id++ {
		body := r.pin(id)
		must(t, verifyBody(&body, r.machine.messages[id]))
		if id%50 == 0 {
			bodies = append(bodies, body)
		} else {
			body.Release()
		}
		alive := map[*buffer]bool{}
		for b := r.cache.oldest; b != nil; b = b.newer {
			alive[b] = true
		}
		for _, each := range bodies {
			alive[each.buffer] = true
		}
		size := r.cache.pooled
		for b := range alive {
			size += int64(len(b.bytes))
		}
		if size > options.CacheSize || size != r.usage().CacheBytes {
			t.Fatalf("buffers take %d bytes, and the cache counts %d", size, r.usage().CacheBytes)
		}
	}
	for index := range bodies {
		bodies[index].Release()
	}
	must(t, r.rest())
	if left := r.usage().CacheBytes; left != 0 {
		t.Errorf("an idle cache counts %d bytes", left)
	}
}

func TestBlobReaderKeepsItsPlaceThroughSkipsAndParks(t *testing.T) {
	const size = 9*pieceContent + 1000
	r := mustLoad(t, smallOptions(simdisk.New(0)))
	id, err := r.putBlob(size, true)
	must(t, errors.Join(err, r.settle()))
	body, whole := r.pin(id), content(id, size)
	defer body.Release()
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		reader, err := body.OpenBlob()
		must(t, err)
		for want := whole; len(want) > 0; {
			count := min(random.IntN([]int{100, 3 * pieceContent}[random.IntN(2)]), len(want))
			if random.IntN(2) == 0 {
				must(t, reader.Skip(int64(count)))
			} else {
				got := make([]byte, count)
				_, err = io.ReadFull(reader, got)
				if err != nil || !bytes.Equal(got, want[:count]) {
					t.Fatalf("%d bytes at %d differ: %v", count, size-len(want), err)
				}
			}
			want = want[count:]
			if random.IntN(2) == 0 {
				reader.Park()
			}
		}
		must(t, reader.Close())
	}
}
