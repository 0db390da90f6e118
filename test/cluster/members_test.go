package cluster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// fill sends a backlog with large messages among it, and returns its labels.
func fill(to *Broker, prefix string, count int) []string {
	labels := Labels(prefix, count)
	messages := Small.Messages(labels)
	for index := 0; index < count; index += count / 2 {
		messages[index] = Large.Message(labels[index])
	}
	to.Connect().Sender("work").Send(messages...)
	return labels
}

// holdsAll has a member lead, so that the messages come from its own disk.
func holdsAll(t *testing.T, member *Member, labels []string) {
	t.Helper()
	member.AwaitReady()
	member.Lead()
	Equal(t, "the depth at "+member.Name, member.Queue("work").Depth, len(labels))
	browser := member.Connect().Receiver("work", Browser)
	browser.Hold(labels...)
	browser.Close()
}

func TestASingleBrokerBecomesTheFirstMember(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, "", "a", "b", "c")
	single := New(t, c.Members["b"].Data, "")
	single.Start()
	labels := fill(single, "m", 500)
	single.Kill()
	c.Start()
	holdsAll(t, c.Members["c"], labels)

	c.Members["b"].Stop()
	output, err := single.Command().CombinedOutput()
	Fails(t, err)
	Mentions(t, string(output), "cluster")
}

// outrunTheLog needs a disk limit of 64 MiB, of which the log keeps at most a quarter.
func outrunTheLog(leader *Member) {
	sender, receiver := leader.Connect().Sender("passing"), leader.Connect().Receiver("passing")
	for _, label := range Labels("p", 8) {
		sender.Send(Large.Message(label))
		receiver.Consume(label)
	}
}

func TestAMemberThatIsFarBehindStillMakesAMajority(t *testing.T) {
	c, leader, followers := start(t, "limits.disk = '64MiB'")
	followers[0].Kill()
	outrunTheLog(leader)
	labels := fill(leader.Broker, "m", 500)
	// Its survey of the members stalls on this link, so the leader dies before it has asked for the snapshot.
	c.Freeze(followers[0], followers[1])
	followers[0].Start()
	followers[0].AwaitLog("no longer reaches back", 1)
	leader.Kill()
	c.Heal()
	holdsAll(t, followers[0], labels)
}

func TestAMemberThatWasAwayCatchesUp(t *testing.T) {
	c, leader, followers := start(t, "limits.disk = '64MiB'")
	followers[0].Kill()
	labels := fill(leader.Broker, "log", 500)
	followers[0].Start()
	followers[0].AwaitReady()
	Equal(t, "snapshots for a short absence", strings.Count(followers[0].Log(), "stored a snapshot"), 1)

	followers[0].Kill()
	outrunTheLog(leader)
	labels = append(labels, fill(leader.Broker, "snapshot", 500)...)
	followers[0].Start()
	labels = append(labels, fill(leader.Broker, "meanwhile", 500)...)
	followers[0].AwaitLog("stored a snapshot", 2)
	holdsAll(t, followers[0], labels)
	Equal(t, "members", len(c.Leader().Cluster().Members), 3)
}

func TestALostStoreIsRebuilt(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, *Member){
		"wiped":      func(_ *testing.T, m *Member) { m.Wipe() },
		"journal":    func(t *testing.T, m *Member) { Corrupt(t, m.Files("*.journal")[0], 20<<10) },
		"checkpoint": func(t *testing.T, m *Member) { Corrupt(t, filepath.Join(m.Data, "checkpoint"), 20) },
		"shortened":  func(t *testing.T, m *Member) { Check(t, os.Truncate(m.Files("*.journal")[0], 16<<10)) },
		"no body":    func(t *testing.T, m *Member) { Check(t, os.Remove(m.Files("*.blob")[0])) },
	} {
		t.Run(name, func(t *testing.T) {
			c, leader, followers := start(t, "")
			victim, behind := followers[0], followers[1]
			victim.ExpectErrors("the store is damaged")
			behind.Kill()
			labels := fill(leader.Broker, "m", 200)
			victim.Kill()
			leader.Kill()
			harm(t, victim)

			// Only the dead leader has the messages now, and these two must not agree to go on without them.
			victim.Start()
			behind.Start()
			behind.AwaitCause(fmt.Sprintf("the member %q at", victim.Name))
			victim.AwaitState(map[bool]string{true: "yet to join", false: "damaged"}[name == "wiped"])
			behind.AwaitState("knows of no leader")

			leader.Start()
			c.Leader()
			holdsAll(t, victim, labels)
		})
	}
}

func TestALeaderThatReadsDamageMakesWay(t *testing.T) {
	c, leader, followers := start(t, "")
	leader.ExpectErrors("damaged")
	leader.Connect().Sender("work").Send(Large.Message("large"))
	for _, each := range followers {
		Eventually(t, func() error {
			if lag := leader.Cluster().Members[slices.Index(c.All(), each)].Lag; lag > 0 {
				return fmt.Errorf("%s lags by %d", each.Name, lag)
			}
			return nil
		})
	}
	Corrupt(t, leader.Files("*.blob")[0], 1<<20)
	link := must(followers[0].Connect().Session.NewReceiver(Context(t), "work", nil))(t)
	_, err := link.Receive(Context(t), nil)
	Fails(t, err)
	leader.AwaitLog("stored a snapshot", 1)
	holdsAll(t, leader, []string{"large"})
}

func TestAFollowerFindsDamageThatNoClientHasAskedFor(t *testing.T) {
	_, leader, followers := start(t, "")
	victim := followers[0]
	victim.ExpectErrors("the store is damaged")
	followers[1].Kill()
	leader.Connect().Sender("work").Send(Large.Message("large"))
	followers[1].Start()
	followers[1].AwaitReady()
	victim.Stop()
	Corrupt(t, victim.Files("*.blob")[0], 1<<20)
	victim.Start()
	victim.AwaitLog("stored a snapshot", 2)
	holdsAll(t, victim, []string{"large"})
}

func TestMembersAreAddedAndRemoved(t *testing.T) {
	c, leader, followers := start(t, "")
	labels := fill(leader.Broker, "m", 200)
	added := c.Prepare("d")
	added.ExpectErrors("member lists disagree")
	added.Start()
	added.AwaitCause("towline cluster add")
	Mentions(t, refusal(t, followers[0], "cluster", "add", "d", "nowhere"), "HOST:PORT")
	Mentions(t, refusal(t, followers[0], "cluster", "add", leader.Name, added.ClusterAddress()), "already")
	run(t, followers[0], "cluster", "add", "d", added.ClusterAddress())
	holdsAll(t, added, labels)

	Mentions(t, refusal(t, leader, "cluster", "remove", "x", "--yes"), `no member "x"`)
	Mentions(t, refusal(t, leader, "cluster", "remove", "d"), "--yes")
	run(t, added, "cluster", "remove", "d", "--yes")
	Equal(t, "the removed leader's exit status", added.AwaitExit(), 1)
	Mentions(t, added.Log(), "removed from the cluster")
	added.Start()
	Equal(t, "its exit status after another start", added.AwaitExit(), 1)
	delete(c.Members, "d")

	leader, followers = c.Roles()
	followers[0].Kill()
	Eventually(t, func() error {
		if leader.Cluster().Members[slices.Index(c.All(), followers[0])].Up {
			return fmt.Errorf("%s is still up", followers[0].Name)
		}
		return nil
	})
	Mentions(t, refusal(t, leader, "cluster", "remove", followers[1].Name, "--yes"), "no majority")
	Mentions(t, refusal(t, leader, "cluster", "transfer", followers[0].Name), "does not answer")
	run(t, leader, "cluster", "remove", followers[0].Name, "--yes")
	run(t, leader, "cluster", "remove", followers[1].Name, "--yes")
	followers[1].AwaitExit()
	holdsAll(t, leader, append(labels, fill(leader.Broker, "alone", 10)...))
}

func TestAMemberThatDoesNotFitChangesNothing(t *testing.T) {
	c, leader, followers := start(t, "")
	labels := fill(leader.Broker, "m", 10)
	odd := followers[0]
	odd.ExpectErrors("cannot work with a member")
	odd.Stop()
	for _, each := range c.All(odd) {
		each.ExpectErrors("cannot work with a member")
	}
	before, own := leader.Cluster(), odd.Data

	foreign := NewCluster(t, "", "a", "b", "c")
	foreign.Start()
	foreign.Leader().Connect().Sender("work").Send(Small.Message("foreign"))
	for _, each := range foreign.All() {
		each.Kill()
	}
	single := Start(t, "")
	single.Connect().Sender("work").Send(Small.Message("single"))
	single.Stop()
	for cause, change := range map[string]func(){
		"another cluster.secret": func() { odd.Secret = "another secret of some length" },
		"member lists disagree":  func() { odd.Names = append(slices.Collect(maps.Keys(c.Members)), "x") },
		"another cluster (":      func() { odd.Data = foreign.Members[odd.Name].Data },
	} {
		secret := odd.Secret
		change()
		odd.Start()
		odd.AwaitCause(cause)
		odd.AwaitLog(cause, 1)
		odd.Stop()
		odd.Secret, odd.Names, odd.Data = secret, nil, own
	}
	for cause, data := range map[string]string{"exists already": single.Data, "data directory of the member": foreign.Members[leader.Name].Data} {
		files := Snapshot(t, data)
		odd.Data = data
		odd.Start()
		Equal(t, "the exit status", odd.AwaitExit(), 1)
		Mentions(t, odd.Log(), cause)
		Equal(t, "the files", Snapshot(t, data), files)
	}

	odd.Data = own
	odd.Start()
	Equal(t, "the cluster", []string{c.Leader().Name, odd.Cluster().ID}, []string{before.Leader, before.ID})
	holdsAll(t, odd, labels)
	foreign.Start()
	foreign.Members[odd.Name].Lead()
	foreign.Leader().Connect().Receiver("work").Consume("foreign")
}
