package replica

import (
	"errors"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/towline-mq/towline/internal/store"
)

const stallTimeouts = int(longestStall / timeout)

func (m *member) isElected() bool {
	leader, _ := m.Leader()
	return leader == m.log.ID
}

func TestAHeldLockCausesNoElectionAndEndsNoLease(t *testing.T) {
	r, a, b, c := newRig(t)
	term := a.Ballot().Term
	for _, held := range [][]*member{{a}, {b}, {c}, {b, c}, {a, b, c}} {
		for _, m := range held {
			m.held = true
		}
		for range stallTimeouts / 2 * ElectionTicks {
			if r.step(); !a.Leased(r.now) {
				t.Fatalf("the lease has ended, with %d held from %s on", len(held), held[0].name)
			}
		}
		a.held, b.held, c.held = false, false, false
		if !r.commits(a) {
			t.Fatal("nothing is committed afterwards")
		}
	}
	for _, m := range r.members {
		if got := m.Ballot().Term; got != term {
			t.Errorf("%s has gone from the term %d to %d", m.name, term, got)
		}
	}
}

func TestAMemberVotesWhileItsLockIsHeldAndKeepsItsWord(t *testing.T) {
	r, a, b, c := newRig(t)
	r.run(1)
	b.held = true
	r.run(2)
	a.kill()
	r.until("c is elected", c.isElected)
	promised := store.Ballot{Term: c.Ballot().Term, Vote: c.log.ID}
	if b.log.Logged() == promised {
		t.Fatal("the journal was written without the lock")
	}
	b.end(b.disk.Crash(1))
	r.start(b)
	if b.Ballot() != promised {
		t.Fatalf("after a power loss it has the ballot %+v, and it had promised %+v", b.Ballot(), promised)
	}
	r.until("c serves", func() bool { return c.Role() == Leading })
	if b.log.Logged() != promised {
		t.Errorf("the journal has %+v", b.log.Logged())
	}
}

func TestADamagedVoteIsNotTakenForNone(t *testing.T) {
	r, _, b, _ := newRig(t)
	r.check(b.log.WriteVote(store.Ballot{Term: 9, Vote: 3}))
	b.kill()
	b.disk.FlipBit("data/vote", 70)
	opened, err := store.Open(store.Options{FS: b.disk, Directory: "data", Member: true})
	r.check(err)
	if err := opened.Load(noMachine{}); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("loading gives %v", err)
	}
}

func TestAVoteWaitsForTheDiskThatEveryReleaseReads(t *testing.T) {
	for name, each := range map[string]struct {
		older        []string
		held, frozen bool
	}{
		"the disk is stuck":        {frozen: true},
		"the cluster has format 1": {older: []string{"c"}, held: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, a, b, c := newRig(t, each.older...)
			r.run(1)
			b.held, b.frozen = each.held, each.frozen
			a.kill()
			for range 20 * ElectionTicks {
				if r.step(); c.isElected() {
					t.Fatal("c has b's vote")
				}
			}
			b.held, b.frozen = false, false
			r.until("one serves", func() bool { return len(r.served) == 2 })
		})
	}
}

func TestAMemberWhoseLockIsHeldIsNoCandidate(t *testing.T) {
	r, a, b, c := newRig(t)
	r.run(1)
	term := b.Ballot().Term
	b.held, c.held = true, true
	r.run(2)
	a.kill()
	r.run(20)
	if b.Ballot().Term != term || c.Ballot().Term != term {
		t.Errorf("the terms have gone from %d to %d and %d", term, b.Ballot().Term, c.Ballot().Term)
	}
}

func TestALeaderThatIsStuckForGoodMakesWay(t *testing.T) {
	for name, jam := range map[string]func(r *rig, a, b *member) *member{
		"its engine": func(_ *rig, a, _ *member) *member {
			a.held = true
			return a
		},
		"its disk": func(_ *rig, a, _ *member) *member {
			a.frozen = true
			a.store.Append([]byte("record"), true)
			return a
		},
		"before it serves": func(r *rig, a, b *member) *member {
			b.held = true
			a.HandOver(b.log.ID)
			r.until("b is elected", b.isElected)
			a.kill()
			r.start(a)
			return b
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, a, b, _ := newRig(t)
			r.run(1)
			stuck := jam(r, a, b)
			r.run(stallTimeouts - 1)
			if !stuck.isElected() {
				t.Fatalf("it has given up early: %v", stuck.Cause())
			}
			r.until("another serves", func() bool { return len(r.served) == 2 })
			if !errors.Is(stuck.Cause(), ErrDeposed) || r.served[1] == stuck.name {
				t.Errorf("%v have served, and the cause is %v", r.served, stuck.Cause())
			}
		})
	}
}

func TestADeposedLeaderGivesNoVoteWhileItsEngineMayUseTheLease(t *testing.T) {
	r, a, _, c := newRig(t)
	r.run(1)
	term := a.Ballot().Term + 1
	fromC := func(kind pb.MessageType) {
		r.check(a.Receive(Message{Raft: &pb.Message{
			Type: &kind, From: new(c.log.ID), To: new(a.log.ID), Term: &term, LogTerm: &term, Index: new(a.log.Last()),
		}}, r.now))
	}
	fromC(pb.MsgAppResp)
	if fromC(pb.MsgVote); a.Role() != Retired || a.Ballot().Vote != 0 {
		t.Fatalf("it has the role %v and the ballot %+v", a.Role(), a.Ballot())
	}
	a.CatchUp()
	if fromC(pb.MsgVote); a.Ballot().Vote != c.log.ID {
		t.Errorf("with its engine stopped, it has the ballot %+v", a.Ballot())
	}
}

// offer gives a follower one small entry, as if it were committed.
func (r *rig) offer(leader, to *member) {
	term, last := leader.Ballot().Term, to.log.Last()
	r.check(to.Receive(Message{Payloads: [][]byte{nil}, Raft: &pb.Message{
		Type: pb.MsgApp.Enum(), From: new(leader.log.ID), To: new(to.log.ID), Term: &term, LogTerm: &term, Index: &last, Commit: new(last + 1),
		Entries: []*pb.Entry{{Term: &term, Index: new(last + 1)}},
	}}, r.now))
}

func TestAFollowerTakesOnlySoManyEntriesAheadOfItsDiskAndItsEngine(t *testing.T) {
	r, a, b, _ := newRig(t)
	r.run(1)
	write := func() {
		b.BeginWrite(r.now)
		r.check(b.log.Write())
		b.EndWrite()
	}
	fill := func(what string) {
		for !b.Congested() {
			if r.offer(a, b); (b.log.Last()-b.log.Applied)*entryBytes > maxArrears+entryBytes {
				t.Fatalf("it takes entries without end, ahead of its %s", what)
			}
		}
	}
	fill("disk")
	if len(b.responses) > maxAnswers+1 {
		t.Errorf("%d answers wait", len(b.responses))
	}
	for write(); !b.Congested(); write() {
		fill("engine")
	}
	if acknowledged := r.network[len(r.network)-1].Raft.GetIndex(); acknowledged != b.log.Last() {
		t.Errorf("it has acknowledged %d of %d", acknowledged, b.log.Last())
	}
	for b.NeedsStore() {
		b.Apply(b.Applicable(), func(int) bool { return true })
		b.CatchUp()
	}
	if b.Congested() || b.log.Applied != b.log.Last() {
		t.Errorf("it has applied %d of %d, or is still congested", b.log.Applied, b.log.Last())
	}
}
