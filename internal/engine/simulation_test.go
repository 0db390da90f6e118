package engine_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

var seeds = flag.Int("seeds", 48, "how many seeds the model test runs")

// The model's clock moves in expiry ticks, so that it knows what has expired.
const tick = 128

// simulation drives the engine and the model with the same random commands,
// and lets the model judge each delivery, and each lack of one.
type simulation struct {
	*rig
	model
	random         *rand.Rand
	source, target string
	sender         *engine.Producer
	sent           int
	name           string
	// Since the engine last rested.
	delivered []*modelMessage
	drained   []*modelConsumer
}

func TestEngineAgreesWithANaiveQueue(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			s := newSimulation(t, seed)
			t.Cleanup(s.describeFailure)
			for range 250 {
				for range 1 + s.random.IntN(3) {
					s.act()
				}
				s.judge()
			}
			s.empty()
		})
	}
}

func (s *simulation) describeFailure() {
	if s.Failed() {
		s.Logf("at %d, with %+v and the owners %v", s.now, s.model.rules, s.owners)
		for _, c := range s.consumers {
			s.Logf("%p %+v", c, *c)
		}
		for _, m := range s.messages {
			s.Logf("%+v", *m)
		}
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newSimulation(t *testing.T, seed uint64) *simulation {
	random := rand.New(rand.NewPCG(seed, 1))
	rules := policy.Default()
	rules.MaxDeliveries, rules.MaxReleases, rules.RetryMultiplier = pick(random, 2, 4), 2, 2
	rules.RetryDelay = pick(random, 0, tick*time.Millisecond)
	rules.HoldPoison, rules.OrderingWindow = random.IntN(2) == 0, pick(random, 1, 3)
	rules.GroupRebalance, rules.Exclusive = random.IntN(4) == 0, random.IntN(8) == 0
	rules.MaxExactGroups, rules.GroupBuckets = pick(random, 1000, 1000, 2, 0), 3
	s := &simulation{
		rig: newRig(t, seed, rules), random: random, name: "work", source: "work", target: "work",
		model: model{rules: rules, owners: map[string]*modelConsumer{}, closed: map[string]bool{}, unsure: map[string]bool{}, keys: map[string]bool{}},
	}
	if random.IntN(4) == 0 {
		s.name, s.source, s.target = "work::group", "topic://work::group", "topic://work"
		s.drain(s.source)
	}
	s.sender = s.producer(s.connect("sender"), s.target)
	return s
}

func (s *simulation) act() {
	roll := s.random.IntN(100)
	switch {
	case roll < 22:
		s.add(s.send(s.sender, nil))
	case roll < 27 && len(s.consumers) < 4:
		s.join()
	case roll < 31:
		s.judge()
		s.advance(tick * pick[int64](s.random, 1, 1, 3, 10))
		s.expire(s.now)
		s.judge()
	case roll < 32:
		s.restart()
	case roll < 34:
		s.resume(pick(s.random, "x", "y", "z"), s.random.IntN(2) == 0)
	case roll < 37:
		s.tidy()
	case len(s.consumers) > 0:
		s.actAs(pick(s.random, s.consumers...))
	}
}

func (s *simulation) actAs(c *modelConsumer) {
	unsettled := slices.DeleteFunc(s.with(c), func(each *modelMessage) bool { return each.enlisted })
	switch roll := s.random.IntN(100); {
	case roll < 22:
		c.credit, c.stopped = pick(s.random, 1, 2, 10), false
		s.grant(c.consumer, c.total+uint64(c.credit))
	case roll < 24:
		s.stop(c)
	case roll < 29:
		s.depart(c, pick(s.random, engine.Orderly, engine.Lost))
	case roll < 33:
		c.staged = append(c.staged, s.send(s.producer(c.client, s.target), c.transaction))
	case roll < 43:
		s.discharge(c, s.random.IntN(3) > 0)
	case len(unsettled) == 0:
	case roll < 60:
		s.enlist(c, pick(s.random, unsettled[0], pick(s.random, unsettled...)))
	default:
		s.settleOne(c, pick(s.random, unsettled...),
			pick(s.random, queue.Accept, queue.Accept, queue.Accept, queue.Accept, queue.Release, queue.Release, queue.Fail, queue.Fail, queue.Reject))
	}
}

func (s *simulation) send(producer *engine.Producer, transaction *engine.Transaction) *modelMessage {
	s.sent++
	r := s.random
	m := &modelMessage{
		number: s.sent, priority: pick(r, 4, 4, 4, 0, 9), color: pick(r, "red", "blue"), durable: r.IntN(5) > 0,
		group: pick(r, "", "", "", "a", "b", "c", "d", "e"), ordering: pick(r, "", "", "", "x", "x", "y", "z"),
	}
	// The model knows when a removal is stored only if it takes a flush.
	m.closes = m.group != "" && m.durable && r.IntN(6) == 0
	if r.IntN(8) == 0 {
		m.due = s.now + tick*r.Int64N(5)
	}
	if r.IntN(8) == 0 {
		m.expires = s.now + tick*(1+r.Int64N(12)) - 1
	}
	if m.durable && transaction == nil && r.IntN(8) == 0 {
		m.key = strconv.Itoa(r.IntN(12))
	}
	send := s.numbered(m.number, m.color, pick(r, 10, 10, 3000, 70_000))
	send.Transaction, send.Durable, send.Priority, send.Due, send.Expires = transaction, m.durable, uint8(m.priority), m.due, m.expires
	send.Group, send.ClosesGroup, send.Ordering, send.DuplicateKey = []byte(m.group), m.closes, []byte(m.ordering), []byte(m.key)
	s.Send(producer, send)
	return m
}

func (s *simulation) join() {
	s.judge()
	c := &modelConsumer{client: s.connect("consumer")}
	selector := ""
	if s.source == s.target && s.random.IntN(3) == 0 {
		c.color = pick(s.random, "red", "blue")
		selector = fmt.Sprintf("color = '%s'", c.color)
	}
	c.consumer, c.transaction = s.consumer(c.client, c, s.source, selector), s.Begin(c.client, 0)
	s.consumers = append(s.consumers, c)
	if s.model.rules.GroupRebalance {
		clear(s.owners)
	}
}

// stop drains a consumer, as a JMS client does before a rollback.
func (s *simulation) stop(c *modelConsumer) {
	s.Flow(c.consumer, queue.Grant{Messages: c.total + uint64(c.credit), Window: 1 << 60, Drain: true}, 7)
	s.judge()
	if !c.stopped || c.credit != 0 {
		s.Fatal("a drain was not answered")
	}
}

func (s *simulation) settleOne(c *modelConsumer, m *modelMessage, outcome queue.Outcome) {
	s.Settle(c.consumer, m.position, engine.Settlement{Outcome: outcome})
	if outcome == queue.Accept && !s.inTurn(m, false) {
		outcome = queue.Interrupted
	}
	if outcome == queue.Release && (c.stopped || m.excused) {
		outcome = queue.Unseen
	} else if outcome == queue.Release && c.credit == 0 && m != s.with(c)[0] {
		outcome = queue.Unseen
		m.closings++
		if m.closings > s.model.rules.MaxReleases {
			m.due = s.now + 1000
		}
	}
	s.end(m, outcome, s.now)
	s.expire(s.now)
}

func (s *simulation) enlist(c *modelConsumer, m *modelMessage) {
	s.Settle(c.consumer, m.position, engine.Settlement{Transaction: c.transaction})
	m.enlisted = s.inTurn(m, true)
	if !m.enlisted {
		c.doomed = true
		s.end(m, queue.Interrupted, s.now)
		s.expire(s.now)
	}
}

func (s *simulation) discharge(c *modelConsumer, commit bool) {
	if commit {
		s.Commit(c.transaction, c, 0)
	} else {
		s.Rollback(c.transaction, nil, 0)
	}
	commit = commit && !c.doomed
	for _, m := range s.with(c) {
		switch {
		case m.enlisted && commit:
			s.end(m, queue.Accept, s.now)
		case m.enlisted:
			s.end(m, queue.Fail, s.now)
		case !commit:
			m.excused = true
		}
	}
	for _, m := range c.staged {
		if commit {
			s.add(m)
		}
	}
	s.expire(s.now)
	c.transaction, c.staged, c.doomed = s.Begin(c.client, 0), nil, false
}

func (s *simulation) depart(c *modelConsumer, how engine.Departure) {
	s.Disconnect(c.client, how)
	unsettled := s.with(c)
	for _, m := range unsettled {
		switch {
		case how == engine.Interrupted:
			s.end(m, queue.Interrupted, s.now)
		case how == engine.Orderly && m.enlisted:
			s.end(m, queue.Fail, s.now)
		case how == engine.Orderly:
			s.end(m, queue.Unseen, s.now)
		case len(unsettled) == 1:
			s.end(m, queue.LostAlone, s.now)
		default:
			s.end(m, queue.Lost, s.now)
		}
	}
	s.leave(c)
	s.expire(s.now)
}

func (s *simulation) resume(ordering string, skip bool) {
	held := slices.DeleteFunc(slices.Clone(s.messages), func(m *modelMessage) bool {
		return m.ordering != ordering || m.finishing || m.at != nil
	})
	if end := slices.IndexFunc(held, func(m *modelMessage) bool { return !m.held }); end >= 0 {
		held = held[:end]
	}
	if len(held) == 0 {
		return
	}
	s.judge()
	s.allow(s.Resume(s.name, ordering, skip))
	for _, m := range held {
		m.held, m.failures, m.releases, m.losses = false, 0, 0, 0
	}
	if skip {
		s.finish(held[0])
		s.dead = append(s.dead, held[0])
	}
	s.expire(s.now)
}

// restart is a power loss or a clean stop.
func (s *simulation) restart() {
	s.judge()
	clean := s.random.IntN(2) == 0
	for _, c := range slices.Clone(s.consumers) {
		if clean {
			s.depart(c, engine.Interrupted)
			continue
		}
		for _, m := range s.with(c) {
			s.end(m, queue.Interrupted, s.now)
		}
		s.leave(c)
	}
	if clean {
		s.Stop()
		s.must(s.store.Close())
	}
	s.crash()
	volatile := func(m *modelMessage) bool { return !m.durable }
	s.messages, s.dead = slices.DeleteFunc(s.messages, volatile), slices.DeleteFunc(s.dead, volatile)
	for _, m := range s.messages {
		// A message can be marked in the expectation of a delivery.
		m.exact, m.closings = m.exact && clean, 0
	}
	s.expire(s.now)
	s.sender = s.producer(s.connect("sender"), s.target)
}

// empty checks that everything comes out in the end, and that nothing is left behind.
func (s *simulation) empty() {
	s.judge()
	for len(s.consumers) > 0 {
		s.depart(s.consumers[0], engine.Orderly)
	}
	s.judge()
	for round := 0; len(s.messages) > 0; round++ {
		if round > 2000 {
			s.Fatalf("%d messages never came, the first being %+v", len(s.messages), s.messages[0])
		}
		if len(s.consumers) == 0 || s.consumers[0].color != "" {
			for len(s.consumers) > 0 {
				s.depart(s.consumers[0], engine.Orderly)
			}
			s.join()
			continue
		}
		c := s.consumers[0]
		for _, m := range s.with(c) {
			s.settleOne(c, m, queue.Accept)
		}
		s.judge()
		s.resume(pick(s.random, "x", "y", "z"), false)
		s.judge()
		s.advance(tick)
		s.expire(s.now)
		c.credit = 100
		s.grant(c.consumer, c.total+100)
		s.judge()
	}
	var want []int
	for _, m := range s.dead {
		want = append(want, m.number)
	}
	got := s.drain("DLQ")
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.Fatalf("the dead letters are %v, want %v", got, want)
	}
	for _, c := range s.consumers {
		s.Disconnect(c.client, engine.Orderly)
	}
	s.settle()
	if s.store.Usage().Bodies != 0 {
		s.Fatalf("%d bodies outlive their messages", s.store.Usage().Bodies)
	}
}
