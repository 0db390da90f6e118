// Package replica joins etcd's Raft to the store's journal. It is a plain state
// machine, with no goroutines, clock or sockets.
//
// A replica has a lock of its own, which comes after the store's and is never held
// while the store's machine works. That lock is enough for ticks, heartbeats, votes
// and answers: what they ask of the store is noted, and done by CatchUp. A method
// that needs the store's lock too says so. The log's entries change only under
// both locks, so either lets them be looked up.
//
// Raft sees only each entry's term, index and type. The records stay in the
// journal, and the caller sends them beside each message, so that they are
// copied and written once.
//
// A replica follows, may come to lead, and then retires: a leader's engine runs
// ahead of the log, so only a new one, loaded from the disk, can follow again.
package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/towline-mq/towline/internal/store"
)

const (
	// ElectionTicks is how many calls of Tick make an election timeout.
	ElectionTicks = 10
	// A follower refuses other candidates for an election timeout after a
	// heartbeat. The lease is shorter, for ticks that come early.
	leaseTicks = ElectionTicks - 2
	// MaxInFlight bounds the messages with entries that a member has yet to answer.
	MaxInFlight = 64
	// A leader makes way if its disk takes longer over one write, or the store's lock is held for longer.
	longestStall = 10 * time.Second
)

// Role is where a replica is in its life.
type Role uint8

const (
	// Following includes a candidate, and a leader that has yet to apply what it inherited.
	Following Role = iota
	Leading
	// Retired votes, but stores and applies nothing more.
	Retired
)

// The causes of a retirement, beside the store's failure.
var (
	ErrDeposed = errors.New("this member is no longer the leader")
	ErrRemoved = errors.New("this member was removed from the cluster")
	// ErrBehind says that the member needs a snapshot.
	ErrBehind   = errors.New("this member needs a snapshot")
	errOutrun   = fmt.Errorf("%w: the leader's log no longer reaches back to this member's", ErrBehind)
	errOutgrown = fmt.Errorf("%w: its disk has room for one, and none for the entries that it lacks", ErrBehind)
	errLost     = fmt.Errorf("%w: the journal ends before entries that this member had acknowledged", store.ErrDamaged)
)

// Options configures a Replica.
type Options struct {
	Logger          *slog.Logger
	ElectionTimeout time.Duration
	// Configuration is the first digest, as Configure takes it.
	Configuration string
	// Send must neither block nor call the replica. It may drop the message.
	Send func(Message)
}

// Replica is one member's Raft node.
type Replica struct {
	Options
	log    *store.Replica
	node   *raft.RawNode
	roster Roster
	// now is the time last told, and epoch the first.
	now, epoch time.Time

	role   Role
	cause  error
	state  raft.SoftState
	commit uint64
	// needed is the least index of the snapshot that ErrBehind asks for.
	needed uint64
	// halted is a retirement that does not even vote.
	halted bool

	// ballot is the term and the vote, and ballotSaved says that the disk has them.
	ballot      store.Ballot
	ballotSaved bool
	// unlogged has the entries that the journal has yet to be given.
	unlogged []*pb.Entry
	// applicable is the last entry that is committed and written.
	applicable uint64
	// These are the store's, as of the last CatchUp.
	applied, appliedTerm uint64
	snapshotSize         int64
	// machineLeads is set from the store's Lead to its Yield.
	machineLeads bool
	// unreviewed counts the ticks since the last Review.
	unreviewed int

	// probing lets an append without entries out. Otherwise it would only carry
	// the commit index, which the next entry or heartbeat brings too.
	probing bool

	// These wait for the next write, for the one in progress, and for the ballot.
	responses, afterWrite, votes answers

	unwritten     bool
	writingSince  time.Time
	writingBallot store.Ballot

	leaseEnd    time.Time
	peers       map[uint64]peer
	everywhere  uint64
	changeIndex uint64 // of the last roster proposed
	// The commit index at the last tick, which a learner must reach to vote.
	recentCommit uint64
	// current is set once the member has applied leaderCommit, which is a heartbeat old.
	current      bool
	leaderCommit uint64

	// electedAt is when this member last won an election, and passedOnAt when it then made way, or zero.
	electedAt, passedOnAt time.Time
	configurations        configurations
	shortage              shortage
	rationing             rationing
}

// peer is what another member last said.
type peer struct {
	heard                    time.Time
	leading, full, accepting bool
	room                     int64
	reads                    readerReport
}

// New starts to follow, from what the store has loaded. It needs the store's lock.
func New(log *store.Replica, options Options, now time.Time) (*Replica, error) {
	r := &Replica{Options: options, log: log, now: now, epoch: now, commit: log.Applied, leaderCommit: math.MaxUint64, peers: map[uint64]peer{}}
	r.configurations = configurations{own: options.Configuration, reports: map[string]report{}}
	r.applied, r.appliedTerm, r.snapshotSize = log.Applied, log.AppliedTerm, log.SnapshotSize()
	r.ballot, r.ballotSaved = log.Logged(), true
	r.setBallot(log.Promised())
	var err error
	if r.roster, err = ParseRoster(log.Roster); err != nil {
		return nil, err
	}
	r.node, err = raft.NewRawNode(&raft.Config{
		ID: log.ID, Storage: storage{r}, Applied: log.Applied, Logger: raftLogger{options.Logger},
		ElectionTick: ElectionTicks, HeartbeatTick: 2, PreVote: true, CheckQuorum: true,
		AsyncStorageWrites: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		// Bytes are bounded by storage.Entries and the store's backlog.
		MaxSizePerMsg: math.MaxUint64, MaxInflightMsgs: MaxInFlight,
	})
	if err != nil {
		return nil, err
	}
	r.noteRoster()
	return r, nil
}

// Log returns the store's side.
func (r *Replica) Log() *store.Replica { return r.log }

func (r *Replica) Role() Role { return r.role }

// Cause says why the replica has retired.
func (r *Replica) Cause() error { return r.cause }

// Needed returns the least index of a snapshot that may replace the store, after ErrBehind.
func (r *Replica) Needed() uint64 { return r.needed }

// Ballot returns the term and the vote, which may not be on the disk yet.
func (r *Replica) Ballot() store.Ballot { return r.ballot }

// LeaseEnd returns when the lease that this member has or had as a leader ends.
func (r *Replica) LeaseEnd() time.Time { return r.leaseEnd }

// Leased reports whether the replica leads, and no other can have been elected by now.
func (r *Replica) Leased(now time.Time) bool { return r.role == Leading && now.Before(r.leaseEnd) }

// Retire ends the replica's part in the log. The first cause stands.
func (r *Replica) Retire(cause error) {
	if r.role != Retired {
		r.role, r.cause = Retired, cause
	}
}

// Campaign asks for an election without waiting for the timeout.
func (r *Replica) Campaign() {
	if r.role == Following {
		_ = r.node.Campaign()
		r.advance()
	}
}

// Tick is to be called ElectionTicks times in each election timeout.
func (r *Replica) Tick(now time.Time) {
	r.now = now
	r.unreviewed++
	if r.isLeader() && r.roster.Voters() > 1 {
		if stalled := r.stalled(longestStall); stalled != "" {
			r.Retire(fmt.Errorf("%w: its %s has been stuck for more than %v", ErrDeposed, stalled, longestStall))
		}
	}
	if r.role == Retired || (!r.isLeader() && r.stalled(r.ElectionTimeout) != "") {
		r.node.TickQuiesced() // It must let other candidates in, and not be one.
		return
	}
	r.node.Tick()
	r.advance()
	r.renewLease()
}

// stalled names the part of this member that has not moved for longer than a span, or returns "".
func (r *Replica) stalled(span time.Duration) string {
	switch {
	case time.Duration(r.unreviewed-1)*(r.ElectionTimeout/ElectionTicks) > span:
		return "engine"
	case !r.writingSince.IsZero() && r.now.Sub(r.writingSince) > span:
		return "disk"
	}
	return ""
}

func (r *Replica) isLeader() bool { return r.role != Retired && r.state.RaftState == raft.StateLeader }

// renewLease sends the time around. The lease counts from then, however late the answers are read.
func (r *Replica) renewLease() {
	if r.role == Leading {
		r.node.ReadIndex(binary.LittleEndian.AppendUint64(nil, uint64(r.now.Sub(r.epoch))))
		r.advance()
	}
}

// Receive takes another member's message, and keeps none of its payloads. One that has entries needs the
// store's lock. After an error the caller should drop the connection, so that the sender starts again.
func (r *Replica) Receive(message Message, now time.Time) error {
	m := message.Raft
	r.now = now
	hasEntries := len(m.GetEntries()) > 0
	if hasEntries {
		r.CatchUp()
	}
	r.notePeer(&message)
	switch kind := m.GetType(); {
	case raft.IsLocalMsg(kind) || kind == pb.MsgProp || m.GetTo() != r.log.ID || len(message.Payloads) != len(m.GetEntries()):
		return fmt.Errorf("a message of the kind %v is malformed", kind)
	case r.halted, r.role == Retired && (kind == pb.MsgApp || kind == pb.MsgSnap || kind == pb.MsgTimeoutNow):
		return nil
	case (kind == pb.MsgVote || kind == pb.MsgPreVote) && len(m.GetContext()) == 0 && now.Sub(r.epoch) < r.ElectionTimeout:
		// A leader may still hold a lease from before this member's restart. Only a handover has a context.
		return nil
	case (kind == pb.MsgVote || kind == pb.MsgPreVote) && r.machineLeads && now.Before(r.leaseEnd):
		// The machine may be dispatching under the lease, and not have heard of a retirement.
		return nil
	case kind == pb.MsgHeartbeat && m.GetCommit() > r.log.Last():
		r.Halt(errLost)
		return nil
	case r.drops(&message):
		return nil
	}
	if !hasEntries {
		r.step(m)
	} else if err := r.receiveEntries(&message); err != nil {
		return err
	}
	if m.GetFrom() == r.state.Lead {
		r.everywhere = message.Everywhere
		r.current = r.current || (r.appliedTerm == r.ballot.Term && r.applied >= r.leaderCommit)
		if m.GetType() == pb.MsgHeartbeat {
			r.leaderCommit = message.Committed
		}
		if m.GetType() == pb.MsgHeartbeat && r.role == Following {
			r.reviewShortage(&message)
		}
	}
	return nil
}

func (r *Replica) step(m *pb.Message) {
	r.probing = m.GetType() == pb.MsgHeartbeatResp || m.GetReject()
	_ = r.node.Step(m) // it refuses only answers from members that have left
	r.advance()
	r.probing = false
}

// Halt retires, and ends the voting too.
func (r *Replica) Halt(cause error) {
	r.Retire(cause)
	r.cause, r.halted = cause, true
}

// Unreachable says that messages to a member may have been dropped.
func (r *Replica) Unreachable(id uint64) {
	r.node.ReportUnreachable(id)
	r.advance()
}

// advance takes all that Raft asks. It follows every step.
func (r *Replica) advance() {
	for !r.halted && r.node.HasReady() {
		if err := r.log.Err(); err != nil {
			r.Halt(err)
			return
		}
		ready := r.node.Ready()
		if ready.SoftState != nil {
			r.noteState(*ready.SoftState)
		}
		for _, read := range ready.ReadStates {
			r.leaseEnd = r.epoch.Add(time.Duration(binary.LittleEndian.Uint64(read.RequestCtx)) + r.ElectionTimeout*leaseTicks/ElectionTicks)
		}
		for _, m := range ready.Messages {
			switch m.GetTo() {
			case raft.LocalAppendThread:
				r.noteAppend(m)
			case raft.LocalApplyThread:
				r.applicable = m.GetEntries()[len(m.GetEntries())-1].GetIndex()
			default:
				r.send(m)
			}
		}
	}
}

func (r *Replica) noteState(state raft.SoftState) {
	r.state = state
	// What this member had no room for, another leader may not have in its log.
	r.shortage.wanted, r.shortage.snapshot = 0, false
	switch {
	case r.isLeader():
		r.electedAt, r.passedOnAt, r.changeIndex = r.now, time.Time{}, 0
		r.shortage, r.rationing = shortage{}, rationing{}
		r.log.RefuseFor(nil)
	case r.role == Leading:
		r.Retire(ErrDeposed)
	}
}
