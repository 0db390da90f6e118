package cluster

import (
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/replica"
)

const trioTimeout = 500 * time.Millisecond

// holdable is a member whose engine a test can stop while it has the core's lock.
type holdable struct {
	*Member
	// gate, if it is set, is sent to by the engine, which then waits until it is closed.
	gate atomic.Pointer[chan struct{}]
}

type noService struct{}

func (noService) Admit(socket net.Conn) { _ = socket.Close() }
func (noService) Close()                {}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(retryInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("never: %s", what)
		}
	}
}

// startTrio returns the leader first, once all have caught up.
func startTrio(t *testing.T) (members []*holdable) {
	addresses, listeners := map[string]string{}, map[string]net.Listener{}
	for _, name := range []string{"a", "b", "c"} {
		listeners[name] = must(net.Listen("tcp", "127.0.0.1:0"))
		addresses[name] = listeners[name].Addr().String()
	}
	for name, listener := range listeners {
		m := new(holdable)
		settings := core.Settings{Queues: []string{"work"}, Settings: engine.Settings{Policy: m.policy, TakesLetters: func(string) bool { return false }}}
		m.Member = must(New(Options{
			Core:    core.Options{Directory: t.TempDir(), Name: name, Logger: slog.New(slog.DiscardHandler), Memory: 64 << 20, Settings: settings},
			Members: addresses, Secret: "secret", ElectionTimeout: trioTimeout, Listener: listener,
			Lead: func(*core.Core) Service { return noService{} }, Ready: func() {},
		}))
		m.Start()
		t.Cleanup(func() { _ = m.Close() })
		members = append(members, m)
	}
	leader := awaitLeader(t, members)
	members[0], members[leader] = members[leader], members[0]
	return members
}

func awaitLeader(t *testing.T, members []*holdable) (at int) {
	eventually(t, "one serves, and all have caught up", func() bool {
		at = slices.IndexFunc(members, func(m *holdable) bool { return m.view.Load().service != nil })
		return at >= 0 && !slices.ContainsFunc(members, func(m *holdable) bool {
			status := m.status()
			return !status.Current || status.Applied < members[at].status().Last
		})
	})
	return at
}

func (m *holdable) policy(string) policy.Policy {
	if gate := m.gate.Swap(nil); gate != nil {
		*gate <- struct{}{}
		<-*gate
	}
	return policy.Default()
}

func (m *holdable) core() *core.Core {
	s := m.enter()
	if s == nil {
		return nil
	}
	defer s.workers.Done()
	return s.core
}

func (m *holdable) status() (status replica.Status) {
	if running := m.core(); running != nil {
		running.Inspect(func(r *replica.Replica) { status = r.Status() })
	}
	return status
}

// hold returns once the engine is stuck in a reload.
func (m *holdable) hold(t *testing.T) (release func()) {
	gate := make(chan struct{})
	m.gate.Store(&gate)
	var reloading sync.WaitGroup
	reloading.Go(func() { m.core().Configure(m.coreOptions().Settings) })
	<-gate
	release = sync.OnceFunc(func() {
		close(gate)
		reloading.Wait()
	})
	t.Cleanup(release)
	return release
}

// store returns once the leader has confirmed a send.
func (m *holdable) store(t *testing.T, id core.ClientID) {
	mailbox, batch := core.NewMailbox(), core.Batch{Client: id}
	wire := message.AppendContent(nil, message.TextBody, []byte("body"))
	batch.Connect(core.ClientOptions{User: auth.Everyone(), Mailbox: mailbox}, 1)
	batch.Tell(core.OpenProducer{ID: 1, Address: broker.Address{Kind: broker.Queue, Name: "work"}})
	*batch.Send(1) = core.Send{Wire: wire, Size: int64(len(wire)), Durable: true}
	m.core().Submit(&batch)
	eventually(t, "the send is confirmed", func() bool {
		return slices.ContainsFunc(mailbox.Take(), func(event core.Event) bool { return event.Kind == core.Confirmed })
	})
}

func TestHoldingEachMembersLockInTurnCausesNoElection(t *testing.T) {
	t.Parallel()
	members := startTrio(t)
	leader, term := members[0], members[0].status().Term
	for at, held := range members {
		release := held.hold(t)
		if held != leader {
			// The entry keeps a reader of the held member waiting for the lock.
			leader.store(t, core.ClientID(at))
		}
		// A member that is silent for two election timeouts is replaced or missed.
		until := time.Now().Add(5 * trioTimeout / 2)
		eventually(t, "the leader hears from both others after that long", func() bool {
			heard := 0
			for _, follower := range leader.status().Followers {
				if follower.Heard.After(until) {
					heard++
				}
			}
			return heard == 2
		})
		release()
	}
	leader.store(t, core.ClientID(len(members)))
	for _, m := range members {
		if got := m.status().Term; got != term {
			t.Errorf("%s has gone from the term %d to %d", m.name, term, got)
		}
	}
}

func TestMembersWhoseLocksAreHeldElectTheOneThatIsFree(t *testing.T) {
	t.Parallel()
	members := startTrio(t)
	leader, voter, free := members[0], members[1], members[2]
	releases := []func(){voter.hold(t)}
	// By the time that it misses the leader, the voter knows that it is stuck.
	stuckAt := time.Now().Add(trioTimeout / 2)
	eventually(t, "half an election timeout passes", func() bool { return time.Now().After(stuckAt) })
	releases = append(releases, leader.hold(t))
	leader.core().Control(func(r *replica.Replica, _ time.Time) { r.Retire(replica.ErrDeposed) })
	if state := leader.Readiness().State; state == "ready" {
		t.Error("a leader that has made way says that it is ready")
	}
	eventually(t, "the free member is elected", func() bool { return free.status().Followers != nil })
	for _, release := range releases {
		release()
	}
	members[awaitLeader(t, members)].store(t, 1)
}
