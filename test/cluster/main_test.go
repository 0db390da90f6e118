// Package cluster tests clusters of real brokers from outside.
package cluster

import (
	"os"
	"strings"
	"testing"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

const scrubbed = "verified the stored messages"

func start(t *testing.T, config string) (c *Cluster, leader *Member, followers []*Member) {
	t.Helper()
	t.Parallel()
	c = StartCluster(t, config)
	leader, followers = c.Roles()
	return c, leader, followers
}

func run(t *testing.T, at *Member, arguments ...string) string {
	t.Helper()
	output, err := at.Run(arguments...)
	Check(t, err)
	return strings.Join(strings.Fields(output), " ")
}

func refusal(t *testing.T, at *Member, arguments ...string) string {
	t.Helper()
	output, err := at.Run(arguments...)
	if err == nil {
		t.Fatalf("%q succeeded: %s", arguments, output)
	}
	return output
}

func dial(t *testing.T, address string, options *client.Options) *client.Connection {
	t.Helper()
	connection, err := client.Dial(Context(t), address, options)
	Check(t, err)
	t.Cleanup(func() { drop(connection) })
	return connection
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		Check(t, err)
		return value
	}
}
