// Package replica joins etcd's Raft to the store's journal. It is a plain state
// machine, with no goroutines, clock or sockets, and is guarded by the store's
// lock.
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
	// Records wait while so many entries do, which makes batches larger under load.
	maxUncommitted = 2
	// A leader whose disk takes longer over one write makes way.
	longestWrite = 10 * time.Second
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

	// What the step in progress brings: the machine's frames, or payloads from an index on.
	unstamped    int
	payloads     [][]byte
	payloadsFrom uint64
	// probing lets an append without entries out. Otherwise it would only carry
	// the commit index, which the next entry or heartbeat brings too.
	probing bool

	// These wait for the next write, and for the one in progress.
	responses, afterWrite []*pb.Message
	unwritten             bool
	writingSince          time.Time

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

// New starts to follow, from what the store has loaded.
func New(log *store.Replica, options Options, now time.Time) (*Replica, error) {
	r := &Replica{Options: options, log: log, now: now, epoch: now, commit: log.Applied, leaderCommit: math.MaxUint64, peers: map[uint64]peer{}}
	r.configurations = configurations{own: options.Configuration, reports: map[string]report{}}
	var err error
	if r.roster, err = ParseRoster(log.Roster); err != nil {
		return nil, err
	}
	r.node, err = raft.NewRawNode(&raft.Config{
		ID: log.ID, Storage: storage{r}, Applied: log.Applied, Logger: raftLogger{options.Logger},
		ElectionTick: ElectionTicks, HeartbeatTick: 2, PreVote: true, CheckQuorum: true,
		AsyncStorageWrites: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		// Bytes are bounded by storage.Entries and the store's backlog.
		MaxSizePerMsg: math.MaxUint64, MaxInflightMsgs: 256,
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

// Leased reports whether the replica leads, and no other can have been elected by now.
func (r *Replica) Leased(now time.Time) bool { return r.role == Leading && now.Before(r.leaseEnd) }

// Retire ends the replica's part in the log. The first cause stands.
func (r *Replica) Retire(cause error) {
	if r.role != Retired {
		r.role, r.cause = Retired, cause
		r.log.Yield()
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
	if r.role == Leading && !r.writingSince.IsZero() && now.Sub(r.writingSince) > longestWrite && r.roster.Voters() > 1 {
		r.Retire(fmt.Errorf("%w: its disk has taken more than %v over one write", ErrDeposed, longestWrite))
	}
	if r.role == Retired {
		r.node.TickQuiesced() // It must let other candidates in, and never be one.
		return
	}
	r.node.Tick()
	r.advance()
	if r.isLeader() {
		r.renewLease()
		r.review()
	}
	r.log.Trim(r.everywhere)
}

func (r *Replica) isLeader() bool { return r.role != Retired && r.state.RaftState == raft.StateLeader }

// renewLease sends the time around. The lease counts from then, however late the answers are read.
func (r *Replica) renewLease() {
	if r.role == Leading {
		r.node.ReadIndex(binary.LittleEndian.AppendUint64(nil, uint64(r.now.Sub(r.epoch))))
		r.advance()
	}
}

// Receive takes another member's message, and keeps none of its payloads. After
// an error the caller should drop the connection, so that the sender starts again.
func (r *Replica) Receive(message Message, now time.Time) error {
	m := message.Raft
	r.now = now
	r.notePeer(&message)
	switch kind := m.GetType(); {
	case raft.IsLocalMsg(kind) || kind == pb.MsgProp || m.GetTo() != r.log.ID || len(message.Payloads) != len(m.GetEntries()):
		return fmt.Errorf("a message of the kind %v is malformed", kind)
	case r.halted, r.role == Retired && (kind == pb.MsgApp || kind == pb.MsgSnap || kind == pb.MsgTimeoutNow):
		return nil
	case (kind == pb.MsgVote || kind == pb.MsgPreVote) && len(m.GetContext()) == 0 && now.Sub(r.epoch) < r.ElectionTimeout:
		// A leader may still hold a lease from before this member's restart. Only a handover has a context.
		return nil
	case kind == pb.MsgHeartbeat && m.GetCommit() > r.log.Last():
		r.Halt(errLost)
		return nil
	case r.drops(&message):
		return nil
	}
	for at, entry := range m.GetEntries() {
		if index := entry.GetIndex(); entry.GetType() == pb.EntryNormal && index > r.commit && m.GetTerm() >= r.log.Term {
			if err := r.log.Check(message.Payloads[at]); err != nil {
				return err
			}
		}
	}
	r.payloads, r.payloadsFrom = message.Payloads, m.GetIndex()+1
	r.probing = m.GetType() == pb.MsgHeartbeatResp || m.GetReject()
	_ = r.node.Step(m) // it refuses only answers from members that have left
	r.advance()
	r.payloads, r.probing = nil, false
	for at, entry := range m.GetEntries() {
		if entry.GetType() == pb.EntryNormal && r.has(entry) {
			r.log.UnstageAll(message.Payloads[at])
		}
	}
	if m.GetFrom() == r.state.Lead {
		r.everywhere = message.Everywhere
		r.current = r.current || (r.log.AppliedTerm == r.log.Term && r.log.Applied >= r.leaderCommit)
		if m.GetType() == pb.MsgHeartbeat {
			r.leaderCommit = message.Committed
		}
		if m.GetType() == pb.MsgHeartbeat && r.role == Following {
			r.reviewShortage(&message)
		}
	}
	return nil
}

// has reports whether an entry is in the log, or has been. One that comes twice brings its blobs twice.
func (r *Replica) has(entry *pb.Entry) bool {
	index := entry.GetIndex()
	if index <= r.log.Base() || index > r.log.Last() {
		return index <= r.log.Base()
	}
	term, _, _ := r.log.Describe(index)
	return term == entry.GetTerm()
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

// NeedsWrite reports whether Raft waits for the disk.
func (r *Replica) NeedsWrite() bool { return r.unwritten }

// BeginWrite proposes what the machine has appended. If it returns true, the
// caller must call store.Replica.Write without the lock, and then EndWrite.
func (r *Replica) BeginWrite(now time.Time) bool {
	if r.log.Last()-r.commit < maxUncommitted {
		r.propose()
	}
	if !r.unwritten {
		return false
	}
	r.afterWrite, r.responses = r.responses, r.afterWrite[:0]
	r.unwritten, r.writingSince = false, now
	return true
}

// EndWrite follows a write that has succeeded.
func (r *Replica) EndWrite() {
	r.writingSince = time.Time{}
	r.respond(r.afterWrite)
	clear(r.afterWrite)
	if !r.unwritten {
		// These waited for no frame of their own.
		r.respond(r.responses)
		r.responses = nil
	}
	r.advance()
}

func (r *Replica) propose() {
	if r.role != Leading || r.log.Err() != nil {
		return
	}
	entries := make([]*pb.Entry, r.log.Unproposed())
	if len(entries) == 0 {
		return
	}
	for at := range entries {
		entries[at] = new(pb.Entry)
	}
	if err := r.node.Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(r.log.ID), Entries: entries}); err != nil {
		r.Retire(ErrDeposed)
		return
	}
	r.unstamped = len(entries)
	r.advance()
}

// advance does all that Raft asks. It follows every step, so the entries that
// it finds are those of that step.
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
				r.append(m)
			case raft.LocalApplyThread:
				r.apply(m)
			default:
				r.send(m)
			}
		}
	}
	if r.role == Following && r.isLeader() && r.mayChange() == nil && !r.roster.Forming && r.passedOnAt.IsZero() && r.mayServe() {
		r.role, r.current = Leading, true
		r.log.HoldFormat(r.formatHolders())
		r.log.Lead()
		r.renewLease()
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

func (r *Replica) append(m *pb.Message) {
	if m.Term != nil {
		if r.commit = m.GetCommit(); m.GetTerm() != r.log.Term || m.GetVote() != r.log.Vote {
			r.log.SetVote(m.GetTerm(), m.GetVote())
			r.unwritten = true
		}
	}
	if m.Snapshot != nil {
		r.Halt(errOutrun)
		r.needed = m.Snapshot.GetMetadata().GetIndex()
		return
	}
	for _, entry := range m.GetEntries() {
		if r.unwritten = true; r.unstamped > 0 {
			r.unstamped--
			r.log.Stamp(entry.GetTerm(), r.commit)
			continue
		}
		// A new leader's first entry is empty.
		var payload []byte
		if at := entry.GetIndex() - r.payloadsFrom; at < uint64(len(r.payloads)) {
			payload = r.payloads[at]
		}
		isRoster := entry.GetType() == pb.EntryConfChange
		if isRoster {
			r.prepareFormat(payload)
		}
		r.log.Append(entry.GetTerm(), entry.GetIndex(), r.commit, isRoster, payload)
	}
	if r.unwritten || !r.writingSince.IsZero() {
		r.responses = append(r.responses, m.GetResponses()...)
	} else {
		r.respond(m.GetResponses())
	}
}

func (r *Replica) respond(responses []*pb.Message) {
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

func (r *Replica) apply(m *pb.Message) {
	for range m.GetEntries() {
		if r.role == Retired {
			return
		}
		isRoster, err := r.log.ApplyNext()
		if err == nil && isRoster {
			err = r.applyRoster()
		}
		if err != nil {
			r.Halt(err)
			return
		}
	}
	r.respond(m.GetResponses())
}
