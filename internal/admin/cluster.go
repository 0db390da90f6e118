package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/config"
	"github.com/towline-mq/towline/internal/replica"
)

// Cluster is this broker's part in a cluster. It answers whether or not a Broker is attached.
type Cluster interface {
	Describe() api.Cluster
	// Readiness is for a member that does not lead, and holds nothing that needs a login.
	Readiness() api.Readiness
	Add(ctx context.Context, name, address string) error
	Remove(ctx context.Context, name string, id *uint64) error
	Transfer(ctx context.Context, name string) (leader string, err error)
}

func showCluster(c *call) (api.Cluster, error) {
	if c.server.cluster == nil {
		return api.Cluster{Name: c.server.name, Members: []api.Member{}}, nil
	}
	return c.server.cluster.Describe(), nil
}

func addMember(c *call, added *api.NewMember) (api.Empty, error) {
	address, err := config.CheckMember(added.Name, added.Address)
	if err != nil {
		return api.Empty{}, invalid("%v", err)
	}
	c.note("member", added.Name, "address", address)
	return api.Empty{}, c.changeCluster(func(cluster Cluster) error { return cluster.Add(c.ctx, added.Name, address) })
}

func removeMember(c *call) (api.Empty, error) {
	var id *uint64
	if c.query.Has("id") {
		number, err := strconv.ParseUint(c.query.Get("id"), 10, 64)
		if err != nil {
			return api.Empty{}, invalid("id must be the member's id, as /api/v1/cluster gives it, not %.50q", c.query.Get("id"))
		}
		id = &number
	}
	return api.Empty{}, c.changeCluster(func(cluster Cluster) error { return cluster.Remove(c.ctx, c.name, id) })
}

func transferLead(c *call, wanted *api.Leadership) (got api.Leadership, err error) {
	err = c.changeCluster(func(cluster Cluster) (err error) {
		leader := cluster.Describe().Leader
		if wanted.From != "" && leader != "" && leader != wanted.From {
			return fmt.Errorf("the leader is %q and not %.255q, so nothing was changed", leader, wanted.From)
		}
		got.Leader, err = cluster.Transfer(c.ctx, wanted.Leader)
		return err
	})
	c.note("leader", got.Leader)
	return got, err
}

func (c *call) changeCluster(change func(Cluster) error) error {
	if c.server.cluster == nil {
		return fail(http.StatusConflict, "this is a single broker: its configuration has no [cluster] table")
	}
	switch err := change(c.server.cluster); {
	case err == nil:
		return nil
	case errors.Is(err, replica.ErrNotLeader):
		return c.server.unavailable()
	default:
		return fail(http.StatusConflict, "%v", err)
	}
}

// unavailable is the answer while no broker is attached.
func (s *Server) unavailable() error {
	if s.cluster != nil {
		return fail(http.StatusServiceUnavailable, "this member of the cluster cannot reach a leader now; 'towline cluster' says why")
	}
	return fail(http.StatusServiceUnavailable, "the broker is starting or stopping; /readyz says which")
}

func (c *collector) collectCluster() {
	cluster := c.cluster.Describe()
	c.gauge("cluster_has_leader", "Whether this member knows of a leader that serves clients.", oneIf(cluster.Leader != ""))
	c.gauge("cluster_leading", "Whether this member is that leader.", oneIf(cluster.Leader == cluster.Name))
	c.gauge("cluster_term", "The number of the latest election.", int64(cluster.Term))
	c.counter("cluster_committed_entries_total", "Entries of the log that this member knows a majority to hold.", cluster.Committed)
	for _, each := range cluster.Members {
		c.gauge("cluster_member_up", "Whether a member answers this one.", oneIf(each.Up), "member", each.Name)
		for _, role := range []string{api.RoleLeader, api.RoleFollower, api.RoleLearner, api.RoleInvited} {
			c.gauge("cluster_member_role", "Whether a member has a role.", oneIf(each.Role == role), "member", each.Name, "role", role)
		}
		if cluster.Leader == cluster.Name || each.Name == cluster.Name {
			c.gauge("cluster_member_stale", "Whether a member's configuration differs from the one in force. Only the leader has it for the others.",
				oneIf(each.Configuration != "" && each.Configuration != api.ConfigurationCurrent), "member", each.Name)
			c.gauge("cluster_member_disk_full", "Whether a member's disk has no room for messages. Only the leader has it for the others.", oneIf(each.DiskFull), "member", each.Name)
		}
		if c.broker == nil && each.Name == cluster.Name {
			c.gauge("disk_full", "Whether the disk or its limit is full.", oneIf(each.DiskFull))
		}
		if cluster.Leader == cluster.Name {
			c.gauge("cluster_member_lag_entries", "Committed entries that a member is not known to hold. Only the leader has it.", int64(each.Lag), "member", each.Name)
		}
	}
}
