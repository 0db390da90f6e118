package replica

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/towline-mq/towline/internal/store"
)

// Message is what one replica tells another.
type Message struct {
	Raft *pb.Message
	// Payloads has what each entry holds. Send leaves it for the caller to fill, by store.Replica.Pin.
	Payloads [][]byte
	// Leading says that the sender takes clients.
	Leading bool
	// Full says that the sender's disk has no room for messages, and Accepting that it takes optional entries nonetheless.
	Full, Accepting bool
	// Optional lets a member without room drop the entries or the snapshot. On a heartbeat it is about the next entries.
	Optional bool
	// Committed is the sender's commit index, and Everywhere one that every member has.
	Committed, Everywhere uint64
	// Notice is nil on entries and their answers, and from a release that sends none.
	Notice *Notice
}

// Weight returns what an entry of a size counts towards MessageBytes.
func Weight(size int) int { return max(size, entryBytes) }

// Split divides a message without payloads before one of its entries. The two in order mean what it does.
func (m Message) Split(at int) (first, rest Message) {
	whole, entries := m.Raft, m.Raft.GetEntries()
	part := func(index, term *uint64, entries []*pb.Entry) Message {
		m.Raft = &pb.Message{
			Type: whole.Type, From: whole.From, To: whole.To, Term: whole.Term, Commit: whole.Commit, Index: index, LogTerm: term, Entries: entries,
		}
		return m
	}
	return part(whole.Index, whole.LogTerm, entries[:at]), part(entries[at-1].Index, entries[at-1].Term, entries[at:])
}

// Notice is what a member says of itself. It travels as JSON, so add fields and rename none.
type Notice struct {
	// Configuration is a digest.
	Configuration string `json:"configuration,omitempty"`
	// Leaving says that the member is about to stop.
	Leaving bool `json:"leaving,omitempty"`
	// Room is how many more bytes of messages its disk takes.
	Room int64 `json:"room"`
	// SnapshotSize is about what a snapshot of its store takes.
	SnapshotSize int64 `json:"snapshot_size"`
	// Reads is the newest format that its release reads, or 0 for format 1.
	Reads store.Format `json:"reads,omitempty"`
}

func carriesNotice(m *pb.Message) bool {
	return m.GetType() != pb.MsgApp && m.GetType() != pb.MsgAppResp
}

func (r *Replica) send(m *pb.Message) {
	optional := r.optional(m)
	withheld := optional && r.Exhausted(m.GetTo())
	switch m.GetType() {
	case pb.MsgApp:
		if withheld {
			// Raft then tries again after each heartbeat, from where the member stopped.
			r.node.ReportUnreachable(m.GetTo())
		}
		if withheld || (len(m.GetEntries()) == 0 && !r.probing) {
			return
		}
	case pb.MsgSnap:
		// Raft is not to wait: Installed tells it when the member has fetched one.
		r.node.ReportSnapshot(m.GetTo(), raft.SnapshotFailure)
		if withheld {
			return
		}
	default:
	}
	message := Message{
		Raft: m, Leading: r.role == Leading, Full: r.Full(), Accepting: !r.exhausted(), Optional: optional,
		Everywhere: r.everywhere, Committed: r.commit,
	}
	if carriesNotice(m) {
		message.Notice = &Notice{
			Configuration: r.configurations.own, Leaving: r.configurations.leaving,
			Room: r.log.Space().Room, SnapshotSize: r.snapshotSize, Reads: store.NewestFormat,
		}
	}
	r.Send(message)
}

// notePeer remembers what a message says of its sender.
func (r *Replica) notePeer(message *Message) {
	m := message.Raft
	if _, seated := r.roster.Seat(m.GetFrom()); !seated && m.GetType() != pb.MsgHeartbeat {
		return
	}
	earlier := r.peers[m.GetFrom()]
	now := peer{heard: r.now, leading: message.Leading, full: message.Full, accepting: message.Accepting, room: earlier.room, reads: earlier.reads}
	if message.Notice != nil {
		now.room = message.Notice.Room
	}
	if carriesNotice(m) {
		now.reads = r.readerReportOf(message.Notice)
		r.noteNotice(m.GetFrom(), message.Notice)
	}
	r.peers[m.GetFrom()] = now
	if now.full != earlier.full && r.isLeader() {
		r.ration()
	}
}
