//go:build unix

package cluster

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

var (
	seed   = flag.Uint64("cluster.seed", 1, "chooses the order of the faults and their victims")
	rounds = flag.Int("cluster.rounds", 1, "how often each fault comes")
	size   = flag.Int("cluster.members", 3, "the size of the cluster, 3 or 5")
)

// ordeal brings faults on a cluster under load.
type ordeal struct {
	*Cluster
	*history
	t      *testing.T
	random *rand.Rand
	// frail has the members whose stores may be harmed.
	frail  []*Member
	guests int
}

// faults each leave the cluster whole again.
var faults = map[string]func(*ordeal){
	"kill the leader": func(o *ordeal) { o.without(o.minority(o.Leader()), (*Member).Kill) },
	"kill a follower": func(o *ordeal) { o.without(o.minority(o.follower()), (*Member).Kill) },
	"kill them all":   func(o *ordeal) { o.each(o.All(), (*Member).Kill) },
	"stop the leader": func(o *ordeal) { o.without([]*Member{o.Leader()}, (*Member).Stop) },
	"transfer":        func(o *ordeal) { o.follower().Lead() },
	"pause the leader": func(o *ordeal) {
		paused := o.minority(o.Leader())
		o.each(paused, func(m *Member) { m.Signal(syscall.SIGSTOP) })
		o.Leader(paused...)
		o.awaitProgress(1)
		o.each(paused, func(m *Member) { m.Signal(syscall.SIGCONT) })
	},
	"isolate the leader": func(o *ordeal) {
		isolated := o.minority(o.Leader())
		o.Isolate(isolated...)
		o.Leader(isolated...)
		o.awaitProgress(1)
	},
	"cut one way": func(o *ordeal) {
		leader, outward := o.Leader(), o.random.IntN(2) == 0
		for _, other := range o.All(leader) {
			if outward {
				o.Freeze(leader, other)
			} else {
				o.Freeze(other, leader)
			}
		}
		o.Leader(leader)
		o.awaitProgress(1)
	},
	"cut one pair": func(o *ordeal) {
		leader, follower := o.Leader(), o.follower()
		o.Freeze(leader, follower)
		o.Freeze(follower, leader)
		Eventually(o.t, func() error {
			if o.Members[leader.Cluster().Leader] == leader && follower.Cluster().Leader != "" {
				return errors.New("the follower has not missed its leader")
			}
			return nil
		})
		o.awaitProgress(1)
	},
	"wipe": func(o *ordeal) {
		o.without(o.frail, func(m *Member) {
			m.Kill()
			m.Wipe()
		})
	},
	"damage": func(o *ordeal) {
		scrubs := map[*Member]int{}
		o.without(o.frail, func(m *Member) {
			m.Kill()
			scrubs[m] = strings.Count(m.Log(), scrubbed)
			for _, path := range slices.Concat(m.Files("*.journal"), m.Files("*.blob"), m.Files("*.pack"), m.Files("checkpoint")) {
				if size := int(must(os.Stat(path))(o.t).Size()); size > 0 && o.random.IntN(2) == 0 {
					Corrupt(o.t, path, o.random.IntN(min(size, 1<<20)))
				}
			}
		})
		o.Start()
		o.each(o.frail, func(m *Member) { m.AwaitLog(scrubbed, scrubs[m]+1) })
	},
	"add and remove": func(o *ordeal) {
		o.guests++
		at := o.Leader()
		guest := o.Prepare(fmt.Sprint("guest", o.guests))
		guest.ExpectErrors("member lists disagree")
		o.until(at, "already", "cluster", "add", guest.Name, guest.ClusterAddress())
		guest.Start()
		guest.AwaitReady()
		guest.Lead()
		o.awaitProgress(1)
		o.until(at, "no member", "cluster", "remove", guest.Name, "--yes")
		guest.AwaitExit()
		delete(o.Members, guest.Name)
	},
}

// until repeats a command, which an election can interrupt, until it succeeds or its refusal says that it has.
func (o *ordeal) until(at *Member, done string, arguments ...string) {
	Eventually(o.t, func() error {
		if output, err := at.Run(arguments...); err != nil && !bytes.Contains([]byte(output), []byte(done)) {
			return err
		}
		return nil
	})
}

func (o *ordeal) follower() *Member {
	others := o.All(o.Leader())
	return others[o.random.IntN(len(others))]
}

// minority returns a member, with as many others as the cluster can do without.
func (o *ordeal) minority(first *Member) []*Member {
	others := o.All(first)
	o.random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return append(others[:len(others)/2-1], first)
}

func (*ordeal) each(members []*Member, act func(*Member)) {
	for _, each := range members {
		act(each)
	}
}

func (o *ordeal) without(members []*Member, remove func(*Member)) {
	o.each(members, remove)
	o.Leader()
	o.awaitProgress(1)
}

// awaitProgress waits until so many kinds of send have had more confirmed than can have been in flight.
func (o *ordeal) awaitProgress(kinds int) {
	o.t.Helper()
	_, before := o.now()
	Eventually(o.t, func() error {
		_, after := o.now()
		if maps.DeleteFunc(after, func(kind string, count int) bool { return count <= before[kind]+batchSize }); len(after) < kinds {
			return fmt.Errorf("only these have made progress: %v", after)
		}
		return nil
	})
}

// endure runs clients that send so many kinds through the named faults, and judges what they saw.
func endure(t *testing.T, clients func(*testing.T, *Cluster, *history) (stop func()), kinds int, names []string) {
	t.Parallel()
	c := NewCluster(t, "policy = [{match = '#', max_deliveries = 0}]", []string{"a", "b", "c", "d", "e"}[:*size]...)
	// Here an election that nobody asked for is only one more fault.
	if c.ElectionTimeout = time.Second; !Race() {
		c.ElectionTimeout /= 2
	}
	o := &ordeal{Cluster: c, history: newHistory(), t: t, random: rand.New(rand.NewPCG(*seed, 0))}
	o.frail = o.minority(c.Members["a"])
	o.each(o.frail, func(m *Member) { m.ExpectErrors("damaged") })
	c.Start()
	stop := clients(t, c, o.history)
	defer stop()
	o.awaitProgress(kinds)
	for range *rounds {
		o.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			began := time.Now()
			faults[name](o)
			c.Heal()
			c.Start()
			o.awaitProgress(1)
			t.Logf("seed %d: %s, %v", *seed, name, time.Since(began).Round(time.Millisecond))
		}
	}
	o.awaitProgress(kinds)
	stop()
	o.drain()
	o.judge(t)
}

// drain takes each queue from another member's disk.
func (o *ordeal) drain() {
	members := o.All()
	for index, queue := range []string{"outbox", "inbox", "left", "right", "ordered", "grouped"} {
		if index < len(members) {
			members[index].Lead()
		}
		since, _ := o.now()
		connection := dial(o.t, o.Leader().Address, nil)
		receiver := must(connection.NewReceiver(Context(o.t), queue, &client.ReceiverOptions{Prefetch: 1000}))(o.t)
		// If an election comes even now, the messages come again.
		taken := map[string]bool{}
		for stalled := time.Now().Add(Patience); ; {
			ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
			delivery, err := receiver.Receive(ctx)
			if cancel(); err != nil {
				if o.Leader().Queue(queue).Depth == 0 {
					break
				} else if time.Now().After(stalled) {
					o.t.Fatalf("%s does not drain: %+v: %v", queue, o.Leader().Queue(queue), err)
				}
				continue
			}
			if body, _ := delivery.Body.([]byte); !bytes.Equal(body, Body(delivery.Subject, len(body))) {
				o.t.Errorf("%s came changed", delivery.Subject)
			}
			if identity := fmt.Sprint(delivery.Subject, delivery.Timestamp); !taken[identity] || delivery.Count == 1 {
				o.saw(sighting{delivery.Subject, delivery.Count > 1, since})
				taken[identity] = true
			}
			stalled = time.Now().Add(Patience)
			_ = delivery.Accept()
		}
		drop(connection)
	}
}

func TestHistoryUnderFaults(t *testing.T) { endure(t, goClients, 4, slices.Sorted(maps.Keys(faults))) }
