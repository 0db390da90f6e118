package replica

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/towline-mq/towline/internal/store"
)

// This file keeps Raft's answers back until what they promise is on the disk.
//
// The answer to entries waits for the journal. The answer to a candidate waits only for
// the ballot, which the journal or the vote file may be the first to have.

const (
	// Records wait while so many entries do, which makes batches larger under load.
	maxUncommitted = 2
	// maxAnswers is more than a leader has in flight.
	maxAnswers = 8 * MaxInFlight
)

// answers are messages that wait for the disk.
type answers []*pb.Message

// add drops an earlier answer of the same kind to the same member once too many wait. The later one says as much.
func (a *answers) add(added *pb.Message) {
	if len(*a) >= maxAnswers {
		at := slices.IndexFunc(*a, func(each *pb.Message) bool { return each.GetTo() == added.GetTo() && each.GetType() == added.GetType() })
		if at >= 0 {
			*a = slices.Delete(*a, at, at+1)
		}
	}
	*a = append(*a, added)
}

// noteAppend takes what Raft wants stored, and the answers that depend on it.
func (r *Replica) noteAppend(m *pb.Message) {
	if m.Term != nil {
		r.commit = m.GetCommit()
		r.setBallot(store.Ballot{Term: m.GetTerm(), Vote: m.GetVote()})
	}
	if m.Snapshot != nil {
		r.Halt(errOutrun)
		r.needed = m.Snapshot.GetMetadata().GetIndex()
		return
	}
	if len(m.GetEntries()) > 0 {
		r.unlogged = append(r.unlogged, m.GetEntries()...)
		r.unwritten = true
	}
	for _, answer := range m.GetResponses() {
		kind := answer.GetType()
		isVote := kind == pb.MsgVoteResp || kind == pb.MsgPreVoteResp
		switch {
		case isVote && !r.ballotSaved:
			r.votes.add(answer)
		case !isVote && (r.unwritten || !r.writingSince.IsZero()):
			r.responses.add(answer)
		default:
			r.respond(answer)
		}
	}
}

func (r *Replica) setBallot(next store.Ballot) {
	if next != r.ballot {
		r.ballot, r.ballotSaved, r.unwritten = next, false, true
	}
}

func (r *Replica) respond(responses ...*pb.Message) {
	for _, m := range responses {
		if r.halted {
			return
		} else if m.GetTo() == r.log.ID {
			_ = r.node.Step(m)
		} else {
			r.send(m)
		}
	}
}

// NeedsWrite reports whether Raft waits for the journal.
func (r *Replica) NeedsWrite() bool { return r.unwritten }

// BeginWrite proposes what the machine has appended. It needs the store's lock. If it returns true, the
// caller must call store.Replica.Write without a lock, and then EndWrite.
func (r *Replica) BeginWrite(now time.Time) bool {
	r.CatchUp()
	if r.log.Last()-r.commit < maxUncommitted {
		r.propose()
	}
	if !r.unwritten {
		return false
	}
	r.afterWrite, r.responses = r.responses, r.afterWrite[:0]
	r.unwritten, r.writingSince, r.writingBallot = false, now, r.log.Logged()
	return true
}

// EndWrite follows a write that has succeeded.
func (r *Replica) EndWrite() {
	r.writingSince = time.Time{}
	r.respond(r.afterWrite...)
	clear(r.afterWrite)
	if !r.unwritten {
		// These waited for no frame of their own.
		r.respond(r.responses...)
		r.responses = nil
	}
	r.NoteSaved(r.writingBallot)
}

// UnsavedBallot returns a ballot for store.Replica.WriteVote, if there is one that would let an answer go sooner.
func (r *Replica) UnsavedBallot() (ballot store.Ballot, found bool) {
	return r.ballot, len(r.votes) > 0 && !r.halted && r.roster.FormatInForce() >= store.Format2
}

// NoteSaved says that a ballot is on the disk.
func (r *Replica) NoteSaved(saved store.Ballot) {
	if saved == r.ballot {
		r.ballotSaved = true
		r.respond(r.votes...)
		r.votes = nil
	}
	r.advance()
}
