package cluster

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

const (
	surveyInterval = 50 * time.Millisecond
	// A snapshot that has failed is costly to try again.
	snapshotInterval = time.Second
)

// enrolment brings a data directory to where its member can follow.
type enrolment struct {
	*Member
	// store is held, unloaded, so that no other process takes the directory meanwhile.
	store *store.Store
	// membership is nil unless the directory is a member's.
	membership *store.Membership
}

// enrol returns once the directory is a member's. After ErrBehind it first tries for a
// snapshot with an index of at least needed. The cause is why the last session ended, or nil.
func (m *Member) enrol(cause error, needed uint64) error {
	e := &enrolment{Member: m}
	defer e.release()
	defer e.forgetComplaints()
	defer m.noRoomForSnapshot.Store(nil)
	if errors.Is(cause, store.ErrDamaged) {
		if err := e.setAside(); err != nil {
			return err
		}
	}
	if err := e.open(); err != nil {
		return err
	}
	if e.membership != nil && !errors.Is(cause, replica.ErrBehind) {
		return m.stopping.Err()
	}
	for interval, began := time.Duration(0), time.Now(); pause(m.stopping, interval); {
		// The others may need the vote of a member that is behind before any can send it a snapshot.
		if e.membership != nil && time.Since(began) > m.options.ElectionTimeout {
			return nil
		}
		answers := e.survey()
		leader, exists := leaderAmong(answers)
		switch interval = surveyInterval; {
		case exists && m.identity().Standing == standingSingle:
			return fmt.Errorf("%s holds a single broker's data, which can only found a cluster, and this one exists already: "+
				"give the member an empty data directory", m.options.Core.Directory)
		case e.membership != nil && e.isRemoved(answers):
			return replica.ErrRemoved
		case leader.Name != "" && !e.mayFit(leader, answers):
			interval = snapshotInterval
		case leader.Name != "":
			progressed, err := e.fetchSnapshot(leader, needed)
			if err == nil || m.stopping.Err() != nil {
				return m.stopping.Err()
			}
			if m.complaints.note(subject{leader.Name, leader.ID}, m.addressOf(leader), err); progressed {
				interval = snapshotInterval
				// A failed install may have failed the store.
				if err := e.open(); err != nil {
					return err
				}
			}
		case !exists && e.membership == nil:
			if founded, err := e.found(answers); founded || err != nil {
				return err
			}
		}
	}
	return m.stopping.Err()
}

func (e *enrolment) storeOptions() store.Options {
	options := e.coreOptions()
	return store.Options{Directory: options.Directory, Logger: e.logger, DiskLimit: options.Disk, Member: true}
}

// open reads what the directory holds.
func (e *enrolment) open() (err error) {
	e.release()
	if e.store, err = store.Open(e.storeOptions()); err != nil {
		return err
	}
	e.noteFormat(e.store.Format())
	var history bool
	if e.membership, history, err = e.store.Standing(); err != nil {
		return err
	}
	if e.membership != nil && e.membership.Name != e.name {
		return fmt.Errorf("%s is the data directory of the member %q, and this broker is %q", e.options.Core.Directory, e.membership.Name, e.name)
	}
	e.identify(func(self *identity) {
		switch {
		case e.membership != nil:
			self.Standing, self.ID, self.Cluster = standingMember, e.membership.ID, hex.EncodeToString(e.membership.Cluster[:])
		case history:
			*self = identity{Standing: standingSingle, ID: newID()}
		case self.Standing != standingBlank:
			// A member that has lost its store joins the cluster that it knew, and founds no other.
			*self = identity{Standing: standingBlank, ID: newID(), Cluster: self.Cluster}
		}
	})
	return nil
}

// newID fits the integers of any JSON reader. A new data directory has a new id, and so no vote until it has caught up.
func newID() uint64 {
	var random [8]byte
	_, _ = rand.Read(random[:])
	return binary.LittleEndian.Uint64(random[:])>>11 | 1
}

func (e *enrolment) release() {
	if e.store != nil {
		_ = e.store.Close() // it is not loaded, so it writes nothing
		e.store = nil
	}
}

func (e *enrolment) forgetComplaints() {
	e.complaints.mutex.Lock()
	defer e.complaints.mutex.Unlock()
	clear(e.complaints.causes)
}

// survey returns the greetings of the other configured members that answer.
func (e *enrolment) survey() (answers []*greeting) {
	var mutex sync.Mutex
	var probes sync.WaitGroup
	for _, name := range slices.DeleteFunc(e.names(), func(name string) bool { return name == e.name }) {
		probes.Go(func() {
			seat := replica.Seat{Name: name}
			w, theirs, err := e.dial(e.stopping, seat, forProbe, nil)
			if e.stopping.Err() == nil {
				e.complaints.note(subject{name: name}, e.addressOf(seat), err)
			}
			if err == nil {
				w.drop()
				mutex.Lock()
				defer mutex.Unlock()
				answers = append(answers, theirs)
			}
		})
	}
	probes.Wait()
	return answers
}

// leaderAmong reports whether a cluster exists, and which member it takes to lead.
func leaderAmong(answers []*greeting) (leader replica.Seat, exists bool) {
	for _, each := range answers {
		exists = exists || each.Cluster != ""
		if seat, found := each.Roster.Named(each.Leader); found && (leader.Name == "" || each.Leader == each.Name) {
			leader = seat
		}
	}
	return leader, exists
}

func (e *enrolment) isRemoved(answers []*greeting) bool {
	self := e.identity()
	return slices.ContainsFunc(answers, func(each *greeting) bool {
		_, seated := each.Roster.Seat(self.ID)
		return each.Roster.Version > self.Roster.Version && !seated
	})
}

// found starts the cluster if that falls to this member. It takes every member's
// word that there is none yet, or a wiped minority could start a second.
func (e *enrolment) found(answers []*greeting) (founded bool, err error) {
	ours := e.greeting()
	if len(answers)+1 < len(ours.Names) || ours.Cluster != "" {
		return false, nil
	}
	var holders []string
	for _, each := range append(answers, ours) {
		if each.Standing == standingSingle {
			holders = append(holders, each.Name)
		} else if each.Standing != standingBlank {
			return false, nil
		}
	}
	if slices.Sort(holders); len(holders) > 1 && ours.Standing == standingSingle {
		return false, fmt.Errorf("the members %s each hold a single broker's data, and a cluster starts from one: give the others empty data directories",
			strings.Join(holders, " and "))
	}
	if append(holders, ours.Names...)[0] != e.name {
		return false, nil
	}
	members := map[string]string{}
	for _, name := range ours.Names {
		members[name] = e.addressOf(replica.Seat{Name: name})
	}
	roster := replica.Founding(replica.Seat{Name: e.name, ID: ours.ID, Endpoints: ours.Endpoints}, members)
	roster.Format = foundingFormat(answers)
	e.release()
	if err := core.Found(e.coreOptions(), ours.ID, roster); err != nil {
		return false, err
	}
	e.logger.Info("founded the cluster", "members", strings.Join(ours.Names, ","))
	return true, nil
}

// setAside empties a damaged directory, once a leader shows that the cluster goes on without it.
func (e *enrolment) setAside() error {
	e.identify(func(self *identity) { self.Standing, self.Leader = standingDamaged, "" })
	// A leader that needs this member for its majority steps down within two election timeouts.
	for interval := 2*e.options.ElectionTimeout + surveyInterval; pause(e.stopping, interval); interval = surveyInterval {
		if leader, _ := leaderAmong(e.survey()); leader.Name == "" || leader.Name == e.name {
			continue
		}
		place, err := store.SetAside(e.storeOptions(), time.Now().UTC().Format("20060102T150405.000Z"))
		if err == nil {
			e.logger.Warn("moved the damaged store aside; delete it once this member is ready again", "directory", place)
		}
		return err
	}
	return e.stopping.Err()
}
