package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

func TestABodyReaderGivesEachBodyInAnyOrderAndKeepsNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := mustLoad(t, smallOptions(simdisk.New(0)))
	var reader BodyReader
	for round := range 20 {
		for range 100 {
			r.put(1+random.IntN(500), round%3 != 0)
		}
		must(t, r.settle())
		first := 1 + random.Uint64N(r.lastID-50)
		ids := []uint64{r.lastID - 1, r.lastID, 1}
		for id := first; id < first+50; id++ {
			ids = append(ids, id)
		}
		var bodies []Body
		for _, id := range ids {
			bodies = append(bodies, r.locate(id))
		}
		for index, id := range ids {
			wire, err := reader.Bytes(&bodies[index])
			must(t, err)
			if want := r.machine.messages[id]; !bytes.Equal(wire, content(want.Seed, want.Size)) {
				t.Fatalf("the body %d has other bytes", id)
			}
			bodies[index].Release()
		}
		reader.Close()
	}
	must(t, r.rest())
	if left := r.usage().CacheBytes; left != 0 {
		t.Errorf("an idle cache counts %d bytes", left)
	}
}

func TestABodyReaderNoticesDamageInTheBufferThatItHas(t *testing.T) {
	fs := simdisk.New(0)
	r := mustLoad(t, smallOptions(fs))
	soundID, damagedID := r.put(100, true), r.put(100, true)
	must(t, r.rest())
	sound, damaged := r.locate(soundID), r.locate(damagedID)
	fs.FlipBit("data/"+damaged.file.name(), 8*int64(damaged.offset+50))
	var reader BodyReader
	defer reader.Close()
	_, err := reader.Bytes(&sound)
	must(t, err)
	sound.Release()
	covered := reader.covers(&damaged)
	_, err = reader.Bytes(&damaged)
	damaged.Release()
	if !covered || !errors.Is(err, ErrDamaged) {
		t.Errorf("a damaged body gave %v, and was in the buffer: %t", err, covered)
	}
}
