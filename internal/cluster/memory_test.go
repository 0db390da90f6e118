package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/replica"
)

func TestALargeMessageIsReadInPartsThatContinueEachOther(t *testing.T) {
	const entries, size, before = 100, 100 << 10, 40
	whole := &pb.Message{Type: pb.MsgApp.Enum(), Term: new(uint64(9)), Index: new(uint64(before)), LogTerm: new(uint64(before / 20)), Commit: new(uint64(77))}
	for index := uint64(before + 1); index <= before+entries; index++ {
		whole.Entries = append(whole.Entries, &pb.Entry{Index: new(index), Term: new(index / 20)})
	}
	encoded := must(appendHead(nil, replica.Message{Raft: whole, Optional: true}))
	for _, entry := range whole.GetEntries() {
		encoded = binary.BigEndian.AppendUint32(encoded, size)
		encoded = append(encoded, bytes.Repeat([]byte{byte(entry.GetIndex())}, size)...)
	}
	reader := newMessageReader(bytes.NewReader(append(encoded, must(appendHead(nil, heartbeatWithNotice()))...)))
	for last := uint64(before); last < before+entries; {
		part := must(reader.read())
		m := part.Raft
		if m.GetIndex() != last || m.GetLogTerm() != last/20 || m.GetTerm() != 9 || m.GetCommit() != 77 || !part.Optional {
			t.Fatalf("after the entry %d comes %v", last, m)
		}
		if cap(reader.buffer) > 2*replica.MessageBytes || len(part.Payloads) != len(m.GetEntries()) {
			t.Fatalf("it holds %d bytes in %d payloads, for %d entries", cap(reader.buffer), len(part.Payloads), len(m.GetEntries()))
		}
		for at, entry := range m.GetEntries() {
			if last++; entry.GetIndex() != last || bytes.Count(part.Payloads[at], []byte{byte(last)}) != size {
				t.Fatalf("the entry %d has another index or payload", last)
			}
		}
	}
	if next := must(reader.read()); next.Raft.GetType() != pb.MsgHeartbeat {
		t.Errorf("the next message is %v", next.Raft)
	}
}

func TestBodiesOnTheirWayTakeAnEighthOfTheLimit(t *testing.T) {
	const limit = 64 << 20
	for peers := 1; peers <= 8; peers++ {
		if taken := peers * pushLimit(limit, peers) * cargoBuffers; taken > limit/8 || taken < limit/16 {
			t.Errorf("they take %d bytes, with %d other members", taken, peers)
		}
	}
}

func TestASecondSnapshotNeedsRoomForCopiesOfTheIndexes(t *testing.T) {
	memory := budget.New(64 << 20)
	memory.Add(budget.Indexes, memory.Capacity)
	var sending snapshots
	if first, second := sending.begin(memory), sending.begin(memory); first != nil || !errors.Is(second, errSnapshotsBusy) {
		t.Fatalf("when full, the first gets %v and the second %v", first, second)
	}
	memory.Add(budget.Indexes, -memory.Capacity*3/4)
	if err := sending.begin(memory); err != nil {
		t.Errorf("with room, the second gets %v", err)
	}
}

func TestANewConnectionEndsTheLastAndWaitsForItsReader(t *testing.T) {
	reader := soleReader{slot: make(slots, 1)}
	connect := func() (context.Context, chan bool) {
		ctx, cancel := context.WithCancel(t.Context())
		reads := make(chan bool, 1)
		go func() { reads <- reader.succeed(ctx, cancel) }()
		return ctx, reads
	}
	first, firstReads := connect()
	<-firstReads
	_, secondReads := connect()
	<-first.Done()
	_, thirdReads := connect()
	if <-secondReads {
		t.Fatal("the second is read beside the first")
	}
	reader.slot.release()
	if !<-thirdReads {
		t.Error("the latest is not read")
	}
}
