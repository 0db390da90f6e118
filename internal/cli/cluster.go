package cli

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/admin/api"
)

func newClusterCommand() *cobra.Command {
	add := newOperator("add NAME HOST:PORT", "Add a member", addMember)
	add.Long = `Add a member, which the others reach at HOST:PORT. Then start it, with an empty data
directory and every member in its cluster.members. It votes once it has caught up.`
	family := newOperator("cluster", "Show and change the members of a cluster", showCluster)
	for _, each := range []*operator{
		newOperator("show", "Show the members, their roles and their lag", showCluster), add,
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
	fields.field("Seen from", cluster.Name)
	members := table{{"MEMBER", "ROLE", "STATE", "LAG", "ADDRESS", "AMQP", "HTTP"}}
	for _, each := range cluster.Members {
		state := cmp.Or(textIf(!each.Up, "down"), textIf(each.DiskFull, "disk full"), "up")
		lag := textIf(cluster.Leader == cluster.Name && each.Role != api.RoleInvited, strconv.FormatUint(each.Lag, 10))
		members.add(each.Name, each.Role, state, lag, each.Address, each.AMQP, each.HTTP)
	}
	return o.print(cluster, fields.String()+"\n"+members.String())
}

func addMember(o *operator, arguments []string) error {
	done, err := ask[api.Empty](o, http.MethodPost, "/cluster/members", api.NewMember{Name: arguments[0], Address: arguments[1]})
	if err != nil {
		return err
	}
	return o.say(done, "Added %s. Start it with an empty data directory, and add it to every member's cluster.members.", arguments[0])
}

func removeMember(o *operator, arguments []string) error {
	name := arguments[0]
	cluster, err := ask[api.Cluster](o, http.MethodGet, "/cluster", nil)
	if err == nil {
		err = o.confirm("This removes the member %s, which then stops.%s", name, textIf(cluster.Leader == name, " It leads, so every client must connect again."))
	}
	if err == nil && cluster.Leader == name {
		_, err = ask[api.Leadership](o, http.MethodPost, "/cluster/transfer", api.Leadership{})
	}
	if err != nil {
		return err
	}
	done, err := ask[api.Empty](o, http.MethodDelete, pathOf("cluster", "members", name), nil)
	if err != nil {
		return err
	}
	return o.say(done, "Removed %s. Take it out of every member's cluster.members.", name)
}

func transferLead(o *operator, arguments []string) error {
	got, err := ask[api.Leadership](o, http.MethodPost, "/cluster/transfer", api.Leadership{Leader: append(arguments, "")[0]})
	if err != nil {
		return err
	}
	return o.say(got, "The leader is %s.", got.Leader)
}
