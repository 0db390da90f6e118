package harness

import (
	"fmt"
	"strings"
	"testing"
)

// Password is that of every user that User makes.
const Password = "open sesame"

// Policy returns the table of a policy, whose lines are settings.
func Policy(pattern string, settings ...string) string {
	return fmt.Sprintf("[[policy]]\nmatch = %q\n%s\n", pattern, strings.Join(settings, "\n"))
}

// Role returns the table of a role, whose lines are grants.
func Role(name string, grants ...string) string {
	return fmt.Sprintf("[[role]]\nname = %q\n%s\n", name, strings.Join(grants, "\n"))
}

// User returns the table of a user who has the role of the same name.
func User(t testing.TB, name string) string {
	t.Helper()
	command := Command(t, "user", name, "--role", name)
	command.Stdin = strings.NewReader(Password)
	table, err := command.Output()
	Check(t, err)
	return string(table)
}
