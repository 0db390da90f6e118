package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// Engine is one broker's state.
type Engine struct {
	Options

	// What most parts are built on.
	clock     *clock
	ids       *idSource
	memory    *memoryBudget
	meter     *meter
	jobs      *jobs
	counters  *brokerCounters
	journal   *journal
	notifier  *notifier
	scheduler *scheduler

	// Destinations.
	catalog       *catalog
	policies      *policies
	registrar     *registrar
	resolver      *resolver
	subscriptions *subscriptions
	temporaries   *temporaries
	deleter       *deleter

	// Clients and their messages.
	clientIDs    clientIDs
	publisher    *publisher
	blocked      *blockedSends
	sources      *sources
	selectors    *selectorKeeper
	consumers    *consumers
	transactions *transactions
	branches     *branches
	inDoubt      *preparedSet
	dispatcher   *dispatcher
	mover        *mover
	timekeeper   *timekeeper

	// Retained messages.
	logs      *logs
	cursors   *cursorKeeper
	pulls     *pulls
	logKeeper *logKeeper
	yielder   *yielder
	rewinder  *rewinder

	// Other brokers.
	routes     *routeTable
	returns    *returnPaths
	advertiser *advertiser
	receiver   *routeReceiver
	reaper     *reaper
	trimmer    *trimmer

	// The store's side.
	applier      *applier
	applying     *applying
	bypass       *bypass
	checkpointer *checkpointer
}

// New returns an empty engine. The store's Load fills it, and Start opens it.
//
// A part is handed only parts that were made before it. A few calls go the other
// way, and each of those is set at the end.
func New(options Options) *Engine {
	e := &Engine{Options: options, clientIDs: clientIDs{}}
	e.TurnSize = cmp.Or(e.TurnSize, TurnSize)
	settings, logger, bodies := &e.Settings, e.Logger, e.Store

	clock, ids, counters := new(clock), new(idSource), new(brokerCounters)
	memory := &memoryBudget{Budget: e.Memory, heldTrails: heldTrails{}}
	meter := new(meter)
	applying := &applying{jobs: jobs{meter: meter}}
	jobs := &jobs{meter: meter}
	journal := &journal{store: bodies, meter: meter}
	notifier := &notifier{journal: journal}
	scheduler := new(scheduler)
	catalog := newCatalog(memory, meter)
	policies := &policies{settings: settings, meter: meter, jobs: jobs, catalog: catalog}

	shares := e.routingShares()
	routes := &routeTable{
		settings: settings, clock: clock, journal: journal, catalog: catalog, memory: memory, jobs: jobs,
		share: shares.adverts, name: e.Name, byName: map[string]*route{},
	}
	routes.wakeUnclaimed = walk[*plainQueue]{jobs: jobs, table: &catalog.unclaimed, visit: (*plainQueue).wake}
	scheduler.wakeStalled = walk[*backlog]{jobs: jobs, table: &scheduler.stalled, visit: scheduler.unstall}
	returns := &returnPaths{
		settings: settings, clock: clock, memory: memory, meter: meter, catalog: catalog, routes: routes, share: shares.returnPaths,
		origins: map[broker.Tag]struct{}{}, replyRoutes: map[broker.Tag]*route{},
	}
	series := &seriesTable{
		memory: memory, meter: meter, returns: returns, share: shares.numbers,
		all: map[seriesKey]*series{}, merged: map[topology.BrokerID]*mergedNumbers{},
	}
	trails := record.Trails{}
	advertiser := &advertiser{ids: ids, memory: memory, notifier: notifier, scheduler: scheduler, catalog: catalog, routes: routes, returns: returns}
	standings := &standings{settings: settings, journal: journal, catalog: catalog, routes: routes}
	planner := &planner{memory: memory, meter: meter, catalog: catalog, routes: routes, returns: returns, standings: standings, share: shares.plans}

	wildcards := &wildcards{meter: meter, jobs: jobs, catalog: catalog}
	registrar := &registrar{wildcards: wildcards, policies: policies, ids: ids, memory: memory, counters: counters, journal: journal, catalog: catalog, routes: routes, returns: returns, standings: standings}
	resolver := &resolver{settings: settings, memory: memory, counters: counters, catalog: catalog, routes: routes, returns: returns, standings: standings, registrar: registrar}
	mover := &mover{settings: settings, logger: logger, clock: clock, ids: ids, journal: journal, catalog: catalog, routes: routes, registrar: registrar}
	spares := new(spares)
	unsettled := &unsettledLimit{memory: memory, jobs: jobs, spares: spares}
	hosts := &hosts{unsettled: unsettled, spares: spares, store: bodies, logger: logger, memory: memory, meter: meter, journal: journal, notifier: notifier, scheduler: scheduler, mover: mover}
	logs := &logs{settings: settings, journal: journal, catalog: catalog, registrar: registrar, resolver: resolver}
	cursors := &cursorKeeper{clock: clock, meter: meter, journal: journal}
	pulls := &pulls{store: bodies, clock: clock, meter: meter, catalog: catalog, notifier: notifier, cursors: cursors}
	yielder := &yielder{
		store: bodies, clock: clock, meter: meter, memory: memory, jobs: jobs, journal: journal, catalog: catalog, notifier: notifier,
		room: hosts.newBacklog(), changed: true,
	}
	caps := &routeCaps{settings: settings, routes: routes, planner: planner, registrar: registrar}

	placer := &placer{store: bodies, ids: ids, memory: memory, meter: meter, catalog: catalog, series: series, counters: counters, applying: applying}
	bypass := &bypass{store: bodies, journal: journal, catalog: catalog, placer: placer}
	fencer := &fencer{settings: settings, meter: meter, catalog: catalog, resolver: resolver}
	responder := &responder{counters: counters, journal: journal, notifier: notifier, fencer: fencer}
	blocked := &blockedSends{memory: memory, meter: meter, jobs: jobs, catalog: catalog, notifier: notifier, responder: responder}
	audits, undecided := newAudits(memory), new(undecidedSet)
	publisher := &publisher{
		audits: audits, fencer: fencer, undecided: undecided,
		settings: settings, clock: clock, ids: ids, memory: memory, journal: journal, notifier: notifier, resolver: resolver, responder: responder, blocked: blocked, bypass: bypass,
		matcher:   matcher{meter: meter, subscribers: &catalog.subscribers, taps: &catalog.taps, routes: routes, planner: planner, registrar: registrar, logs: logs},
		admission: admission{clock: clock, store: bodies, memory: memory, caps: caps, fencer: fencer, logs: logs, yielder: yielder, maxTransactionMessages: e.MaxTransactionMessages},
	}
	receiver := &routeReceiver{
		logger: logger, clock: clock, counters: counters, catalog: catalog, routes: routes, returns: returns, series: series,
		trails: trails, standings: standings, planner: planner, resolver: resolver, responder: responder, publisher: publisher, logs: logs,
	}

	staged := &stagedSends{ids: ids, memory: memory, meter: meter, byTransaction: map[uint64]*staging{}}
	committer := &committer{
		store: bodies, ids: ids, memory: memory, meter: meter, catalog: catalog, placer: placer, staged: staged, applying: applying,
		turnSize: e.TurnSize, endings: map[uint64]*ending{},
	}
	occupier := &occupier{vacated: e.Vacated}

	consumers := &consumers{
		logger: logger, clock: clock, ids: ids, memory: memory, notifier: notifier, placeholders: catalog.placeholders, unsettled: unsettled,
		jobs: jobs, turnSize: e.TurnSize,
	}
	transactions := &transactions{
		clock: clock, ids: ids, memory: memory, counters: counters, journal: journal, notifier: notifier, blocked: blocked, consumers: consumers,
		committer: committer, occupier: occupier, jobs: jobs, undecided: undecided, turnSize: e.TurnSize,
	}
	preparedLog := &preparedLog{
		ids: ids, memory: memory, committer: committer,
		recent: newDecisionWindow(memory), heuristics: newHeuristicList(memory), receivers: newDecisionWindow(memory),
	}
	halves := &halves{clock: clock, meter: meter, logger: logger, store: bodies, staged: staged, byGroup: map[ProducerGroup]*groupHalves{}}
	e.inDoubt = &preparedSet{memory: memory, meter: meter, halves: halves, undecided: undecided}
	e.branches = &branches{
		ids: ids, journal: journal, notifier: notifier, occupier: occupier, transactions: transactions, log: preparedLog,
		preparer: &preparer{transactions: transactions, store: bodies, catalog: catalog, log: preparedLog, set: e.inDoubt},
		byName:   map[string]*branch{}, lost: newDecisionWindow(memory),
	}
	temporaries := &temporaries{routes: routes, registrar: registrar, resolver: resolver, changed: e.TemporaryChanged}
	deleter := &deleter{journal: journal, catalog: catalog, registrar: registrar, blocked: blocked, consumers: consumers, temporaries: temporaries, pulls: pulls}
	subscriptions := &subscriptions{memory: memory, logger: logger, ids: ids, journal: journal, catalog: catalog, registrar: registrar, resolver: resolver, deleter: deleter, inDoubt: e.inDoubt}
	selectors := &selectorKeeper{clock: clock, memory: memory, meter: meter, jobs: jobs, scheduler: scheduler}
	e.rewinder = &rewinder{
		logger: logger, clock: clock, ids: ids, meter: meter, memory: memory, journal: journal, catalog: catalog, notifier: notifier,
		consumers: consumers, deleter: deleter, staged: staged, undecided: undecided, inDoubt: e.inDoubt, turnSize: e.TurnSize,
	}
	sources := &sources{rewinder: e.rewinder, memory: memory, catalog: catalog, standings: standings, registrar: registrar, resolver: resolver, subscriptions: subscriptions}
	bundles := &bundles{
		ids: ids, meter: meter, notifier: notifier, standings: standings, registrar: registrar, sources: sources, consumers: consumers,
		selectors: selectors, wildcards: wildcards,
	}
	e.reaper = &reaper{clock: clock, meter: meter, catalog: catalog, deleter: deleter, limit: int(shares.emptyCarriers / (backlogBytes + carrierBytes))}
	e.trimmer = &trimmer{store: bodies, meter: meter, journal: journal, catalog: catalog, series: series, share: shares.series}
	e.timekeeper = &timekeeper{logger: logger, clock: clock, meter: meter, counters: counters, journal: journal, routes: routes, publisher: publisher}
	logKeeper := &logKeeper{clock: clock, ids: ids, meter: meter, journal: journal, pulls: pulls, cursors: cursors, deleter: deleter}
	dispatcher := &dispatcher{
		timekeeper: e.timekeeper, logs: logKeeper,
		clock: clock, memory: memory, scheduler: scheduler, hosts: hosts, consumers: consumers, selectors: selectors, reaper: e.reaper,
		lanes: laneKeeper{clock: clock, meter: meter, notifier: notifier, scheduler: scheduler, routes: routes, mover: mover},
		forwarder: forwarder{
			clock: clock, ids: ids, journal: journal, scheduler: scheduler, catalog: catalog, routes: routes,
			series: series, planner: planner, registrar: registrar, mover: mover, caps: caps,
			meter: meter, numbering: numbering{store: bodies, ids: ids},
		},
		handover: handover{logger: logger, meter: meter, standings: standings, registrar: registrar, mover: mover, deleter: deleter},
	}

	dismantler := &dismantler{store: bodies, logger: logger, memory: memory, counters: counters, scheduler: scheduler, applying: applying}
	applier := &applier{
		audits: audits, pulls: pulls, rewinds: &rewindLog{placer: placer},
		ids: ids, journal: journal, catalog: catalog, routes: routes, series: series, trails: trails,
		registrar: registrar, dismantler: dismantler, placer: placer, staged: staged, committer: committer, prepared: preparedLog, applying: applying,
	}
	checkpointer := &checkpointer{audits: audits, rewinds: applier.rewinds, store: bodies, ids: ids, meter: meter, memory: memory, catalog: catalog, routes: routes, series: series, trails: trails, registrar: registrar, staged: staged, prepared: preparedLog, placer: placer}

	registrar.newBacklog = hosts.newBacklog
	hosts.yielder = yielder
	returns.evict = consumers.evictAll
	consumers.delete = deleter.delete
	consumers.bundles = bundles
	wildcards.join = bundles.addChosen
	blocked.offer = publisher.offer
	blocked.commit = e.branches.goOn

	e.clock, e.ids, e.memory, e.counters = clock, ids, memory, counters
	e.meter, e.jobs, e.applying = meter, jobs, applying
	e.policies = policies
	e.logKeeper = logKeeper
	e.logs, e.cursors, e.pulls, e.yielder = logs, cursors, pulls, yielder
	e.selectors = selectors
	e.journal, e.notifier, e.scheduler = journal, notifier, scheduler
	e.catalog, e.registrar, e.resolver, e.subscriptions = catalog, registrar, resolver, subscriptions
	e.temporaries, e.deleter = temporaries, deleter
	e.publisher, e.blocked, e.sources, e.consumers = publisher, blocked, sources, consumers
	e.transactions, e.dispatcher, e.mover = transactions, dispatcher, mover
	e.routes, e.returns, e.advertiser, e.receiver = routes, returns, advertiser, receiver
	e.applier, e.bypass, e.checkpointer = applier, bypass, checkpointer

	routes.setIdentity(bodies.Identity())
	routes.configure()
	return e
}
