package store

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

func TestVolatileRecordsKeepTheirPlace(t *testing.T) {
	r := mustLoad(t, smallOptions(simdisk.New(0)))
	expect := func(ids ...uint64) {
		t.Helper()
		if got := r.machine.ids(); !slices.Equal(got, ids) {
			t.Fatalf("applied %v, want %v", got, ids)
		}
	}
	r.put(10, false)
	if expect(1); r.Unflushed() != 0 || r.Backlog() != 0 {
		t.Errorf("a volatile record left %d unflushed and a backlog of %d", r.Unflushed(), r.Backlog())
	}
	r.put(10, true)
	r.put(10, false)
	if expect(1); r.Unflushed() == 0 || r.Backlog() != 2*int64(r.Unflushed()) {
		t.Errorf("%d unflushed and a backlog of %d", r.Unflushed(), r.Backlog())
	}
	r.machine.applied = func() {
		r.machine.applied = nil
		r.Append(command{Op: opDrop, ID: 1}.encode(), false)
		r.ApplyVolatile()
	}
	must(t, r.settle())
	if expect(2, 3); r.Unflushed() != 0 || r.Backlog() != 0 {
		t.Errorf("a flush left %d unflushed and a backlog of %d", r.Unflushed(), r.Backlog())
	}
}

func TestRecordsAppendedDuringLoadFollowTheTail(t *testing.T) {
	fs, _ := syncedFrames(t, 2)
	fs = fs.Crash(0)
	s, err := Open(smallOptions(fs))
	must(t, err)
	m := &machine{store: s, state: state{messages: map[uint64]message{}}}
	m.applied = func() {
		m.applied = nil
		s.Append(command{Op: opDrop, Number: 3, ID: 1}.encode(), true)
	}
	must(t, errors.Join(s.Load(m), s.Close()))
	if ids := mustLoad(t, smallOptions(fs)).machine.ids(); !slices.Equal(ids, []uint64{2}) {
		t.Errorf("left %v", ids)
	}
}

func TestMachineErrorIsFinal(t *testing.T) {
	fs := simdisk.New(0)
	r := mustLoad(t, smallOptions(fs))
	r.Append([]byte("short"), false)
	r.ApplyVolatile()
	if _, err := r.Flush(); err == nil || r.Close() == nil || fs.ReadFile("data/checkpoint") != nil {
		t.Errorf("the store went on after %v", err)
	}
}

func TestPinOutlivesRemovalAndCompaction(t *testing.T) {
	for _, durable := range []bool{true, false} {
		fs := simdisk.New(0)
		r := mustLoad(t, smallOptions(fs))
		id, err := r.putBlob(100, durable)
		must(t, errors.Join(err, r.settle()))
		body, want := r.pin(id), r.machine.messages[id]
		for round := range 200 {
			if r.drop(r.put(2000, durable)); round == 100 {
				r.drop(id)
			}
			r.put(300, false)
			must(t, r.rest())
		}
		must(t, verifyBody(&body, want))
		first := "data/" + body.file.name()
		body.Release()
		body.Release()
		must(t, r.settle())
		if fs.ReadFile(first) != nil || len(pathsOf(fs, ".blob")) > 0 {
			t.Errorf("the last pin left %v", fs.Paths())
		}
		if _, err := body.Bytes(); err == nil {
			t.Error("a released body is readable")
		}
	}
}

func TestVolatileBodiesSpill(t *testing.T) {
	fs := simdisk.New(0)
	options := smallOptions(fs)
	r := mustLoad(t, options)
	for range 500 {
		r.put(1000, false)
	}
	if r.Backlog() < 400_000 {
		t.Errorf("a backlog of %d hides the bodies over budget", r.Backlog())
	}
	must(t, errors.Join(r.settle(), r.verify()))
	if usage := r.usage(); usage.VolatileBytes > options.VolatileSize || usage.CacheBytes > 2*options.CacheSize || r.Backlog() != 0 {
		t.Errorf("after spilling: %+v", usage)
	}

	// Without room to spill, senders are refused and readers go on.
	fs.SetCapacity(fs.Used())
	for range 1000 {
		r.put(1000, false)
	}
	must(t, errors.Join(r.settle(), r.verify()))
	if err := r.VolatileRoom(1000); !errors.Is(err, ErrFull) || r.Backlog() != 0 || r.usage().VolatileBytes <= options.VolatileSize {
		t.Errorf("on a full disk: %v, a backlog of %d and %+v", err, r.Backlog(), r.usage())
	}

	fs.SetCapacity(simdisk.DefaultCapacity)
	restarted := fs.Kill(0)
	must(t, mustLoad(t, smallOptions(restarted)).settle())
	r.submit(command{Op: opPurge}, nil, false)
	must(t, r.rest())
	if left := append(pathsOf(fs, ".spill"), pathsOf(restarted, ".spill")...); len(left) > 0 || r.usage().VolatileBytes+r.usage().CacheBytes != 0 {
		t.Errorf("left %v and %+v", left, r.usage())
	}
}

func TestSingleWritesShareABuffer(t *testing.T) {
	fs := simdisk.New(0)
	r := mustLoad(t, Options{FS: fs, Directory: "data"})
	for range 200 {
		r.put(100, true)
		_, err := r.Flush()
		must(t, err)
	}
	fs.SetHook(func(operation simdisk.Operation) error { return errors.New(string(operation.Kind)) })
	if must(t, r.verify()); r.usage().CacheBytes > maxBufferSize {
		t.Errorf("200 small writes hold %d bytes", r.usage().CacheBytes)
	}
}

func TestAliasesStayCached(t *testing.T) {
	fs := simdisk.New(0)
	r := mustLoad(t, Options{FS: fs, Directory: "data"})
	for range 60 {
		id := r.put(100_000, true)
		r.submit(command{Op: opAlias, ID: id, To: id + 1000}, nil, true)
		r.drop(id)
		must(t, r.settle())
	}
	fs.SetHook(func(operation simdisk.Operation) error { return errors.New(string(operation.Kind)) })
	must(t, r.verify())
}

func TestDrainReadsAhead(t *testing.T) {
	fs := simdisk.New(0)
	options := Options{FS: fs, Directory: "data", SegmentSize: 4 << 20}
	r := mustLoad(t, options)
	for range 4000 {
		r.put(1000, true)
	}
	must(t, r.Close())
	r = mustLoad(t, options)
	reads := 0
	fs.SetHook(func(operation simdisk.Operation) error {
		if operation.Kind == simdisk.Read {
			reads++
		}
		return nil
	})
	if must(t, r.verify()); reads == 0 || reads > 30 {
		t.Errorf("4000 bodies took %d reads", reads)
	}
}

func TestBlobSizesAroundPieces(t *testing.T) {
	r := mustLoad(t, smallOptions(simdisk.New(0)))
	for _, size := range []int{1, pieceContent - 1, pieceContent, pieceContent + 1, 4 * pieceContent, 4*pieceContent + 1} {
		id, err := r.putBlob(size, true)
		must(t, errors.Join(err, r.settle()))
		for _, room := range []int{1000, pieceContent, BlobPieceSize, 1 << 20} {
			body := r.pin(id)
			reader, err := body.OpenBlob()
			must(t, err)
			body.Release()
			var got bytes.Buffer
			_, err = io.CopyBuffer(struct{ io.Writer }{&got}, reader, make([]byte, room))
			if must(t, errors.Join(err, reader.Close())); !bytes.Equal(got.Bytes(), content(id, uint32(size))) {
				t.Fatalf("a blob of %d bytes, read %d at a time, differs", size, room)
			}
		}
	}
}

func TestBlobFilesGoPromptly(t *testing.T) {
	fs := simdisk.New(0)
	r := mustLoad(t, smallOptions(fs))
	must(t, r.settle())
	used, handles := r.usage().DiskBytes, fs.OpenFiles()
	expect := func(when string, fs *simdisk.Disk, count int) {
		t.Helper()
		if left := pathsOf(fs, ".blob"); len(left) != count {
			t.Fatalf("%s: %v", when, left)
		}
	}
	for _, finish := range []bool{false, true} {
		blob, err := r.CreateBlob()
		must(t, err)
		_, err = blob.Write(make([]byte, 1<<20))
		if must(t, err); finish {
			must(t, blob.Finish())
		}
		restarted := fs.Kill(0)
		mustLoad(t, smallOptions(restarted))
		expect("after a restart", restarted, 0)
		blob.Abort()
		blob.Abort()
		expect("after an abort", fs, 0)
	}

	id, err := r.putBlob(1<<20, true)
	r.submit(command{Op: opAlias, ID: id, To: id + 1}, nil, true)
	r.drop(id)
	must(t, errors.Join(err, r.settle(), r.verify()))
	r.drop(id + 1)
	r.Release(id + 1)
	for more := true; more; {
		more, err = r.Maintain()
		must(t, err)
	}
	expect("before the removal is durable", fs, 1)
	must(t, r.settle())
	expect("after the removal", fs, 0)
	if r.usage().DiskBytes != used || fs.OpenFiles() != handles || fs.ReadFile("data/checkpoint") != nil {
		t.Errorf("%d bytes and %d descriptors became %d and %d", used, handles, r.usage().DiskBytes, fs.OpenFiles())
	}
	if must(t, r.Close()); fs.OpenFiles() != 0 {
		t.Errorf("%d descriptors outlive the store", fs.OpenFiles())
	}
}

// TestConcurrentUse is at its most useful under the race detector.
func TestConcurrentUse(t *testing.T) {
	t.Parallel()
	fs := simdisk.New(0)
	r := mustLoad(t, smallOptions(fs))
	type delivery struct {
		body Body
		want message
	}
	deliveries, done := make(chan delivery, 64), make(chan struct{})
	var group sync.WaitGroup
	var wakers []chan struct{}
	for _, step := range []func() (bool, error){r.Flush, r.Maintain} {
		wake := make(chan struct{})
		wakers = append(wakers, wake)
		group.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-wake:
				}
				if _, err := step(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 2 {
		group.Go(func() {
			for next := range deliveries {
				if err := verifyBody(&next.body, next.want); err != nil {
					t.Error(err)
				}
				next.body.Release()
			}
		})
	}
	w := newWorkload(r, 1)
	for step := range 6000 {
		if w.submitOne(); step%500 == 0 {
			id, err := r.putBlob(100_000, true)
			must(t, err)
			w.add(id, true)
			r.Idle()
		}
		if step%8 == 0 {
			wakers[step/8%2] <- struct{}{}
		}
		if len(w.live) > 0 {
			id := w.live[w.random.IntN(len(w.live))]
			r.mutex.Lock()
			want, applied := r.machine.messages[id]
			body := r.Pin(id)
			if r.mutex.Unlock(); applied {
				deliveries <- delivery{body, want}
			}
		}
	}
	close(done)
	close(deliveries)
	group.Wait()
	must(t, r.Close())
	_, err := recoverFrom(fs.Crash(0), r.history, r.number)
	must(t, err)
}
