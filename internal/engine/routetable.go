package engine

import (
	"bytes"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// ID returns this broker's identity.
func (e *Engine) ID() topology.BrokerID { return e.routes.self }

// Learn takes a target's latest advert. It fails if the target is this broker,
// is the same as an earlier one, or advertises more than there is memory for: its lanes must then not be opened.
func (e *Engine) Learn(name string, advert *HeardAdvert) *broker.Error {
	return e.routes.learn(name, advert)
}

// RouteUp says that client is the connection to a target, after Learn has
// succeeded on it. It gets Pending for each of the route's lanes that has
// messages and no consumer, now and until it disconnects.
func (e *Engine) RouteUp(name string, client *Client) { e.routes.connect(name, client) }

// RouteDown records why a target is not connected.
func (e *Engine) RouteDown(name, cause string) { e.routes.named(name).cause = cause }

// routeTable has the routes to the targets, and the network that they lead to.
//
// network is built again after each change of the configuration, an advert or a
// connection. Whatever is worked out from it is cached under one of the versions.
type routeTable struct {
	settings *Settings
	clock    *clock
	journal  *journal
	catalog  *catalog
	memory   *memoryBudget
	jobs     *jobs
	// share is what the targets' adverts may take, in bytes, and advertBytes what they do.
	share, advertBytes int64
	// wakeUnclaimed goes over the queues that may yield.
	wakeUnclaimed walk[*plainQueue]

	self topology.BrokerID
	name string
	// byName also has the routes that are no longer configured.
	byName  map[string]*route
	network *topology.Network

	// version changes with anything that a route plan or the advert depends on,
	// ownVersion with this broker's node, and pathsVersion with the return paths.
	// None is 0 once the table is configured.
	version, ownVersion, pathsVersion uint64
	// unannounced is set by any change, until the watchers have been told.
	unannounced bool
}

func (t *routeTable) plansChanged() {
	t.version++
	t.catalog.version++
	t.unannounced = true
}

func (t *routeTable) ownNodeChanged() {
	t.ownVersion++
	t.plansChanged()
}

func (t *routeTable) pathsChanged() {
	t.pathsVersion++
	t.unannounced = true
}

// named returns the route to a target, made now if there is none.
func (t *routeTable) named(name string) *route {
	found := t.byName[name]
	if found == nil {
		found = t.newRoute(name)
		t.byName[name] = found
	}
	return found
}

func (t *routeTable) newRoute(name string) *route {
	t.memory.Add(budget.Routing, routeBytes)
	return newRoute(name, t.jobs)
}

// setIdentity is called before any advert is known.
func (t *routeTable) setIdentity(self topology.BrokerID) {
	t.self = self
	t.network = t.build()
}

func (t *routeTable) start() {
	for _, each := range t.byName {
		each.since = t.clock.now
	}
}

// configure takes the targets from the settings.
func (t *routeTable) configure() {
	for _, each := range t.byName {
		each.configured = false
	}
	routing := &t.settings.Routing
	for _, target := range routing.Targets {
		each := t.named(target.Name)
		each.Target = target
		each.configured = true
		each.patterns = routing.patternsOf(&target)
	}
	t.rebuild()
	for _, target := range routing.Targets {
		t.named(target.Name).unfit = t.network.Unfit(target.Name)
	}
	t.ownNodeChanged()
	t.pathsChanged()
}

func (t *routeTable) build() *topology.Network {
	var targets []topology.Target
	for _, configured := range t.settings.Routing.Targets {
		targets = append(targets, *t.named(configured.Name).target())
	}
	return topology.New(t.self, t.name, targets)
}

// rebuild replaces the network. If its brokers have changed, a queue that is not claimed may now yield.
func (t *routeTable) rebuild() {
	previous := t.network
	t.network = t.build()
	if t.network.SameNodes(previous) {
		return
	}
	t.plansChanged()
	t.pathsChanged()
	t.wakeUnclaimed.start()
}

// advertBytesPerUnit is how much of an advert is logged in a unit of work.
const advertBytesPerUnit = 512

func (t *routeTable) learn(name string, advert *HeardAdvert) *broker.Error {
	from := t.named(name)
	if bytes.Equal(advert.encoded, from.heard.encoded) {
		return from.unfit
	}
	if growth := advert.memory - from.heard.memory; growth > 0 && t.advertBytes+growth > t.share {
		return errOverShare("the lists of the queues that are hosted downstream", t.share)
	}
	t.takeAdvert(from, advert)
	t.jobs.meter.spend(len(advert.encoded) / advertBytesPerUnit)
	learnt := record.Advert{Target: name, Nodes: advert.encoded}
	t.journal.append(learnt.Append(t.journal.begin()), true)
	return from.unfit
}

// restoreAdvert takes an advert's record or block.
func (t *routeTable) restoreAdvert(data []byte) error {
	var stored record.Advert
	if err := stored.Decode(data); err != nil {
		return err
	}
	advert, refusal := ReadAdvert(bytes.Clone(stored.Nodes))
	if refusal != nil {
		return refusal
	}
	t.takeAdvert(t.named(stored.Target), advert)
	return nil
}

func (t *routeTable) takeAdvert(from *route, advert *HeardAdvert) {
	before := from.target().ID()
	t.memory.recharge(budget.Routing, &t.advertBytes, t.advertBytes+advert.memory-from.heard.memory)
	from.heard = *advert
	if from.target().ID() == before {
		t.rebuild()
	} else {
		// Another broker has the target's address, which may make a route fit or unfit.
		t.configure()
	}
}

// adverts returns the last of each target that has been heard, by name.
func (t *routeTable) adverts() (adverts []record.Advert) {
	for _, name := range sortedKeys(t.byName) {
		if each := t.byName[name]; each.target().Heard() {
			adverts = append(adverts, record.Advert{Target: name, Nodes: each.heard.encoded})
		}
	}
	return adverts
}

func (t *routeTable) connect(name string, client *Client) {
	up := t.named(name)
	up.cause = ""
	client.route = up
	t.setConnection(up, client)
}

// disconnect takes any client that leaves.
func (t *routeTable) disconnect(client *Client) {
	if up := client.route; up != nil && up.client == client {
		t.setConnection(up, nil)
	}
}

func (t *routeTable) setConnection(changed *route, client *Client) {
	changed.setClient(client, t.clock.now)
	t.rebuild()
	t.plansChanged()
	t.pathsChanged()
}
