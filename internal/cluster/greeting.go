package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

// The versions of the protocol that this release speaks. Two members use the newest that both do.
const (
	oldestVersion = 1
	newestVersion = 1
)

const (
	// maxStrangers bounds the connections that have yet to greet. More wait in the kernel's queue.
	maxStrangers = 4096
	// A greeting may take this long, or four election timeouts if that is longer.
	greetingTimeout = 2 * time.Second
)

// What a connection is for.
const (
	forProbe    = "probe"
	forControl  = "control"
	forAppends  = "appends"
	forCargo    = "cargo"
	forSnapshot = "snapshot"
	forClient   = "client"
	forRequest  = "request"
)

// What a data directory holds. It is "" until that is known.
const (
	standingBlank   = "blank"
	standingSingle  = "single"
	standingDamaged = "damaged"
	standingMember  = "member"
)

// identity is what a member says of itself.
type identity struct {
	Standing string `json:"standing"`
	Cluster  string `json:"cluster,omitempty"`
	ID       uint64 `json:"id,omitempty"`
	// Roster is the latest that it has applied or been shown.
	Roster replica.Roster `json:"roster,omitzero"`
	// Leader names the member that it takes to lead.
	Leader string `json:"leader,omitempty"`
}

// greeting opens each connection, and answers. Every later version must read it, so add fields and rename none.
type greeting struct {
	Oldest int    `json:"oldest"`
	Newest int    `json:"newest"`
	Name   string `json:"name"`
	identity
	formats
	// Names is its configuration's list of members, sorted.
	Names     []string          `json:"names"`
	Endpoints map[string]string `json:"endpoints,omitempty"`
	// Starting is the digest of its configuration, while it has no store loaded.
	Starting string `json:"starting,omitempty"`
	// SnapshotSize is about what a snapshot of its store takes.
	SnapshotSize int64 `json:"snapshot_size,omitempty"`

	// The dialler gives the purpose, the id that it expects if any, and the client that it relays if any.
	Purpose string  `json:"purpose,omitempty"`
	To      uint64  `json:"to,omitempty"`
	Client  *client `json:"client,omitempty"`
	// Refusal is the answer of a member that cannot do that now.
	Refusal string `json:"refusal,omitempty"`
}

// mismatch is a disagreement between two members that only an operator can end.
type mismatch string

func (m mismatch) Error() string { return string(m) }

func (m *Member) identity() identity {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.self
}

func (m *Member) identify(change func(*identity)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change(&m.self)
}

func (m *Member) greeting() *greeting {
	return &greeting{
		Oldest: oldestVersion, Newest: newestVersion, Name: m.name, identity: m.identity(), Names: m.names(), Endpoints: m.options.Endpoints,
		Starting: m.startingDigest(), SnapshotSize: m.snapshotSize.Load(), formats: formats{Format: m.directoryFormat(), Reads: store.NewestFormat},
	}
}

// disagreement is the same from both sides, so neither need take the other's word for it.
func disagreement(ours, theirs *greeting) error {
	latest := ours.Roster
	if theirs.Roster.Version > latest.Version {
		latest = theirs.Roster
	}
	switch {
	case min(ours.Newest, theirs.Newest) < max(ours.Oldest, theirs.Oldest):
		return mismatch(fmt.Sprintf("it speaks versions %d to %d of the cluster's protocol, and this member %d to %d: upgrade the older one",
			theirs.Oldest, theirs.Newest, ours.Oldest, ours.Newest))
	case ours.Cluster != "" && theirs.Cluster != "" && ours.Cluster != theirs.Cluster:
		return mismatch(fmt.Sprintf("its data directory belongs to another cluster (%s) than this member's (%s)", theirs.Cluster, ours.Cluster))
	case slices.Equal(ours.Names, theirs.Names) || (latest.Knows(ours.Names) && latest.Knows(theirs.Names)):
		return cmp.Or(checkReader(theirs, ours.Name, ours.Format), checkReader(ours, theirs.Name, theirs.Format))
	}
	text := fmt.Sprintf("the member lists disagree: cluster.members names %s there, and %s here", strings.Join(theirs.Names, ", "), strings.Join(ours.Names, ", "))
	if latest.Version != 0 {
		text += fmt.Sprintf("; the cluster has %s, which only 'towline cluster add' and 'remove' change", strings.Join(latest.Names(), ", "))
	}
	return mismatch(text)
}

func (m *Member) patience() time.Duration { return max(greetingTimeout, 4*m.options.ElectionTimeout) }

// dial connects to a member and exchanges greetings. The context bounds only that.
func (m *Member) dial(ctx context.Context, seat replica.Seat, purpose string, relayed *client) (*wire, *greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, m.patience())
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", m.addressOf(seat))
	if err != nil {
		return nil, nil, err
	}
	w, ours, theirs := newWire(socket, tls.Client, m.tls), m.greeting(), new(greeting)
	ours.Purpose, ours.To, ours.Client = purpose, seat.ID, relayed
	keep := context.AfterFunc(ctx, w.drop)
	if err = w.tell(ours); err == nil {
		err = hear(w, theirs)
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		err = mismatch("that is no member's cluster port")
	} else if _, broken := errors.AsType[*net.OpError](err); broken || errors.Is(err, io.EOF) {
		err = errors.New("it hangs up")
	}
	if !keep() {
		err = errors.New("it does not answer")
	} else if err == nil {
		err = m.accept(ours, theirs)
	}
	if err == nil && theirs.Name != seat.Name {
		err = mismatch(fmt.Sprintf("the broker there is called %q", theirs.Name))
	} else if err == nil && theirs.Refusal != "" {
		err = errors.New(theirs.Refusal)
	}
	if err != nil {
		w.drop()
		return nil, nil, err
	}
	return w, theirs, nil
}

// accept checks a greeting, and takes note of a later roster and of a member that is starting.
func (m *Member) accept(ours, theirs *greeting) error {
	if err := disagreement(ours, theirs); err != nil {
		return err
	}
	later := theirs.Cluster == ours.Cluster && theirs.Roster.Version > ours.Roster.Version
	if !later && theirs.Starting == "" {
		return nil
	}
	s := m.enter()
	if s == nil {
		return nil
	}
	defer s.workers.Done()
	s.core.Control(func(r *replica.Replica, now time.Time) {
		if later {
			s.learn(r, theirs.Roster)
		}
		if theirs.Starting != "" {
			r.Starting(theirs.Name, theirs.Starting, now)
		}
	})
	return nil
}

// answer serves a connection from another member, and calls greeted once it is no stranger.
func (m *Member) answer(socket net.Conn, greeted func()) {
	w, theirs := newWire(socket, tls.Server, m.tls), new(greeting)
	ctx, cancel := context.WithTimeout(m.life, m.patience())
	keep := context.AfterFunc(ctx, w.drop)
	err := hear(w, theirs)
	keep()
	cancel()
	if greeted(); err != nil {
		// One with another secret hangs up with this alert, since it is the first to see a certificate.
		if strings.HasSuffix(err.Error(), "bad certificate") || errors.Is(err, errWrongSecret) {
			m.complaints.noteStranger(socket.RemoteAddr(), errWrongSecret)
		}
		w.drop()
		return
	}
	ours := m.greeting()
	welcome := func() bool { return w.tell(ours) == nil }
	switch err = m.accept(ours, theirs); {
	case err != nil:
		m.complaints.noteStranger(socket.RemoteAddr(), err)
	case theirs.Purpose == forProbe:
	case theirs.To != 0 && theirs.To != ours.ID:
		err = errors.New("it is starting, or has a new data directory")
	default:
		if err = m.serve(w, theirs, welcome); err == nil {
			return
		}
	}
	if err != nil {
		ours.Refusal = err.Error()
	}
	welcome()
	w.drop()
}

// serve takes over the wire, unless it returns a refusal.
func (m *Member) serve(w *wire, theirs *greeting, welcome func() bool) error {
	s := m.enter()
	if s == nil {
		return errors.New("it is starting, or being rebuilt")
	}
	defer s.workers.Done()
	from := s.peer(theirs.ID)
	var work func()
	switch purpose := theirs.Purpose; {
	case purpose == forSnapshot:
		work = func() { s.sendSnapshot(w, theirs) }
	case from == nil || theirs.Cluster != m.identity().Cluster:
		return errors.New("it does not count this broker among the members")
	case purpose == forClient || purpose == forRequest:
		return m.takeRelayed(w, from, theirs, welcome)
	case purpose == forControl || purpose == forAppends:
		work = func() { s.receive(w, from, theirs) }
	case purpose == forCargo:
		work = func() { s.receiveCargo(w) }
	default:
		return fmt.Errorf("it has no connections for %.50q", purpose)
	}
	defer w.drop()
	defer context.AfterFunc(s.life, w.drop)()
	if welcome() {
		work()
	}
	return nil
}
