package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/admin/api"
)

func newClusterCommand() *cobra.Command {
	add := newOperator("add NAME HOST:PORT", "Add a member", addMember)
	add.Long = `Add a member, which the others reach at HOST:PORT. Then start it, with an empty data
directory and every member in its cluster.members. It votes once it has caught up.`
	family := newOperator("cluster", "Show and change the members of a cluster", showCluster)
	for _, each := range []*operator{
		newOperator("show", "Show the members, their roles, their lag and whether their configurations are in force", showCluster), add,
		newOperator("remove NAME", "Remove a member, which then stops", removeMember).destructive(),
		newOperator("transfer [NAME]", "Have another member lead; every client must connect again", transferLead),
	} {
		family.AddCommand(each.Command)
	}
	return family.Command
}

func showCluster(o *operator, _ []string) error {
	cluster, err := ask[api.Cluster](o, http.MethodGet, "/cluster", nil)
	if err != nil {
		return err
	} else if len(cluster.Members) == 0 {
		return o.say(cluster, "%s is a single broker.", cluster.Name)
	}
	var fields table
	fields.field("Cluster", cluster.ID)
	fields.field("Leader", cmp.Or(cluster.Leader, "none"))
	fields.field("Waiting", cluster.Waiting)
	fields.field("Term", strconv.FormatUint(cluster.Term, 10))
	fields.field("Format", formatText(cluster))
	fields.field("Seen from", cluster.Name)
	members := table{{"MEMBER", "ROLE", "STATE", "LAG", "CONFIGURATION", "ADDRESS", "AMQP", "HTTP"}}
	for _, each := range cluster.Members {
		state := cmp.Or(textIf(!each.Up, "down"), textIf(each.DiskFull, "disk full"), "up")
		lag := textIf(cluster.Leader == cluster.Name && each.Role != api.RoleInvited, strconv.FormatUint(each.Lag, 10))
		members.add(each.Name, each.Role, state, lag, each.Configuration, each.Address, each.AMQP, each.HTTP)
	}
	return o.print(cluster, fields.String()+"\n"+members.String())
}

// formatText is "" if the answer has no format, as that of an older leader.
func formatText(cluster api.Cluster) string {
	text := textIf(cluster.Format != 0, strconv.Itoa(cluster.Format))
	return text + textIf(len(cluster.FormatHeldBy) > 0, ", held back by "+strings.Join(cluster.FormatHeldBy, ", "))
}

func addMember(o *operator, arguments []string) error {
	done, err := ask[api.Empty](o, http.MethodPost, "/cluster/members", api.NewMember{Name: arguments[0], Address: arguments[1]})
	if err != nil {
		return err
	}
	return o.say(done, "Added %s. Start it with an empty data directory, and add it to every member's cluster.members.", arguments[0])
}

func removeMember(o *operator, arguments []string) error {
	confirmed, leads, err := findMember(o, arguments[0])
	if err != nil {
		return err
	}
	name := confirmed.Name
	if err := o.confirm("This removes the member %s, which then stops.%s", name, textIf(leads, " It leads, so every client must connect again.")); err != nil {
		return err
	}
	// The question may have waited for long.
	member, leadsNow, err := findMember(o, name)
	switch {
	case err != nil:
		return err
	case member.ID != confirmed.ID:
		return fmt.Errorf("another broker has become the member %q meanwhile, so nothing was removed", name)
	case leadsNow && !leads:
		return fmt.Errorf("the member %q has become the leader meanwhile, so nothing was removed; run the command again", name)
	}
	// A leader that gives no ids takes neither condition.
	path, away := pathOf("cluster", "members", name), api.Leadership{}
	if member.ID != "" {
		path, away.From = path+"?id="+url.QueryEscape(member.ID), name
	}
	if leadsNow {
		if _, err := ask[api.Leadership](o, http.MethodPost, "/cluster/transfer", away); err != nil {
			return err
		}
	}
	done, err := ask[api.Empty](o, http.MethodDelete, path, nil)
	if err != nil {
		return err
	}
	return o.say(done, "Removed %s. Take it out of every member's cluster.members.", name)
}

func findMember(o *operator, name string) (member api.Member, leads bool, err error) {
	cluster, err := ask[api.Cluster](o, http.MethodGet, "/cluster", nil)
	if err != nil {
		return member, false, err
	}
	if len(cluster.Members) == 0 {
		return member, false, fmt.Errorf("%s is a single broker: its configuration has no [cluster] table", cluster.Name)
	}
	for _, each := range cluster.Members {
		if each.Name == name {
			return each, cluster.Leader == name, nil
		}
	}
	return member, false, fmt.Errorf("the cluster has no member %q", name)
}

func transferLead(o *operator, arguments []string) error {
	got, err := ask[api.Leadership](o, http.MethodPost, "/cluster/transfer", api.Leadership{Leader: append(arguments, "")[0]})
	if err != nil {
		return err
	}
	return o.say(got, "The leader is %s.", got.Leader)
}
