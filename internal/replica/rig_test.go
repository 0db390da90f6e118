package replica

import (
	"errors"
	"io"
	"log/slog"
	"slices"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

const (
	tick    = 10 * time.Millisecond
	timeout = ElectionTicks * tick
)

// rig is the members a, b and c, with a clock and a network that a test drives.
type rig struct {
	t       *testing.T
	now     time.Time
	members []*member
	network []Message
	// served has the name of each member that has come to serve, in order.
	served []string
}

// member has no Replica while it is down.
type member struct {
	*Replica
	name, configuration string
	disk                *simdisk.Disk
	store               *store.Store
	hasServed           bool
	// older stands for a release that reads only format 1, and so neither says nor hears what a member reads.
	older bool
	// held stands for an engine that keeps the store's lock, and frozen for a disk that finishes no write.
	held, frozen, writing bool
}

type noMachine struct{}

func (noMachine) Restore(io.Reader) error         { return nil }
func (noMachine) Apply(store.Record) error        { return nil }
func (noMachine) Finish() bool                    { return true }
func (noMachine) Applied()                        {}
func (noMachine) Snapshot() func(io.Writer) error { return func(io.Writer) error { return nil } }

// newRig returns once a serves, with the configuration "first" in force. The named members are of an older release.
func newRig(t *testing.T, older ...string) (r *rig, a, b, c *member) {
	cryptotest.SetGlobalRandom(t, 1)
	r = &rig{t: t, now: time.Unix(1e9, 0)}
	roster := Roster{Version: 1, Lists: [][]string{{"a", "b", "c"}}}
	for at, name := range roster.Lists[0] {
		roster.Seats = append(roster.Seats, Seat{Name: name, ID: uint64(at + 1), Voter: true})
	}
	for _, seat := range roster.Seats {
		m := &member{name: seat.Name, configuration: "first", disk: simdisk.New(seat.ID), older: slices.Contains(older, seat.Name)}
		r.load(m)
		r.check(errors.Join(m.store.Found(seat.ID, seat.Name, roster.Encode()), m.store.Close()))
		r.members = append(r.members, m)
		r.start(m)
	}
	a, b, c = r.members[0], r.members[1], r.members[2]
	r.now = r.now.Add(timeout)
	a.Campaign()
	r.until("the first configuration is in force", func() bool { return a.Role() == Leading && c.standing() == InForce })
	return r, a, b, c
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) load(m *member) {
	var err error
	m.store, err = store.Open(store.Options{FS: m.disk, Directory: "data", Member: true, SegmentSize: 32 << 10})
	r.check(err)
	r.check(m.store.Load(noMachine{}))
}

func (r *rig) start(m *member) {
	r.load(m)
	var err error
	m.Replica, err = New(m.store.Replica(), Options{
		Logger: slog.New(slog.DiscardHandler), ElectionTimeout: timeout, Configuration: m.configuration,
		Send: func(message Message) { r.network = append(r.network, message) },
	}, r.now)
	r.check(err)
}

func (m *member) kill() { m.end(m.disk.Kill(1)) }

func (m *member) end(left *simdisk.Disk) {
	m.Replica, m.disk, m.hasServed, m.held, m.writing = nil, left, false, false, false
}

func (m *member) reload(configuration string) {
	m.configuration = configuration
	m.Configure(configuration)
}

// step is one tick, and all that follows from it.
func (r *rig) step() {
	r.now = r.now.Add(tick)
	running := slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return m.Replica == nil })
	for _, m := range running {
		m.Tick(r.now)
		if !m.held {
			_, err := m.store.Maintain()
			r.check(err)
			m.Review(r.now)
		}
	}
	for busy := true; busy; {
		busy = r.deliver()
		for _, m := range running {
			busy = r.work(m) || busy
			if m.Role() == Leading && !m.hasServed {
				m.hasServed, r.served = true, append(r.served, m.name)
			}
		}
	}
}

// work does what a member's goroutines do between messages.
func (r *rig) work(m *member) (worked bool) {
	if ballot, found := m.UnsavedBallot(); found && m.held {
		r.check(m.log.WriteVote(ballot))
		m.NoteSaved(ballot)
		return true
	}
	if m.held {
		return false
	}
	if m.NeedsStore() {
		m.Apply(m.Applicable(), func(int) bool { return true })
		m.CatchUp()
		worked = true
	}
	m.writing = m.writing || m.BeginWrite(r.now)
	if m.writing && !m.frozen {
		r.check(m.log.Write())
		m.EndWrite()
		m.writing, worked = false, true
	}
	return worked
}

// deliver loses the entries that would wait for a lock.
func (r *rig) deliver() (delivered bool) {
	messages := r.network
	r.network = nil
	for _, message := range messages {
		from, to := r.members[message.Raft.GetFrom()-1], r.members[message.Raft.GetTo()-1]
		if from.Replica == nil || (len(message.Raft.GetEntries()) > 0 && (from.held || to.held)) {
			continue
		}
		if message.Notice != nil && (from.older || to.older) {
			message.Notice.Reads = 0
		}
		if to.Replica != nil && r.attachPayloads(&message) {
			r.check(to.Receive(message, r.now))
		}
	}
	return len(messages) > 0
}

// attachPayloads reports false if the sender's log has given up an entry.
func (r *rig) attachPayloads(message *Message) bool {
	from := r.members[message.Raft.GetFrom()-1]
	for _, entry := range message.Raft.GetEntries() {
		from.CatchUp()
		pinned, found := from.store.Replica().Pin(entry.GetIndex(), entry.GetTerm())
		if !found {
			return false
		}
		payload, _, err := pinned.Read()
		r.check(err)
		message.Payloads = append(message.Payloads, slices.Clone(payload))
		pinned.Release()
	}
	return true
}

func (r *rig) run(timeouts int) {
	for range timeouts * ElectionTicks {
		r.step()
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for ticks := 0; !holds(); ticks++ {
		if ticks == 100*ElectionTicks {
			r.t.Fatalf("never: %s", what)
		}
		r.step()
	}
}

func (r *rig) expectServed(names ...string) {
	r.t.Helper()
	if !slices.Equal(r.served, names) {
		r.t.Fatalf("these have served: %v, and not %v", r.served, names)
	}
}
