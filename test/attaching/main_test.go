// Package attaching tests what attaching a link to the real binary may and may not change.
package attaching

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// shell is a broker, and the command line pointed at it.
type shell struct {
	*Broker
	t *testing.T
}

func start(t *testing.T, config string) shell {
	t.Helper()
	t.Parallel()
	return shell{Start(t, config), t}
}

// try returns a command's standard output, or its standard error if it fails.
func (s shell) try(arguments ...string) (output string, succeeded bool) {
	s.t.Helper()
	command := Command(s.t, arguments...)
	command.Env = append(command.Env, "TOWLINE_URL="+s.Address, "TOWLINE_HTTP_URL="+s.HTTPAddress)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if command.Run() != nil {
		return stderr.String(), false
	}
	return stdout.String(), true
}

// run requires that a command succeeds, and returns the words of its output.
func (s shell) run(arguments ...string) string {
	s.t.Helper()
	output, succeeded := s.try(arguments...)
	if !succeeded {
		s.t.Fatalf("towline %v: %s", arguments, output)
	}
	return strings.Join(strings.Fields(output), " ")
}

func (s shell) fails(arguments ...string) string {
	s.t.Helper()
	output, succeeded := s.try(arguments...)
	if succeeded {
		s.t.Fatalf("towline %v succeeded: %s", arguments, output)
	}
	return output
}

type listed struct {
	Name, Filter string
	Depth        int
}

// inventory lists every queue, subscription and topic.
func (s shell) inventory() (all []listed) {
	s.t.Helper()
	for _, path := range []string{"/api/v1/queues", "/api/v1/topics"} {
		var page struct{ Items []listed }
		_, body := s.HTTP(http.MethodGet, path)
		Check(s.t, json.Unmarshal([]byte(body), &page))
		all = append(all, page.Items...)
	}
	return all
}

func (s shell) as(clientID string) *Peer {
	s.t.Helper()
	return Connect(s.t, s.Address, &amqp.ConnOptions{ContainerID: clientID})
}

// durable is a JMS durable subscriber's source.
func durable(name string) ReceiverOption {
	return func(o *amqp.ReceiverOptions) {
		o.Name, o.SourceDurability, o.SourceExpiryPolicy = name, amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
		o.SourceDistributionMode, o.SourceCapabilities = amqp.SourceDistributionModeCopy, []string{"topic"}
	}
}

func capability(kind string) ReceiverOption {
	return func(o *amqp.ReceiverOptions) { o.SourceCapabilities = []string{kind} }
}

// copies asks for distribution mode copy, and unlike Browser leaves deliveries unsettled.
func copies(o *amqp.ReceiverOptions) { o.SourceDistributionMode = amqp.SourceDistributionModeCopy }
