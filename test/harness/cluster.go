package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var listeningLine = regexp.MustCompile(`msg=listening .*amqp=(\S+) .*http=(\S+) .*cluster=(\S+).*\n`)

// Cluster is brokers that reach each other over links that a test can freeze.
type Cluster struct {
	// Members has those that are in the cluster, running or not, by name.
	Members map[string]*Member
	// Config is the rest of each member's configuration.
	Config          string
	ElectionTimeout time.Duration

	t testing.TB
	// links is by the names of both ends. Each member's link from "" is the address in the roster.
	links map[[2]string]*link

	lock      sync.Mutex
	addresses map[string]string
}

// Member is a broker of a Cluster.
type Member struct {
	*Broker
	Name string
	// Secret and Names are what its next start is configured with. No Names means the cluster's.
	Secret string
	Names  []string
	// Config, unless it is "", takes the place of the cluster's.
	Config string
	// Binary, unless it is "", takes the place of the program under test.
	Binary string

	cluster *Cluster
	port    string
}

// ClusterStatus is the operator's view of a cluster.
type ClusterStatus struct {
	ID, Name, Leader, Waiting string
	Members                   []MemberStatus
	Format                    int
	FormatHeldBy              []string `json:"format_held_by"`
}

// MemberStatus is the operator's view of a member.
type MemberStatus struct {
	Name, ID, Role, AMQP, Configuration string
	Up                                  bool
	DiskFull                            bool `json:"disk_full"`
	Lag                                 int
}

// NewCluster prepares members, and starts none.
func NewCluster(t testing.TB, config string, names ...string) *Cluster {
	// A busy machine must not cause elections that a test has not asked for.
	c := &Cluster{Members: map[string]*Member{}, Config: config, ElectionTimeout: 2 * time.Second, t: t, links: map[[2]string]*link{}, addresses: map[string]string{}}
	for _, name := range names {
		c.Prepare(name)
	}
	return c
}

// StartCluster runs the members a, b and c, and waits until each is ready.
func StartCluster(t testing.TB, config string) *Cluster {
	t.Helper()
	c := NewCluster(t, config, "a", "b", "c")
	c.Start()
	return c
}

// Prepare makes a member with an empty data directory, which the running members do not know of.
func (c *Cluster) Prepare(name string) *Member {
	c.Members[name] = &Member{Broker: New(c.t, filepath.Join(c.t.TempDir(), "data"), ""), Name: name, Secret: "a secret of some length", cluster: c}
	return c.Members[name]
}

// Start starts the members that are not running, and waits until all are ready.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, each := range c.All() {
		if !each.Running() {
			each.Start()
		}
	}
	for _, each := range c.All() {
		each.AwaitReady()
	}
}

// All returns the members, by name, apart from those given.
func (c *Cluster) All(except ...*Member) (members []*Member) {
	for _, name := range slices.Sorted(maps.Keys(c.Members)) {
		if !slices.Contains(except, c.Members[name]) {
			members = append(members, c.Members[name])
		}
	}
	return members
}

// Addresses returns where the members last took clients. Any goroutine may call it.
func (c *Cluster) Addresses() []string {
	c.lock.Lock()
	defer c.lock.Unlock()
	return slices.Sorted(maps.Values(c.addresses))
}

// Leader waits until the running members, apart from those given, are ready and follow one of them.
func (c *Cluster) Leader(except ...*Member) (leader *Member) {
	c.t.Helper()
	Eventually(c.t, func() error {
		leader = nil
		for _, each := range c.All(except...) {
			if !each.Running() {
				continue
			}
			if status, body := each.HTTP(http.MethodGet, "/readyz"); status != http.StatusOK {
				return fmt.Errorf("%s is not ready: %s", each.Name, body)
			}
			seen := c.Members[each.Cluster().Leader]
			if seen == nil || !seen.Running() || slices.Contains(except, seen) || (leader != nil && seen != leader) {
				return fmt.Errorf("%s sees %+v", each.Name, each.Cluster())
			}
			leader = seen
		}
		return nil
	})
	return leader
}

// Roles returns the leader, and the other members.
func (c *Cluster) Roles() (leader *Member, followers []*Member) {
	c.t.Helper()
	leader = c.Leader()
	return leader, c.All(leader)
}

func (c *Cluster) link(from string, to *Member) *link {
	ends := [2]string{from, to.Name}
	if c.links[ends] == nil {
		c.links[ends] = newLink(c.t)
		c.links[ends].change(func() { c.links[ends].target = to.port })
	}
	return c.links[ends]
}

// Freeze stalls the connections that one member makes to another.
func (c *Cluster) Freeze(from, to *Member) {
	l := c.link(from.Name, to)
	l.change(func() { l.frozen = true })
}

// Isolate freezes every link between these members and the others.
func (c *Cluster) Isolate(members ...*Member) {
	for _, inside := range members {
		for _, outside := range c.All(members...) {
			c.Freeze(inside, outside)
			c.Freeze(outside, inside)
		}
	}
}

// Heal thaws every link.
func (c *Cluster) Heal() {
	for _, each := range c.links {
		each.change(func() { each.frozen = false })
	}
}

// ClusterAddress is where any member reaches this one.
func (m *Member) ClusterAddress() string { return m.cluster.link("", m).listener.Addr().String() }

// Configure writes the member's file.
func (m *Member) Configure() {
	c, names := m.cluster, m.Names
	if names == nil {
		names = slices.Collect(maps.Keys(c.Members))
	}
	var entries []string
	for _, name := range names {
		address := m.ClusterAddress()
		if other := c.Members[name]; other == nil {
			address = c.link(m.Name, &Member{Name: name}).listener.Addr().String()
		} else if other != m {
			address = c.link(m.Name, other).listener.Addr().String()
		}
		entries = append(entries, fmt.Sprintf("%s = %q", name, address))
	}
	Check(m.t, os.WriteFile(m.config, fmt.Appendf(nil, "name = %q\nlisten.cluster = '127.0.0.1:0'\ncluster = {members = {%s}, secret = %q, election_timeout = %q}\n%s",
		m.Name, strings.Join(entries, ", "), m.Secret, c.ElectionTimeout, cmp.Or(m.Config, c.Config)), 0o600))
}

// Start returns once the member listens, which may be long before it is ready.
func (m *Member) Start() {
	m.t.Helper()
	m.start()
}

// StartInPlace is Start at the member's last address for clients.
func (m *Member) StartInPlace() {
	m.t.Helper()
	m.start("--amqp", m.Address)
}

func (m *Member) start(flags ...string) {
	m.t.Helper()
	m.Configure()
	command := m.Command(flags...)
	command.Path = cmp.Or(m.Binary, command.Path)
	found := m.launch(command, listeningLine)
	m.plug(found[3], m.Address)
}

// Reload gives the member a configuration of its own, and waits until it has loaded that.
func (m *Member) Reload(config string) {
	m.t.Helper()
	m.Config = config
	m.Configure()
	m.reload()
}

// plug leads the links to a port. It is "" while the member is stopped, since another test may get the old one.
func (m *Member) plug(port, address string) {
	c := m.cluster
	m.port = port
	for ends, each := range c.links {
		if ends[1] == m.Name {
			each.change(func() { each.target = port })
		}
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.addresses[m.Name] = address; address == "" {
		delete(c.addresses, m.Name)
	}
}

// Kill ends the process as kill -9 does.
func (m *Member) Kill() {
	m.plug("", "")
	m.Broker.Kill()
}

// Stop sends SIGTERM, and requires a clean exit.
func (m *Member) Stop() {
	m.t.Helper()
	m.Broker.Stop()
	m.plug("", "")
}

// AwaitExit waits until the member ends by itself, and returns its exit status.
func (m *Member) AwaitExit() int {
	m.t.Helper()
	defer m.plug("", "")
	return m.Broker.AwaitExit()
}

// Wipe deletes the data directory of a member that is stopped.
func (m *Member) Wipe() { Check(m.t, os.RemoveAll(m.Data)) }

// AwaitReady waits until the member serves clients.
func (m *Member) AwaitReady() {
	m.t.Helper()
	m.AwaitState(`"state":"ready"`)
}

// AwaitState waits until /readyz has this text.
func (m *Member) AwaitState(text string) {
	m.t.Helper()
	Eventually(m.t, func() error {
		if _, body := m.HTTP(http.MethodGet, "/readyz"); !strings.Contains(body, text) {
			return fmt.Errorf("%s says %s", m.Name, body)
		}
		return nil
	})
}

// AwaitCause waits until an operator is told this text as why the member cannot serve clients.
func (m *Member) AwaitCause(text string) {
	m.t.Helper()
	Eventually(m.t, func() error {
		if cause := m.Cluster().Waiting; !strings.Contains(cause, text) {
			return fmt.Errorf("%s says %q", m.Name, cause)
		}
		return nil
	})
}

// AwaitSeen waits until the leader's view of the member meets a condition.
func (m *Member) AwaitSeen(condition func(MemberStatus) bool) {
	m.t.Helper()
	Eventually(m.t, func() error {
		status := m.Cluster()
		at := slices.IndexFunc(status.Members, func(each MemberStatus) bool { return each.Name == m.Name })
		if at < 0 || status.Leader != status.Name || !condition(status.Members[at]) {
			return fmt.Errorf("%s is not as awaited in %+v", m.Name, status)
		}
		return nil
	})
}

// Cluster describes the cluster, or is empty if the member loses its leader meanwhile.
func (m *Member) Cluster() (status ClusterStatus) {
	m.t.Helper()
	_, body := m.HTTP(http.MethodGet, "/api/v1/cluster")
	Check(m.t, json.Unmarshal([]byte(body), &status))
	return status
}

// Lead makes this member the leader.
func (m *Member) Lead() {
	m.t.Helper()
	Eventually(m.t, func() error {
		_, err := m.Run("cluster", "transfer", m.Name)
		return err
	})
	m.cluster.Leader()
}
