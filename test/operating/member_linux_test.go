package operating

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func askToRemove(t *testing.T, at, member *Member) (confirm func() (status int, complaint string)) {
	asked, confirm := askAtTerminal(t, Command(t, "cluster", "remove", member.Name, "--url", at.HTTPAddress))
	Mentions(t, asked, "removes the member "+member.Name)
	return confirm
}

func TestAMembersRemovalDoesOnlyWhatWasConfirmed(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, "")
	first, followers := c.Roles()
	named := followers[0]
	for cause, meanwhile := range map[string]func(){
		"another broker has become the member": func() {
			named.Kill()
			named.Wipe()
			c.Start()
		},
		"has become the leader": named.Lead,
	} {
		first.Lead()
		confirm := askToRemove(t, first, named)
		meanwhile()
		status, complaint := confirm()
		Equal(t, "the exit status", status, 1)
		Mentions(t, complaint, cause, "nothing was removed")
		Equal(t, "members", len(first.Cluster().Members), 3)
	}

	// The member that has taken over from the named one keeps the lead.
	named.Lead()
	confirm := askToRemove(t, first, named)
	first.Lead()
	status, _ := confirm()
	Equal(t, "the exit status", status, 0)
	named.AwaitExit()
	Equal(t, "the leader", c.Leader().Name, first.Name)
}
