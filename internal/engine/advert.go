package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/budget"
)

// MaxAdvertSize bounds an advert, in bytes.
const MaxAdvertSize = 64 << 20

// Describe is for a broker that forwards to this one.
func (e *Engine) Describe() *Description { return e.advertiser.current() }

// Watch posts Changed to a client whenever Describe may give something new, until
// it disconnects.
func (e *Engine) Watch(client *Client, link any) {
	e.advertiser.watchers = append(e.advertiser.watchers, watcher{client, link})
}

// advertiser describes this broker to others, and spreads the news when the network changes.
type advertiser struct {
	ids       *idSource
	memory    *memoryBudget
	notifier  *notifier
	scheduler *scheduler
	catalog   *catalog
	routes    *routeTable
	returns   *returnPaths

	watchers []watcher
	// description is as of the routes' version describedAt.
	description *Description
	describedAt uint64
	// bytes is what this broker's own part of the advert has been charged.
	bytes int64
	// nodeVersion is that of this broker's node, as of the routes' ownVersion nodeAt.
	// It is an id, so that it also grows from one run to the next.
	nodeVersion, nodeAt uint64
}

type watcher struct {
	client *Client
	link   any
}

func (a *advertiser) unwatch(client *Client) {
	a.watchers = slices.DeleteFunc(a.watchers, func(each watcher) bool { return each.client == client })
}

// announce tells the watchers of the routes' unannounced changes, and has waiting messages planned again.
func (a *advertiser) announce() {
	a.returns.refresh()
	a.routes.unannounced = false
	for _, each := range a.watchers {
		a.notifier.emit(each.client, each.link, Changed)
	}
	a.scheduler.wakeStalled.start()
}

func (a *advertiser) current() *Description {
	if a.describedAt == a.routes.version {
		return a.description
	}
	if a.nodeAt != a.routes.ownVersion {
		a.nodeVersion = a.ids.next()
		a.nodeAt = a.routes.ownVersion
	}
	network := a.routes.network
	own := network.OwnNode()
	own.Version = a.nodeVersion
	a.description = &Description{own: own, forwards: network.Forwards(), names: a.catalog.advertised.Snapshot(), downstream: network.Downstream()}
	a.describedAt = a.routes.version
	a.memory.recharge(budget.Routing, &a.bytes, a.catalog.advertisedBytes)
	return a.description
}
