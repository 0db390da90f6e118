package operating

import (
	"bufio"
	"io"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// askToRemove starts the command, and returns once it asks. Its result confirms, and gives what the command then prints on stderr.
func askToRemove(t *testing.T, at, member *Member) (confirm func() (status int, complaint string)) {
	keyboard, input := terminal(t)
	command := Command(t, "cluster", "remove", member.Name, "--url", at.HTTPAddress)
	command.Stdin = input
	pipe, err := command.StderrPipe()
	Check(t, err)
	Check(t, command.Start())
	screen := bufio.NewReader(pipe)
	question, err := screen.ReadString(']')
	Check(t, err)
	Mentions(t, question, "removes the member "+member.Name)
	return func() (int, string) {
		_, err := keyboard.WriteString("y\n")
		Check(t, err)
		complaint, err := io.ReadAll(screen)
		Check(t, err)
		_ = command.Wait()
		return command.ProcessState.ExitCode(), string(complaint)
	}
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
