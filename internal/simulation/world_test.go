package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

const (
	// mainName is the queue or the topic of the messages that the model follows in full.
	mainName    = "work"
	deadLetters = "DLQ"
	aside       = "aside"
	// The engine looks for expired messages this often.
	expirySlack = 128
)

// world is an edge broker that forwards to a hub, which is one broker or a cluster, and the clients of both.
type world struct {
	// turnSize is 0 for the usual one, and resting is set while the world is brought to rest.
	turnSize int
	resting  bool
	model
	random *rand.Rand
	now    int64
	events []string
	counts map[string]int

	rules          policy.Policy
	source, target broker.Address
	queue          string
	departures     []engine.Departure
	shortLog       bool
	// With a routingShare of 1, empty lanes and idle series go as soon as they can.
	routingShare int64

	edge       *node
	hub, nodes []*node
	// latest is the last node of the hub that began to serve.
	latest   *node
	term     uint64
	ids      []*node
	packets  []*packet
	cut      map[[2]*node]bool
	releases releases
	route    *route
	// outage keeps the route down.
	outage    bool
	questions []*question
	clients   []*client
	posted    []posting
	// pulls has the reader of each.
	pulls map[*engine.Pull]*puller
}

// violation ends a run, by a panic.
type violation string

func (w *world) violate(format string, arguments ...any) {
	panic(violation(fmt.Sprintf(format, arguments...)))
}

func (w *world) must(err error) {
	if err != nil {
		w.violate("%v", err)
	}
}

func (w *world) allow(err *broker.Error) {
	if err != nil {
		w.violate("%v", err)
	}
}

func (w *world) trace(format string, arguments ...any) {
	w.events = append(w.events, fmt.Sprintf("%d: ", w.now%1e6)+fmt.Sprintf(format, arguments...))
}

func (w *world) count(what string) { w.counts[what]++ }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newWorld(seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 3))
	w := &world{
		model:  model{byNumber: map[int]*message{}, subscriptions: newSubscriptions(), temporaryNames: map[string]bool{}, tallies: map[*node]*tally{}},
		random: random, now: 1e12, counts: map[string]int{}, cut: map[[2]*node]bool{}, pulls: map[*engine.Pull]*puller{},
		rules: policy.Default(), departures: pick(random, []engine.Departure{engine.Orderly}, []engine.Departure{engine.Orderly, engine.Lost}),
		source: broker.Address{Kind: broker.Queue, Name: mainName}, target: broker.Address{Kind: broker.Queue, Name: mainName}, queue: mainName,
	}
	w.rules.MaxDeliveries, w.rules.MaxExactGroups, w.rules.GroupBuckets = pick(random, 3, 8), pick(random, 1000, 1000, 1), 2
	w.rules.ReplaceFilter, w.rules.HoldPoison, w.rules.AutoCreateIsSet = random.IntN(3) == 0, random.IntN(3) == 0, random.IntN(3) == 0
	if random.IntN(3) == 0 {
		w.target.Kind, w.source, w.queue = broker.Topic, broker.Address{Kind: broker.Topic, Name: mainName, Group: "all"}, mainName+"::all"
	}
	w.turnSize = []int{0, 1, 0, 3}[seed%4]
	w.shortLog = random.IntN(3) == 0
	w.routingShare = int64(seed % 2)
	size := pick(random, 1, 3, 3, 5)
	for index := range size {
		w.hub = append(w.hub, &node{world: w, name: fmt.Sprint("hub", index), member: size > 1, routing: engine.Routing{ErrorQueue: errorQueue}})
	}
	w.edge = &node{world: w, name: "edge", routing: engine.Routing{Topics: []string{"#"}, ErrorQueue: errorQueue, Targets: []engine.Target{{Name: "hub", MaxBacklog: 1 << 30}}}}
	w.nodes = append(slices.Clone(w.hub), w.edge)
	w.releases = newReleases(seed, w.hub)
	for _, each := range w.nodes {
		each.mount(simdisk.New(random.Uint64()))
	}
	return w
}

func (w *world) declare(at *engine.Engine) {
	if w.target.Kind == broker.Queue {
		w.allow(at.Declare(broker.Queue, w.queue))
	} else {
		w.allow(at.DeclareGroup(w.source, nil))
	}
}

// server returns the node of the hub that takes clients, or nil.
func (w *world) server() *node {
	if n := w.latest; n != nil && n.alive() && n.serving && !n.paused {
		return n
	}
	return nil
}

// takeOver leaves the old leader's clients connected, to see that they get nothing more.
func (w *world) takeOver(n *node) {
	if n.member {
		// One that was paused can hear of its election after the next.
		if n.replica.Log().Term < w.term {
			return
		}
		w.term = n.replica.Log().Term
	}
	w.trace("%s serves", n.name)
	if w.latest != nil && w.latest != n {
		w.count("new leader")
	}
	w.latest = n
	for _, c := range w.clients {
		for _, m := range c.held() {
			c.giveBack(m)
		}
	}
	w.judgeRecovery()
}

// dismiss disconnects a node's clients, as its stop does.
func (w *world) dismiss(n *node) {
	w.hear()
	for _, c := range slices.Clone(w.clients) {
		if c.node == n {
			c.leave(engine.Interrupted)
		}
	}
	if w.route != nil && (n == w.edge || n == w.route.hub.node) {
		w.cutRoute()
	}
}

// forget is dismiss for a process that has ended.
func (w *world) forget(n *node) {
	n.engine = nil
	w.dismiss(n)
	w.packets = slices.DeleteFunc(w.packets, func(p *packet) bool { return p.from == n && !p.loaded })
}

func (w *world) hear() {
	for len(w.posted) > 0 {
		next := w.posted[0]
		w.posted = w.posted[1:]
		next.to.hear(&next.event, next.heard && next.to.node.engine != nil)
	}
}

// conclude follows each action.
func (w *world) conclude() {
	w.hear()
	if w.route != nil && w.route.hub.node != w.latest {
		w.cutRoute()
	}
	for _, each := range w.nodes {
		if each.bury(); each.alive() && !each.serving {
			w.dismiss(each)
		}
	}
}

// work does one step of what machines do by themselves.
func (w *world) work() {
	n := pick(w.random, w.nodes...)
	switch roll := w.random.IntN(100); {
	case roll < 8:
		w.tick()
	case roll < 45:
		// Mostly in order, as on one connection, but the members have several.
		for range 2 * len(w.hub) {
			if len(w.packets) > 0 {
				w.advance(w.random.IntN(pick(w.random, 1, 1, 1, len(w.packets))))
				w.conclude()
			}
		}
	case roll < 55:
		w.carry(w.random.IntN(8))
	case n.paused:
		n.vote()
	case n.engine == nil:
		n.boot()
	case roll < 90:
		for _, each := range w.nodes {
			if !each.paused && w.random.IntN(2) == 0 {
				each.write()
			} else if w.random.IntN(2) == 0 {
				each.vote()
			}
		}
	case roll < 92:
		n.store.Idle()
	case n.member && n.replica.Role() == replica.Retired:
		n.stop()
	default:
		n.tidy()
	}
}

func (w *world) useClients() {
	at := pick(w.random, w.latest, w.latest, w.edge)
	present := w.clientsOf(at)
	if (len(present) == 0 || (len(present) < 4 && at != w.edge)) && at.alive() && at.serving && !at.paused && w.random.IntN(4) == 0 {
		color := ""
		if w.target.Kind == broker.Queue && w.rules.MaxExactGroups > 1 {
			color = pick(w.random, "", "", "red", "blue")
		}
		if c := w.connect(at, at != w.edge, color); c.consumer != nil {
			c.grant(w.random.IntN(5))
		}
	} else if len(w.clients) > 0 {
		// A deposed leader's consumers have nothing left that the model knows them to hold.
		if c := pick(w.random, w.clients...); !c.node.paused && c.node != w.edge && c.node != w.latest {
			c.send()
			c.grant(1)
			c.node.step()
		} else if !c.node.paused && c.connection.Occupied() {
			c.send()
			c.node.hurry()
		} else if !c.node.paused {
			c.act()
		}
	}
}

// visit does one thing beside the main flow of messages.
func (w *world) visit() {
	n := pick(w.random, w.latest, w.latest, w.latest, w.latest, w.edge)
	if !n.ready() {
		return
	}
	present := slices.DeleteFunc(w.clientsOf(n), func(c *client) bool { return c.connection.Occupied() })
	switch roll := w.random.IntN(20); {
	case roll < 2:
		n.look()
	case roll < 3:
		n.attachInVain()
	case len(present) == 0:
	case roll < 8 || n == w.edge:
		pick(w.random, present...).browse()
	case roll < 9:
		pick(w.random, present...).barrier()
	case roll < 11:
		pick(w.random, present...).sendLastValue()
	case roll < 12:
		pick(w.random, present...).sendComposite()
	case roll < 16:
		pick(w.random, present...).useSubscriptions()
	default:
		pick(w.random, present...).useContestedName()
	}
}

func (w *world) clientsOf(n *node) []*client {
	return slices.DeleteFunc(slices.Clone(w.clients), func(c *client) bool { return c.node != n })
}

// strike brings a fault. Only the stores of one minority lose what they had synced.
func (w *world) strike() {
	n, frail := pick(w.random, w.latest, pick(w.random, w.nodes...)), pick(w.random, w.hub[:max(len(w.hub)/2, 1)]...)
	fault := pick(w.random, "fuse", "fuse", "power", "power for all", "kill", "stop", "sync", "full", "flip", "wipe", "cut", "isolate", "drop", "pause", "pause", "hand over", "route", "outage", "heal", "heal")
	w.trace("%s: %s, or %s", fault, n.name, frail.name)
	switch fault {
	case "fuse":
		n.fuse = 1 + w.random.IntN(12)
	case "power":
		n.losePower()
		n.fuse = w.random.IntN(6)
	case "power for all":
		for _, each := range w.nodes {
			each.losePower()
		}
	case "kill":
		n.exit(n.disk.Kill(w.random.Uint64()), nil)
	case "stop":
		n.stop()
	case "sync":
		n.failingSync = true
	case "full":
		w.count("full disk")
		n.full = true
		n.disk.SetCapacity(n.disk.Used() + w.random.Int64N(64<<10))
	case "flip":
		w.flip(frail)
	case "wipe":
		if frail.member {
			frail.exit(simdisk.New(w.random.Uint64()), nil)
		}
	case "cut":
		w.cut[[2]*node{n, pick(w.random, w.hub...)}] = true
	case "isolate":
		for _, other := range w.hub {
			w.cut[[2]*node{n, other}], w.cut[[2]*node{other, n}] = true, true
		}
	case "drop":
		w.packets = slices.DeleteFunc(w.packets, func(*packet) bool { return w.random.IntN(2) == 0 })
	case "pause":
		n.paused, n.held = n.member && n.alive(), w.random.IntN(2) == 0
	case "hand over":
		w.handOver()
	case "route":
		w.cutRoute()
	case "outage":
		w.outage = true
		w.cutRoute()
	default:
		w.heal()
	}
	w.changeRelease()
}

// flip harms any file of a member. A single broker, which refuses to start on other damage, gets it in a large body.
func (w *world) flip(n *node) {
	paths := slices.DeleteFunc(n.disk.Paths(), func(path string) bool {
		return len(n.disk.ReadFile(path)) == 0 || (!n.member && !strings.HasSuffix(path, ".blob"))
	})
	if len(paths) > 0 {
		path := pick(w.random, paths...)
		w.count("flipped bit")
		n.flipped = true
		n.disk.FlipBit(path, w.random.Int64N(8*int64(len(n.disk.ReadFile(path)))))
	}
}

func (w *world) heal() {
	clear(w.cut)
	w.outage = false
	for _, each := range w.nodes {
		each.paused, each.failingSync, each.fuse = false, false, 0
		each.disk.SetCapacity(simdisk.DefaultCapacity)
	}
}
