package replica

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// This file has the machine apply committed entries, outside Raft's steps.

// maxArrears bounds the bytes that a follower has taken and has yet to write or apply.
const maxArrears = 8 << 20

// Applicable returns the last index that Apply may be given.
func (r *Replica) Applicable() uint64 {
	if r.role == Retired {
		return r.applied
	}
	return r.applicable
}

// Apply has the machine apply entries up to an index, for as long as goOn allows. That hears of each entry's
// count of records. Apply needs the store's lock alone, and CatchUp must follow before that is released.
func (r *Replica) Apply(through uint64, goOn func(records int) bool) {
	for r.log.Applied < through {
		records, isRoster, err := r.log.ApplyNext()
		// Raft must hear of each roster by itself.
		if err != nil || isRoster || !goOn(records) {
			return
		}
	}
}

// noteApplied tells Raft what Apply has done.
func (r *Replica) noteApplied() {
	if err := r.log.Err(); err != nil && !r.halted {
		r.Halt(err)
	}
	if r.halted || r.log.Applied == r.applied {
		return
	}
	r.applied, r.appliedTerm = r.log.Applied, r.log.AppliedTerm
	if _, isRoster, _ := r.log.Describe(r.applied); isRoster {
		if err := r.applyRoster(); err != nil {
			r.Halt(err)
		}
	}
	r.respond(&pb.Message{
		Type: pb.MsgStorageApplyResp.Enum(), From: new(raft.LocalApplyThread), To: new(r.log.ID), Entries: []*pb.Entry{{Index: new(r.applied)}},
	})
	r.advance()
}

// Congested reports whether the caller must wait before it reads more entries. That ends without any
// further message. Written entries that wait for their commit do not count: their leader bounds those.
func (r *Replica) Congested() bool {
	if r.role != Following {
		return false
	}
	arrears := r.log.Unwritten()
	for index := r.applied + 1; index <= r.commit && index <= r.log.Last() && arrears <= maxArrears; index++ {
		_, _, size := r.log.Describe(index)
		arrears += int64(Weight(size))
	}
	return arrears > maxArrears
}
