package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// MaxAdvertSize bounds an advert, in bytes.
const MaxAdvertSize = 64 << 20

// Advert describes this broker and the network downstream of it, for a broker
// that forwards to it. The result must not be changed.
func (e *Engine) Advert() []byte { return e.advertiser.current() }

// Watch posts Changed to a client whenever Advert may give something new, until
// it disconnects.
func (e *Engine) Watch(client *Client, link any) {
	e.advertiser.watchers = append(e.advertiser.watchers, watcher{client, link})
}

// advertiser describes this broker to others, and spreads the news when the network changes.
type advertiser struct {
	ids       *idSource
	notifier  *notifier
	scheduler *scheduler
	catalog   *catalog
	routes    *routeTable
	returns   *returnPaths

	watchers []watcher
	// advert is as of the routes' version advertAt.
	advert   []byte
	advertAt uint64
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
	a.scheduler.wakeStalled()
}

func (a *advertiser) current() []byte {
	if a.advertAt == a.routes.version {
		return a.advert
	}
	if a.nodeAt != a.routes.ownVersion {
		a.nodeVersion = a.ids.next()
		a.nodeAt = a.routes.ownVersion
	}
	advert := record.AppendNodes(nil, a.ownNode())
	a.advert = slices.Clip(record.AppendNodes(advert, a.routes.network.Downstream()...))
	a.advertAt = a.routes.version
	return a.advert
}

func (a *advertiser) ownNode() *topology.Node {
	own := a.routes.network.OwnNode()
	own.Version = a.nodeVersion
	for name, each := range a.catalog.backlogs {
		switch {
		case !each.durable:
		case each.Kind == broker.Queue:
			own.Queues = append(own.Queues, name)
		case each.Kind == broker.Subscription && a.routes.network.Forwards():
			own.Subscribed = append(own.Subscribed, each.Topic)
		}
	}
	for _, each := range a.catalog.unclaimed.All() {
		own.Unclaimed = append(own.Unclaimed, each.Name)
	}
	slices.Sort(own.Queues)
	slices.Sort(own.Unclaimed)
	slices.Sort(own.Subscribed)
	own.Subscribed = slices.Compact(own.Subscribed)
	return own
}
