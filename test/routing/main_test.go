// Package routing tests networks of real brokers from outside.
package routing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// network is brokers by name, and the wires between them by "from>to".
type network struct {
	t     *testing.T
	nodes map[string]*node
	wires map[string]*wire
}

// node is a broker whose wires follow it from one start to the next.
type node struct {
	*Broker
	t           *testing.T
	name, file  string
	environment []string
	// binary replaces this release, unless it is empty.
	binary   string
	incoming []*wire
	process  *os.Process
}

// connect starts the brokers that routes such as "edge>hub" name. Each one's
// configuration follows its targets, so it may start with more routing keys.
func connect(t *testing.T, configs map[string]string, routes ...string) *network {
	t.Helper()
	t.Parallel()
	n := &network{t: t, nodes: map[string]*node{}, wires: map[string]*wire{}}
	targets := map[string][]string{}
	for _, route := range routes {
		from, to, _ := strings.Cut(route, ">")
		for _, name := range []string{from, to} {
			if n.nodes[name] == nil {
				n.nodes[name] = newNode(t, name, "towline.toml")
			}
		}
		n.wires[route] = n.nodes[to].wire()
		targets[from] = append(targets[from], n.wires[route].address)
	}
	for name, each := range n.nodes {
		each.configure(routing(targets[name]...) + configs[name])
		each.start()
	}
	for name, each := range n.nodes {
		each.AwaitLog("a route is up", len(targets[name]))
	}
	return n
}

// pair is an edge that forwards to a hub.
func pair(t *testing.T, edgeConfig, hubConfig string) (edge, hub *node, between *wire) {
	t.Helper()
	n := connect(t, map[string]string{"edge": edgeConfig, "hub": hubConfig}, "edge>hub")
	return n.nodes["edge"], n.nodes["hub"], n.wires["edge>hub"]
}

func routing(targets ...string) string {
	var quoted string
	for _, each := range targets {
		quoted += fmt.Sprintf("%q, ", each)
	}
	return "[routing]\ntargets = [" + quoted + "]\n"
}

func hosting(queues ...string) (config string) {
	for _, name := range queues {
		config += fmt.Sprintf("[[queue]]\nname = %q\n", name)
	}
	return config
}

func newNode(t *testing.T, name, file string) *node {
	t.Helper()
	directory := t.TempDir()
	return &node{Broker: New(t, filepath.Join(directory, "data"), ""), t: t, name: name, file: filepath.Join(directory, file)}
}

func startNode(t *testing.T, name, config string) *node {
	t.Helper()
	started := newNode(t, name, "towline.toml")
	started.configure(config)
	started.start()
	return started
}

func (n *node) configure(config string) {
	n.t.Helper()
	Check(n.t, os.WriteFile(n.file, []byte(config), 0o600))
}

func (n *node) start() {
	n.t.Helper()
	command := n.Command("--config", n.file, "--name", n.name)
	command.Env = append(command.Env, n.environment...)
	if n.binary != "" {
		command.Path = n.binary
	}
	n.Launch(command)
	n.process = command.Process
	for _, each := range n.incoming {
		each.lead(n.Address)
	}
}

// kill unhooks the wires first, since another test may get the port.
func (n *node) kill() {
	for _, each := range n.incoming {
		each.lead("")
	}
	n.Kill()
}

func (n *node) restart() {
	n.t.Helper()
	n.kill()
	n.start()
}

func (n *node) reload(config string) {
	n.t.Helper()
	before := strings.Count(n.Log(), "msg=reloaded")
	n.configure(config)
	Check(n.t, n.process.Signal(syscall.SIGHUP))
	n.AwaitLog("msg=reloaded", before+1)
}

func (n *node) wire() *wire {
	added := newWire(n.t)
	added.lead(n.Address)
	n.incoming = append(n.incoming, added)
	return added
}

// awaitRoute waits until the operator's view of the routes has each of the texts.
func (n *node) awaitRoute(texts ...string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		_, routes := n.HTTP(http.MethodGet, "/api/v1/routes")
		var compact bytes.Buffer
		Check(n.t, json.Compact(&compact, []byte(routes)))
		for _, text := range texts {
			if !strings.Contains(compact.String(), text) {
				return fmt.Errorf("want %s in %s", text, routes)
			}
		}
		return nil
	})
}

// awaitHost waits until the broker has heard which broker hosts a queue.
func (n *node) awaitHost(queue, host string) {
	n.t.Helper()
	peer := n.Connect()
	defer peer.Close()
	Eventually(n.t, func() error {
		if _, err := peer.TryReceiver(queue); err == nil || !strings.Contains(err.Error(), "the broker "+host) {
			return fmt.Errorf("%s does not know that %s hosts %s: %w", n.name, host, queue, err)
		}
		return nil
	})
}

// awaitRelays waits until the broker has heard that so many others forward.
func (n *node) awaitRelays(count int) {
	n.t.Helper()
	Eventually(n.t, func() error {
		var routes struct{ Network []struct{ Targets []string } }
		_, body := n.HTTP(http.MethodGet, "/api/v1/routes")
		Check(n.t, json.Unmarshal([]byte(body), &routes))
		relays := 0
		for _, each := range routes.Network {
			relays += min(len(each.Targets), 1)
		}
		if relays != count {
			return fmt.Errorf("want %d relays in %s", count, body)
		}
		return nil
	})
}

// subscribe makes the consumer group "all" of a topic, and returns its address.
func (n *node) subscribe(topic string) string {
	n.t.Helper()
	n.Connect().Receiver("topic://" + topic + "::all").Close()
	return "topic://" + topic + "::all"
}

// backlog is the operator's name for what waits for a target.
func backlog(target, destination string) string { return "$route:" + target + "::" + destination }

// expectOnly requires exactly these messages, in order, with none marked as redelivered by the journey.
func (n *node) expectOnly(address string, labels ...string) {
	n.t.Helper()
	peer := n.Connect()
	receiver := peer.Receiver(address)
	for _, label := range labels {
		receiver.Expect(label).WithCount(0).Accept()
	}
	receiver.ExpectNothing()
	peer.Close()
}

// awaitQuiet waits until no wire has carried more than a heartbeat or two for a while.
func (n *network) awaitQuiet() {
	n.t.Helper()
	carried := func() (total int64) {
		for _, each := range n.wires {
			total += each.onward.carried.Load() + each.back.carried.Load()
		}
		return total
	}
	Eventually(n.t, func() error {
		before := carried()
		time.Sleep(200 * time.Millisecond)
		if more := carried() - before; more > int64(32*len(n.wires)) {
			return fmt.Errorf("the wires carried another %d bytes", more)
		}
		return nil
	})
}

// awaitSent waits until no broker has anything more for a destination.
func (n *network) awaitSent(destination string, routes ...string) {
	n.t.Helper()
	for _, route := range routes {
		from, _, _ := strings.Cut(route, ">")
		n.nodes[from].AwaitDepth("$route::"+destination, 0)
		n.nodes[from].AwaitDepth(backlog(n.wires[route].address, destination), 0)
	}
}

// smallDisk makes the journal's segments 1 MiB.
const smallDisk = "[limits]\ndisk = '64MiB'\n"

func (n *node) awaitDiskFreed() {
	n.t.Helper()
	Eventually(n.t, func() error {
		if use, blobs := n.DiskUse(), n.blobs(); use > 12<<20 || len(blobs) > 0 {
			return fmt.Errorf("%s still has %d MiB, and the files %v", n.name, use>>20, blobs)
		}
		return nil
	})
}

func (n *node) blobs() []string { return n.Files("*.blob") }
