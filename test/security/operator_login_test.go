package security

import (
	"fmt"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestTheOperatorsCommandsDoNotSendThePassword(t *testing.T) {
	t.Parallel()
	// One member leads, and the others relay.
	for index, member := range StartCluster(t, root()).All() {
		name, wire := fmt.Sprint("queue", index), tap(t, member.HTTPAddress)
		flags := []string{"-u", wire.address, "--user", "root", "--password-file", writeFile(t, passwordOf("root"))}
		succeeds(t, append([]string{"queue", "create", name}, flags...)...)
		Mentions(t, succeeds(t, append([]string{"queue", "list"}, flags...)...), name)

		output, ok := run(Command(t, "status", "-u", "http://root:sesame-wrong@"+wire.address), "")
		Equal(t, "success", ok, false)
		Mentions(t, output, "wrong user name or password")
		wire.expectWithoutPassword(t, name)
	}
}
