package simulation

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

const (
	tickMillis      = 10
	electionTimeout = replica.ElectionTicks * tickMillis * time.Millisecond

	firstConfiguration = "first"
)

// packet is a message between members. It is loaded when it leaves its sender, which it may then outlive.
type packet struct {
	replica.Message
	from, to *node
	loaded   bool
	blobs    []blobCopy
	// format is that of the sender's directory when the packet was loaded.
	format store.Format
}

type blobCopy struct {
	number  uint64
	content []byte
}

func (w *world) found() {
	founder, members := w.hub[0], map[string]string{}
	for _, each := range w.hub {
		members[each.name] = each.name
	}
	_, err := founder.load()
	w.must(err)
	w.must(founder.store.Found(w.nextID(founder), founder.name, replica.Founding(replica.Seat{Name: founder.name, ID: founder.newID}, members).Encode()))
	founder.exit(founder.disk.Kill(0), nil)
}

func (w *world) nextID(n *node) uint64 {
	w.ids = append(w.ids, n)
	n.newID = uint64(len(w.ids))
	return n.newID
}

func (n *node) send(message replica.Message) {
	if n.survivor == nil {
		n.packets = append(n.packets, &packet{Message: n.asRelease(message), from: n, to: n.ids[message.Raft.GetTo()-1]})
	}
}

// load reports false if the entries are no longer to be had.
func (p *packet) load() bool {
	if len(p.Raft.GetEntries()) > 0 {
		p.from.replica.CatchUp()
	}
	p.loaded, p.format = true, p.from.store.Format()
	for _, entry := range p.Raft.GetEntries() {
		pinned, found := p.from.replica.Log().Pin(entry.GetIndex(), entry.GetTerm())
		if !found {
			return false
		}
		payload, blobs, err := pinned.Read()
		p.Payloads = append(p.Payloads, bytes.Clone(payload))
		for _, blob := range blobs {
			content, failure := readAll(blob.Open())
			p.blobs, err = append(p.blobs, blobCopy{blob.Number, content}), errors.Join(err, failure)
		}
		if pinned.Release(); err != nil {
			p.from.fail(err)
			return false
		}
	}
	return true
}

func readAll(reader *store.BlobReader, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

// passes reports whether a member can send or take the packet now.
func (p *packet) passes(n *node) bool {
	return !n.paused || (n.held && len(p.Raft.GetEntries()) == 0)
}

// advance moves on by one stage the first packet from a place on that need not wait.
func (w *world) advance(from int) {
	at := slices.IndexFunc(w.packets[from:], func(p *packet) bool {
		return (!p.loaded && p.passes(p.from)) || (p.loaded && p.passes(p.to) && !w.cut[[2]*node{p.from, p.to}])
	})
	if at < 0 {
		return
	}
	at += from
	p := w.packets[at]
	if !p.loaded && p.from.alive() && p.load() {
		return
	}
	w.packets = slices.Delete(w.packets, at, at+1)
	if to := p.to; len(p.Payloads) == len(p.Raft.GetEntries()) && p.loaded && p.from.err == nil && to.alive() && to.replica.Log().ID == p.Raft.GetTo() {
		if !to.reads(p.format) || !p.from.reads(to.store.Format()) {
			return
		}
		for _, blob := range p.blobs {
			if to.stage(blob, p.Optional) != nil {
				return
			}
		}
		to.hasStrays = to.hasStrays || (len(p.blobs) > 0 && p.Raft.GetTerm() < to.replica.Ballot().Term)
		w.must(to.replica.Receive(to.asRelease(p.Message), to.time()))
		if !to.paused {
			to.step()
		}
	}
}

func (n *node) stage(blob blobCopy, optional bool) error {
	return n.replica.Log().Stage(blob.number, int64(len(blob.content)), func(coming int64) (_ io.Reader, err error) {
		if optional {
			err = n.replica.Admit(coming, true)
		}
		return bytes.NewReader(blob.content), err
	})
}

// leaderFor returns a leader that a member can reach, or nil.
func (w *world) leaderFor(n *node) *node {
	for _, each := range w.hub {
		if each != n && each.alive() && !each.paused && !w.cut[[2]*node{each, n}] {
			if leader, _ := each.replica.Leader(); leader == each.replica.Log().ID {
				return each
			}
		}
	}
	return nil
}

// enrol reports whether the member's store may be loaded.
func (n *node) enrol() bool {
	leader := n.leaderFor(n)
	if errors.Is(n.cause, store.ErrDamaged) {
		if leader == nil {
			return false
		}
		n.count("rebuild")
		if _, err := store.SetAside(n.options(), strconv.FormatUint(n.random.Uint64(), 36)); err != nil {
			n.fail(err)
			return false
		}
		n.cause = nil
	}
	opened, err := store.Open(n.options())
	if n.fail(err); err != nil {
		return false
	}
	defer opened.Close()
	membership, history, err := opened.Standing()
	switch n.fail(err); {
	case err != nil:
		return false
	case membership == nil && history:
		n.violate("%s takes its store for a single broker's", n.name)
	case membership != nil && (n.cause == nil || leader == nil):
		n.cause = nil
		return true
	case leader == nil:
		return false
	case membership != nil:
		n.newID = membership.ID
	case n.newID == 0:
		n.nextID(n)
	}
	return n.fetchSnapshot(leader, opened, membership != nil)
}

func (n *node) fetchSnapshot(leader *node, into *store.Store, known bool) bool {
	if !n.reads(leader.store.Format()) || !leader.reads(into.Format()) {
		return false
	}
	err := leader.replica.Join(replica.Seat{Name: n.name, ID: n.newID})
	leader.step()
	if _, seated := leader.replica.Roster().Seat(n.newID); err != nil || !seated || (known && leader.replica.Log().Applied < n.needed) {
		return false
	}
	var snapshot bytes.Buffer
	var next store.Membership
	err = leader.replica.Log().Snapshot(&snapshot, func(at store.Membership) error {
		next = at
		return nil
	})
	if leader.fail(err); err != nil {
		return false
	}
	if next.ID, next.Name, next.Vote = n.newID, n.name, 0; known && n.promised.Term >= next.Term {
		next.Term, next.Vote = n.promised.Term, n.promised.Vote
	}
	n.count(map[bool]string{true: "snapshot to catch up", false: "snapshot to join"}[known])
	if n.fail(into.Install(next, &snapshot)); n.err != nil || n.survivor != nil {
		return false
	}
	n.cause = nil
	leader.replica.Installed(n.newID, next.Applied)
	return true
}

func (w *world) tick() {
	w.now += tickMillis
	for _, each := range w.nodes {
		if each.alive() && each.member && !each.isFrozen() {
			each.replica.Tick(each.time())
		}
		if each.alive() && !each.paused {
			if each.member {
				each.replica.Review(each.time())
				// The log's limits do the same after a long absence.
				if w.shortLog {
					each.replica.Log().Trim(each.replica.Log().Applied - min(each.replica.Log().Applied, 1))
				}
			}
			each.step()
		}
	}
	if leader := w.server(); leader != nil && leader.member {
		if successor, reason := leader.replica.Preferred(); reason != nil {
			w.count("leader makes way")
			leader.stepDown(successor.Name)
		}
	}
}

// handOver is a planned change of leader, which may follow a change of the configuration.
func (w *world) handOver() {
	leader := w.server()
	if leader == nil || !leader.member {
		return
	}
	if w.random.IntN(2) == 0 {
		w.reconfigure(leader)
	}
	leader.stepDown("")
}

func (n *node) stepDown(name string) {
	n.dismiss(n)
	n.engine.Stop()
	for range n.random.IntN(3) {
		n.write()
	}
	if successor, err := n.replica.Successor(name); err == nil {
		n.count("handover")
		n.replica.HandOver(successor.ID)
	} else {
		n.replica.Retire(replica.ErrDeposed)
	}
	n.step()
}

// reconfigure gives the leader a new configuration, which only some of the others get.
func (w *world) reconfigure(leader *node) {
	w.count("new configuration")
	configuration := strconv.FormatUint(w.random.Uint64(), 36)
	for _, each := range w.hub {
		if each != leader && w.random.IntN(3) != 0 {
			continue
		}
		w.trace("%s loads %s", each.name, configuration)
		each.configuration, each.wasInForce, each.outdated = configuration, false, false
		if each.alive() {
			each.replica.Configure(configuration)
		}
	}
}

// judgeConfiguration follows each step of a leader that has its lease. Nobody reverts a file here, so no change may be undone.
func (n *node) judgeConfiguration() {
	if n.replica.StandingOf(n.name) != replica.InForce {
		return
	}
	if n.outdated {
		n.violate("%s has put its outdated configuration in force again", n.name)
	}
	for _, each := range n.hub {
		if each.configuration == n.configuration {
			each.wasInForce = true
		} else if each.wasInForce {
			each.outdated = true
		}
	}
}

// agrees reports whether every member votes, follows the server, and has applied all that it has,
// and whether the server's configuration is the one in force.
func (w *world) agrees() bool {
	server := w.server()
	if server == nil || (server.member && server.replica.StandingOf(server.name) != replica.InForce) {
		return false
	}
	return !slices.ContainsFunc(w.hub, func(each *node) bool {
		return each.member && (!each.alive() || !each.replica.Current() || each.replica.Log().Applied != server.replica.Log().Last())
	})
}
