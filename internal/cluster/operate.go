package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/replica"
)

var errUnsettled = errors.New("a majority has not confirmed the change, which may yet take effect")

var configurationStates = map[replica.Standing]string{
	replica.InForce: api.ConfigurationCurrent, replica.Stale: api.ConfigurationStale, replica.Pending: api.ConfigurationPending,
}

// Describe gives this member's view. Only the leader's has the others' lag.
func (m *Member) Describe() api.Cluster {
	self, own := m.identity(), m.condition()
	described := api.Cluster{ID: self.Cluster, Name: m.name, Leader: m.view.Load().leader.Name, Waiting: own.String(), Members: []api.Member{}}
	var status replica.Status
	peers := map[uint64]*peer{}
	if s := m.enter(); s != nil {
		s.core.Inspect(func(r *replica.Replica) { status = r.Status() })
		peers = *s.peers.Load()
		s.workers.Done()
	}
	described.Term, described.Committed = status.Term, status.Committed
	described.FormatHeldBy = status.FormatHolders
	if self.Roster.Version != 0 {
		described.Format = int(self.Roster.FormatInForce())
	}
	names := self.Roster.Names()
	if len(names) == 0 {
		names = m.names()
	}
	for _, name := range names {
		seat, _ := self.Roster.Named(name)
		seat.Name = name
		member := api.Member{
			Name: name, ID: strconv.FormatUint(seat.ID, 10), Address: m.addressOf(seat), Role: roleOf(seat, described.Leader),
			AMQP: seat.Endpoints["amqp"], HTTP: seat.Endpoints["http"], DiskFull: name == m.name && own.diskFull,
		}
		if standing, known := status.Standings[name]; known {
			member.Configuration = configurationStates[standing]
		}
		if follower, known := status.Followers[seat.ID]; known {
			member.Up, member.Lag, member.DiskFull = follower.Answers, follower.Lag, follower.Full
		} else {
			member.Up = name == m.name || (peers[seat.ID] != nil && peers[seat.ID].reachable() != nil)
		}
		described.Members = append(described.Members, member)
	}
	return described
}

func roleOf(seat replica.Seat, leader string) string {
	switch {
	case seat.Name == leader:
		return api.RoleLeader
	case seat.Voter:
		return api.RoleFollower
	case seat.ID != 0:
		return api.RoleLearner
	}
	return api.RoleInvited
}

// command runs an operator's command on the leader's session.
func (m *Member) command(run func(*session) error) error {
	s := m.enter()
	if s == nil {
		return replica.ErrNotLeader
	}
	defer s.workers.Done()
	return run(s)
}

// Add makes a seat, which a broker of that name with an empty data directory then takes.
func (m *Member) Add(ctx context.Context, name, address string) error {
	return m.command(func(s *session) error {
		return s.change(ctx, func(r *replica.Replica) error { return r.Invite(name, address) })
	})
}

// Remove takes a member out of the cluster, after which it stops. An id, unless it is nil, must be the member's.
func (m *Member) Remove(ctx context.Context, name string, id *uint64) error {
	return m.command(func(s *session) error {
		return s.change(ctx, func(r *replica.Replica) error { return r.Remove(name, id) })
	})
}

// Transfer has the named member lead, or with "" the best other, and returns the one that does.
func (m *Member) Transfer(ctx context.Context, name string) (leader string, err error) {
	if name == m.name && m.view.Load().service != nil {
		return name, nil
	}
	wish := &transfer{leader: make(chan string, 1)}
	err = m.command(func(s *session) (err error) {
		var successor replica.Seat
		s.core.Inspect(func(r *replica.Replica) { successor, err = r.FitSuccessor(name) })
		if err != nil {
			return err
		}
		wish.to = successor.Name
		select {
		case s.transfers <- wish:
			return nil
		case <-s.life.Done():
			return replica.ErrNotLeader
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return "", err
	}
	switch leader = <-wish.leader; {
	case leader == "":
		return "", errors.New("this member has stepped down, and no other has taken over yet")
	case name != "" && leader != name:
		return "", fmt.Errorf("the member %q has taken over, in place of %q", leader, name)
	}
	return leader, nil
}
