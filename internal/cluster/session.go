package cluster

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

const (
	// stagedLife is the least time that a large message's body waits for its record.
	stagedLife = 10 * time.Minute
	// farewell bounds how long a leader that hands over waits for its clients' last sends.
	farewell = 5 * time.Second
)

// session is the life of one loaded store: it follows, may come to lead, and ends.
type session struct {
	*Member
	core *core.Core
	log  *store.Replica

	life      context.Context
	workers   sync.WaitGroup
	transfers chan *transfer
	// peers is replaced under the replica's lock, and never changed.
	peers   atomic.Pointer[map[uint64]*peer]
	current atomic.Bool
	// configuring keeps an earlier configuration from overtaking a later one.
	configuring sync.Mutex
	// arriving bounds the bodies that come ahead of their records. The leader may have a higher limit.
	arriving  slots
	snapshots snapshots

	// Guarded by the replica's lock.
	known           replica.Roster
	leader, relayed uint64
	expiredAt       time.Time
}

// transfer is a wish for another leader: an operator's, or the leader's own.
type transfer struct {
	to     string
	leader chan string
}

// attend runs a session, and returns nil only if the member is stopping. After
// ErrBehind it gives the least index of a snapshot.
func (m *Member) attend() (needed uint64, cause error) {
	s := &session{Member: m, transfers: make(chan *transfer), expiredAt: time.Now()}
	s.peers.Store(&map[uint64]*peer{})
	var end context.CancelFunc
	s.life, end = context.WithCancel(context.Background())
	defer end()
	options := m.coreOptions()
	s.arriving = make(slots, pushLimit(options.Memory, 1))
	options.Membership = &core.Membership{
		Options: replica.Options{Logger: m.logger, ElectionTimeout: m.options.ElectionTimeout, Configuration: m.ownDigest(), Send: s.send},
		Courier: s, Changed: s.changed,
	}
	if s.core, cause = core.Open(options); cause != nil {
		return 0, cause
	}
	if s.core.Replicate(func(r *replica.Replica, _ time.Time) { cause = s.begin(r) }); cause == nil {
		s.publish(s)
		s.configure()
		s.workers.Go(func() { s.everyTick(s.tick) })
		s.workers.Go(func() { s.everyTick(func() { s.core.Replicate(s.review) }) })
		s.workers.Go(s.scrub)
		cause = s.run()
	}

	s.publish(nil)
	s.core.Control(func(r *replica.Replica, _ time.Time) {
		r.Halt(core.ErrStopped)
		end()
		needed, m.promised = r.Needed(), r.Ballot()
	})
	s.workers.Wait()
	m.identify(func(self *identity) { self.Leader = "" })
	m.show(replica.Seat{}, nil)
	if cause == nil {
		return 0, s.core.Close()
	}
	s.core.Abandon()
	return needed, cause
}

func (s *session) publish(running *session) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.session = running
}

func (s *session) begin(r *replica.Replica) error {
	s.log = r.Log()
	s.noteFormat(s.log.Format())
	roster := r.Roster()
	// With other voters, their greetings say the same.
	if roster.Voters() == 1 && !roster.Knows(s.names()) {
		r.Halt(core.ErrStopped)
		return fmt.Errorf("the member lists disagree: cluster.members names %s, and %s belongs to a cluster of %s; only 'towline cluster add' and 'remove' change that",
			strings.Join(s.names(), ", "), s.options.Core.Directory, strings.Join(roster.Names(), ", "))
	}
	s.identify(func(self *identity) {
		*self = identity{Standing: standingMember, Cluster: hex.EncodeToString(s.log.Cluster[:]), ID: s.log.ID}
	})
	if s.learn(r, roster); roster.Voters() == 1 {
		r.Campaign()
	}
	return nil
}

// run returns nil if the member is stopping, and otherwise why the session ended.
func (s *session) run() error {
	select {
	case <-s.stopping.Done():
		return nil
	case <-s.core.Failed():
		return s.cause()
	case <-s.core.Serving():
	}
	service := s.options.Lead(s.core)
	s.show(replica.Seat{Name: s.name}, service)
	s.noteReady()
	if roster := s.identity().Roster; !roster.Knows(s.names()) {
		s.logger.Warn("cluster.members disagrees with the cluster, whose members only 'towline cluster add' and 'remove' change", "members", strings.Join(roster.Names(), ","))
	}
	select {
	case <-s.core.Failed():
		s.dismiss(service)
		return s.cause()
	case <-s.stopping.Done():
		s.core.Control(func(r *replica.Replica, _ time.Time) { r.Leave() })
		s.handOver(service, "")
		return nil
	case wish := <-s.transfers:
		wish.leader <- s.handOver(service, wish.to)
		return replica.ErrDeposed
	}
}

func (s *session) cause() (cause error) {
	s.core.Inspect(func(r *replica.Replica) { cause = r.Cause() })
	return cause
}

func (s *session) dismiss(service Service) {
	s.show(replica.Seat{}, nil)
	service.Close()
}

// handOver returns the name of the next leader, or "" if none has come forward in time.
func (s *session) handOver(service Service, successor string) string {
	impatient := time.AfterFunc(farewell, func() {
		s.core.Control(func(r *replica.Replica, _ time.Time) { r.Retire(replica.ErrDeposed) })
	})
	s.dismiss(service)
	impatient.Stop()
	ctx, cancel := context.WithTimeout(s.life, s.patience())
	defer cancel()
	s.core.HandOver(ctx, successor)
	leader := s.identity().Leader
	if leader != "" {
		s.logger.Info("handed over the lead", "leader", leader)
	}
	return leader
}

func (s *session) everyTick(work func()) {
	ticker := time.NewTicker(s.options.ElectionTimeout / replica.ElectionTicks)
	defer ticker.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-ticker.C:
			work()
		}
	}
}

func (s *session) tick() {
	s.core.Control((*replica.Replica).Tick)
	s.noteReady()
}

// review is the part of a tick that waits for the engine, and so has a goroutine of its own.
func (s *session) review(r *replica.Replica, now time.Time) {
	r.Review(now)
	if r.Role() == replica.Leading {
		r.Advertise(s.log.ID, s.options.Endpoints)
		for id, each := range *s.peers.Load() {
			if endpoints := each.endpoints.Load(); endpoints != nil {
				r.Advertise(id, *endpoints)
			}
		}
	}
	s.makeWay(r)
	s.watch.review(r)
	s.snapshotSize.Store(s.log.SnapshotSize())
	if now.Sub(s.expiredAt) > stagedLife {
		s.expiredAt = now
		s.log.ExpireStaged()
	}
}

// makeWay has a serving leader hand over to a member that would serve better. While run is not listening, the next tick asks again.
func (s *session) makeWay(r *replica.Replica) {
	successor, reason := r.Preferred()
	if reason == nil {
		return
	}
	select {
	case s.transfers <- &transfer{to: successor.Name, leader: make(chan string, 1)}:
		s.logger.Warn("handing over the lead", "leader", successor.Name, "reason", reason)
	default:
	}
}

func (s *session) noteReady() {
	if s.view.Load().leader.Name != "" && s.current.Load() {
		s.readyOnce.Do(s.options.Ready)
	}
}

func (s *session) peer(id uint64) *peer { return (*s.peers.Load())[id] }

// changed follows each step of the replica.
func (s *session) changed(r *replica.Replica) {
	if s.known.Version == 0 || s.life.Err() != nil {
		return
	}
	s.noteFormat(s.log.Format())
	s.learn(r, r.Roster())
	s.current.Store(r.Current())
	leader, leading := r.Leader()
	if leader != s.leader {
		seat, _ := s.known.Seat(leader)
		if s.leader = leader; leader == 0 {
			s.logger.Info("the cluster has no leader")
		} else {
			s.logger.Info("the cluster has a leader", "leader", seat.Name, "term", r.Ballot().Term)
		}
		s.identify(func(self *identity) { self.Leader = seat.Name })
	}
	if !leading || r.Role() != replica.Following {
		leader = 0
	}
	if leader != s.relayed {
		s.relayed = leader
		seat, _ := s.known.Seat(leader)
		s.show(seat, nil)
	}
}

// learn keeps a peer for each seat of the latest roster. That may be ahead of
// this member's own, whose next entries can come from a leader that it lacks.
func (s *session) learn(r *replica.Replica, roster replica.Roster) {
	if roster.Version <= s.known.Version || s.life.Err() != nil {
		return
	}
	if _, seated := roster.Seat(s.log.ID); !seated {
		r.Halt(replica.ErrRemoved)
		return
	}
	s.known = roster
	s.identify(func(self *identity) { self.Roster = roster })
	peers := maps.Clone(*s.peers.Load())
	for id, each := range peers {
		if _, seated := roster.Seat(id); !seated {
			each.end()
			delete(peers, id)
		}
	}
	for _, seat := range roster.Seats {
		if seat.ID != 0 && seat.ID != s.log.ID && peers[seat.ID] == nil {
			peers[seat.ID] = s.newPeer(seat)
		}
	}
	s.peers.Store(&peers)
}

// change proposes a change to the members, and returns once it is applied.
func (s *session) change(ctx context.Context, propose func(*replica.Replica) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*s.patience())
	defer cancel()
	for {
		s.core.Replicate(func(r *replica.Replica, _ time.Time) { err = propose(r) })
		if !errors.Is(err, replica.ErrChanging) || !pause(ctx, retryInterval) {
			break
		}
	}
	if err != nil {
		return err
	}
	settled := false
	_ = s.core.Await(ctx, func(r *replica.Replica) bool {
		settled = r.Settled()
		return settled || r.Role() == replica.Retired
	})
	if !settled {
		return errUnsettled
	}
	return nil
}
