//go:build unix

package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// staff has two configurations that differ by the user ann. The harness gets in without a login.
type staff struct{ withAnn, withoutAnn string }

func newStaff(t *testing.T) staff {
	user := func(name string) string {
		command := Command(t, "user", name, "--role", "anonymous")
		command.Stdin = strings.NewReader("sesame")
		return string(must(command.Output())(t))
	}
	base := "allow_anonymous = true\nrole = [{name = 'anonymous', manage = '#', send = '#', consume = '#', browse = '#', create = '#'}]\n" + user("bob")
	return staff{base + user("ann"), base}
}

// startWithAnn starts a cluster that has the user ann, in which "a" leads.
func startWithAnn(t *testing.T) (cluster *Cluster, files staff, a, b, c *Member) {
	t.Helper()
	t.Parallel()
	files = newStaff(t)
	cluster = StartCluster(t, files.withAnn)
	cluster.Members["a"].Lead()
	for _, each := range cluster.All() {
		awaitConfiguration(each, "current")
	}
	return cluster, files, cluster.Members["a"], cluster.Members["b"], cluster.Members["c"]
}

func awaitConfiguration(member *Member, state string) {
	member.AwaitSeen(func(seen MemberStatus) bool { return seen.Up && seen.Configuration == state })
}

func awaitLeader(t *testing.T, c *Cluster, wanted ...*Member) {
	t.Helper()
	Eventually(t, func() error {
		leader := c.Leader()
		for _, each := range wanted {
			if each == leader {
				return nil
			}
		}
		return fmt.Errorf("the leader is %s", leader.Name)
	})
}

func logsIn(t *testing.T, at *Member, user string) bool {
	connection, err := amqp.Dial(Context(t), "amqp://"+at.Address, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(user, "sesame")})
	if err == nil {
		_ = connection.Close()
	}
	return err == nil
}

func statusFor(t *testing.T, at *Member, user, path string) int {
	t.Helper()
	request := must(http.NewRequestWithContext(Context(t), http.MethodGet, "http://"+at.HTTPAddress+path, nil))(t)
	request.SetBasicAuth(user, "sesame")
	response := must(http.DefaultClient.Do(request))(t)
	Check(t, response.Body.Close())
	return response.StatusCode
}

func annIsGone(t *testing.T, c *Cluster) {
	t.Helper()
	for _, each := range c.All() {
		if each.Running() {
			Equal(t, "the logins of bob and ann at "+each.Name, []bool{logsIn(t, each, "bob"), logsIn(t, each, "ann")}, []bool{true, false})
		}
	}
}

func annsLogins(m *Member) int { return strings.Count(m.Log(), `msg="logged in" user=ann`) }

func TestAStaleMemberIsNamedAndNotMadeTheLeader(t *testing.T) {
	cluster, files, a, b, stale := startWithAnn(t)
	Equal(t, "ann's login at first", logsIn(t, stale, "ann"), true)
	a.Reload(files.withoutAnn)
	b.Reload(files.withoutAnn)
	awaitConfiguration(b, "current")
	awaitConfiguration(stale, "stale")

	Mentions(t, refusal(t, b, "cluster", "transfer", "c"), `the configuration of the member "c" is stale`)
	Mentions(t, run(t, stale, "cluster"), "Leader: a", "c follower up 0 stale")
	Mentions(t, page(a, "/metrics"), `towline_cluster_member_stale{member="c"} 1`, `towline_cluster_member_stale{member="b"} 0`)
	for _, each := range []*Member{a, stale} {
		each.AwaitLog(`configuration is stale; give it the one in force, and reload it" member=c`, 1)
	}
	Mentions(t, page(stale, "/metrics"), `towline_cluster_member_stale{member="c"} 1`, "towline_cluster_leading 0")
	for _, path := range []string{"/metrics", "/", "/api/v1/cluster"} {
		Equal(t, "bob and ann at the stale member's "+path, []int{statusFor(t, stale, "bob", path), statusFor(t, stale, "ann", path)}, []int{200, 401})
	}

	Mentions(t, run(t, a, "cluster", "transfer"), "The leader is b")
	cluster.Leader()
	b.Stop()
	Equal(t, "the leader after a stop", cluster.Leader().Name, "a")
	annIsGone(t, cluster)

	stale.Reload(files.withoutAnn)
	stale.Lead()
	annIsGone(t, cluster)
}

func TestAStaleMemberThatAloneCanWinPassesTheLeadOn(t *testing.T) {
	cluster, files, a, b, stale := startWithAnn(t)
	a.Reload(files.withoutAnn)
	b.Kill()
	labels := fill(a.Broker, "m", 100)
	b.Config = files.withoutAnn
	a.Kill()
	// Without a leader, the stale member decides no login.
	Eventually(t, func() error {
		if status := statusFor(t, stale, "ann", "/api/v1/cluster"); status != http.StatusServiceUnavailable {
			return fmt.Errorf("the status is %d", status)
		}
		return nil
	})
	b.Start()
	Eventually(t, func() error {
		if logsIn(t, stale, "ann") || !logsIn(t, stale, "bob") {
			return errors.New("bob cannot log in, or ann can")
		}
		return nil
	})
	Equal(t, "the leader", cluster.Leader().Name, "b")
	Mentions(t, stale.Log(), `msg="the cluster has a leader" leader=c`)
	Equal(t, "ann's logins", annsLogins(stale), 0)
	holdsAll(t, b, labels)
}

func TestAChangeReturnsWithTheMemberThatHasIt(t *testing.T) {
	cluster, files, a, b, c := startWithAnn(t)
	a.Reload(files.withoutAnn)
	a.Kill()
	awaitLeader(t, cluster, b, c)
	Equal(t, "ann's login while no member has the change", logsIn(t, b, "ann"), true)
	a.Start()
	awaitLeader(t, cluster, a)
	annIsGone(t, cluster)

	// Once that member is gone for good, what the others share is in force.
	a.Kill()
	awaitLeader(t, cluster, b, c)
	awaitConfiguration(b, "stale")
	run(t, b, "cluster", "remove", "a", "--yes")
	awaitConfiguration(b, "current")
	awaitConfiguration(c, "current")
}

func TestAChangeOutlastsARestartOfTheWholeCluster(t *testing.T) {
	cluster, files, a, b, c := startWithAnn(t)
	c.Lead()
	c.Reload(files.withoutAnn)
	for _, order := range [][]*Member{{a, b, c}, {c, b, a}} {
		for _, each := range order {
			each.Kill()
		}
		for _, each := range order {
			each.Start()
		}
		awaitLeader(t, cluster, c)
		annIsGone(t, cluster)
	}
}

func TestEveryOrderOfEditingEndsWithTheChangeInForce(t *testing.T) {
	reload := (*Member).Reload
	restart := func(m *Member, config string) {
		m.Stop()
		m.Config = config
		m.Start()
		m.AwaitReady()
	}
	for name, way := range map[string]struct {
		edit  func(*Member, string)
		order string
	}{
		"reload the leader first": {reload, "abc"}, "reload the leader last": {reload, "cba"},
		"restart the leader first": {restart, "abc"}, "restart the leader last": {restart, "cba"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, files, a, _, _ := startWithAnn(t)
			// The second round reverts the first.
			for _, config := range []string{files.withoutAnn, files.withAnn} {
				a.Lead()
				for _, name := range way.order {
					way.edit(cluster.Members[string(name)], config)
				}
				for _, each := range cluster.All() {
					awaitConfiguration(each, "current")
				}
				Equal(t, "ann's login", logsIn(t, cluster.Leader(), "ann"), config == files.withAnn)
			}
		})
	}
}

func TestAChangeOnTheFollowersTakesEffectWhenTheLeaderGoes(t *testing.T) {
	cluster, files, a, b, c := startWithAnn(t)
	b.Reload(files.withoutAnn)
	c.Reload(files.withoutAnn)
	awaitConfiguration(c, "pending")
	Mentions(t, refusal(t, a, "cluster", "transfer", "c"), "differs from the leader's")
	a.Kill()
	awaitLeader(t, cluster, b, c)
	a.Start()
	awaitConfiguration(a, "stale")
	annIsGone(t, cluster)
}

func TestAPolicyDoesNotFlipWithTheLeader(t *testing.T) {
	cluster, leader, followers := start(t, "")
	const capped = "policy = [{match = 'work', max_messages = 1, on_full = 'reject'}]"
	leader.Reload(capped)
	followers[1].Reload(capped)
	leader.Connect().Sender("work").Send(Small.Message("first"))
	leader.Kill()
	Equal(t, "the leader", cluster.Leader().Name, followers[1].Name)
	Refused(t, followers[0].Connect().Sender("work").TrySend(Small.Message("second")), amqp.ErrCondResourceLimitExceeded)
}
