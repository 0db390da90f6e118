package pool

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestASmallSliceIsNeverALargeOneThatWasPutBack(t *testing.T) {
	var p Slices[int]
	for _, capacity := range []int{1 << classes, 5000, 4096, 3, 1} {
		got := p.Get(capacity)
		if len(got) != 0 || cap(got) < capacity || cap(got) >= 2*capacity {
			t.Errorf("asked for %d, and got %d of %d", capacity, len(got), cap(got))
		}
		p.Put(got)
	}
}

func TestGrowingKeepsTheElementsAndClearsWhatItLeaves(t *testing.T) {
	var p Slices[int]
	var got, want []int
	for each := 1; each < 100; each++ {
		before := got
		got = p.Append(got, each)
		want = append(want, each)
		if cap(before) != cap(got) && slices.ContainsFunc(before, func(left int) bool { return left != 0 }) {
			t.Fatalf("the pool was given %v", before)
		}
	}
	got = p.Grow(got, 1000)
	if !slices.Equal(got, want) || cap(got) < len(want)+1000 {
		t.Errorf("got %v with a capacity of %d", got, cap(got))
	}
}

func TestGatherKeepsOrderInLittleMoreMemoryThanItCopies(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	var g Gather
	for _, largest := range []uint64{100_000, 10, 3000} {
		var want []byte
		copied := 0
		for step := range 100 {
			data := make([]byte, random.Uint64()%largest)
			_, _ = random.Read(data)
			want = append(want, data...)
			switch step % 3 {
			case 0:
				g.Refer(data)
				continue
			case 1:
				g.Copy(data)
			default:
				g.Reserve(len(data) / 2)
				g.Tail = append(g.Tail, data...)
			}
			copied += len(data)
		}
		if g.Size() != len(want) || !bytes.Equal(slices.Concat(g.Vectors()...), want) {
			t.Fatalf("gathered other bytes: %d of %d", g.Size(), len(want))
		}
		if g.Memory() < copied || g.Memory() > 4*copied+4096 {
			t.Errorf("%d copied bytes take %d", copied, g.Memory())
		}
		g.Release()
		if g.Memory() != 0 {
			t.Errorf("%d bytes are left", g.Memory())
		}
	}
}
