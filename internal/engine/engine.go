// Package engine is the broker's state: destinations, subscriptions,
// transactions, and the clients that use them. It has no goroutines, clock or
// I/O, and one owner at a time.
//
// A command (Send, Settle, Commit, ...) checks what is asked and appends
// records to the store. When the store has made a record durable it calls
// Apply, which alone changes what is in the queues; replay after a restart
// takes the same way. Step then dispatches, and posts each client's events to
// its Outlet. An event that promises something about the disk is held until
// the record behind it has been applied.
//
// Names, duplicate keys and attempt counts change as soon as their record is
// appended, so that the next command sees them. That is safe because records
// are applied in the order appended, and nothing that depends on them reaches
// a client earlier.
package engine

import (
	"log/slog"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// sliceSize bounds the messages that one Step handles for one destination.
const sliceSize = 4096

// Options configures an Engine.
type Options struct {
	Store  *store.Store
	Logger *slog.Logger
	// Name is the broker's, as other brokers show it.
	Name string
	Settings
	// Memory bounds the indexes, in bytes. Past it, sends are refused.
	Memory                 int64
	MaxTransactionMessages int
	// Replicated logs non-persistent messages too, so that they outlive a leader.
	Replicated bool
}

// Settings can change while the broker runs.
type Settings struct {
	// Policy returns the settings of the queue or topic with this name.
	Policy func(name string) policy.Policy
	// TakesLetters reports whether a policy names this as its dead-letter or
	// expiry queue. It is needed only with routing targets.
	TakesLetters func(name string) bool
	Routing      Routing
	// MaxDestinations bounds what clients can create; 0 is no limit.
	MaxDestinations int
}

// Engine is one broker's state.
type Engine struct {
	Options

	now int64 // epoch milliseconds
	// Messages, destinations and transactions draw their ids from one counter.
	nextID uint64
	log    logState

	byID   ordered.Table[*destination]
	queues map[string]*destination // subscriptions too
	topics map[string]*destination
	// JMS subscriptions, by the part of their name that follows the topic's.
	subscriptions map[string]*destination
	feeds         feeds
	vacancies     vacancies
	unclaimed     ordered.Table[*destination] // queues whose standing is not claimed
	// namesVersion changes with anything that gives an address another meaning.
	namesVersion uint64
	staged       map[uint64][]byte // by transaction; see stage
	clientIDs    map[string]*clientID

	self     BrokerID
	routes   map[string]*route
	usable   []*route // in the configuration's order
	topology topology
	streams  map[streamKey]*stream
	trails   trails
	returns  returnPaths
	// slotUse counts the temporary destinations in each slot.
	slotUse [replySlots]int
	stalled []*destination // relays and lanes

	dirty                 []*destination
	spareDirty            []*destination
	timers                ordered.Table[[]*destination]
	scannable             []*destination
	blocking              []*destination
	blockedInTransactions int
	dismantled            []*destination
	purges                []*purge
	evictions             []eviction
	touched               []*Client
	// Memory of the queues' indexes, staged sends and streams.
	memory        int64
	storeMemory   int64
	blockedMemory int64
	// No consumer can free keys or groups' bindings, so each has a share.
	keyMemory, bindingMemory int64
	keyOwners                int
	// remarkMemory is what consumers' annotations and rejections take: see remarks.go.
	remarkMemory int64

	counters brokerCounters

	// Scratch, reused by every message.
	view            message.View
	proposal        publication
	applying        publication
	seen            publication
	lookup          queue.Message
	targets         []*destination
	publisher       *Client
	defaultOrdering []byte
	run             []uint64
	lastStream      *stream
	visitTarget     matchVisitor
}

// New returns an empty engine. The store's Load fills it, and Start opens it.
func New(options Options) *Engine {
	e := &Engine{
		Options:       options,
		queues:        map[string]*destination{},
		topics:        map[string]*destination{},
		subscriptions: map[string]*destination{},
		feeds:         feeds{exact: map[string]*feed{}},
		vacancies:     vacancies{},
		staged:        map[uint64][]byte{},
		clientIDs:     map[string]*clientID{},
		self:          options.Store.Identity(),
		routes:        map[string]*route{},
		streams:       map[streamKey]*stream{},
		trails:        trails{},
		returns:       returnPaths{origins: map[brokerTag]struct{}{}, routes: map[brokerTag]*route{}},
	}
	e.visitTarget = e.noteTarget
	e.chooseRoutes()
	return e
}

// A run's ids have its number above these bits. So the ids of messages that
// were never logged are not used again after a crash.
const runShift = 40

// Start begins a run. No client may connect until its record is applied.
func (e *Engine) Start() {
	e.nextID = e.firstID()
	e.startCounting()
	for _, each := range e.routes {
		each.since = e.now
	}
	e.append(e.begin(recordStart).number(e.nextID), true)
}

// Stop ends a run in which every client has disconnected, so that the next one
// knows that the delivery counts are exact.
func (e *Engine) Stop() { e.append(e.begin(recordStop), true) }

// SetTime tells the engine the time, in epoch milliseconds.
func (e *Engine) SetTime(now int64) { e.now = now }

func (e *Engine) newID() uint64 {
	e.nextID++
	return e.nextID
}

// Step does one slice of all that is due, and posts the clients' events. Call
// it after commands, after a flush, at NextTimer, and again while Busy.
func (e *Engine) Step() {
	e.fireTimers()
	e.continuePurges()
	e.continueDismantling(sliceSize)
	// What one pass appends may be volatile, and so let the next one go on.
	for pass := 0; pass < 3; pass++ {
		e.closeList()
		e.Store.ApplyVolatile()
		e.releaseWaiting()
		e.announce()
		if e.unblock(); len(e.dirty) == 0 {
			break
		}
		e.dispatch()
	}
	e.closeList()
	e.storeMemory = e.Store.Usage().IndexBytes
	e.post()
}

// Follow takes the place of Step in an engine that only applies another's records.
func (e *Engine) Follow() {
	for _, each := range e.dirty {
		if each.dirty = false; !each.deleted {
			each.queue.Tidy()
		}
	}
	clear(e.dirty)
	e.dirty = e.dirty[:0]
}

// Busy reports whether Step has more to do now.
func (e *Engine) Busy() bool {
	return len(e.dirty) > 0 || len(e.purges) > 0 || len(e.dismantled) > 0 || e.log.canProceed() || e.topology.changed
}

func (e *Engine) dispatch() {
	batch := e.dirty
	e.dirty = e.spareDirty[:0]
	for _, each := range batch {
		if each.dirty = false; each.deleted {
			continue
		}
		each.markSuccessors()
		each.queue.Frugal = e.bindingMemory >= e.Memory/4
		if each.lane != nil {
			each.queue.Ceiling = each.lane.ceiling()
		}
		if each.queue.Dispatch(e.now, sliceSize) || e.passOn(each) {
			each.Wake()
		}
		e.review(each)
	}
	clear(batch)
	e.spareDirty = batch
	e.evict()
}

// passOn moves a slice of the messages that are for other brokers, and reports whether more remain.
func (e *Engine) passOn(each *destination) (more bool) {
	switch {
	case each.paused:
		return false
	case each.relay != nil:
		return e.forward(each)
	default:
		return e.yields(each) && e.handOver(each)
	}
}

// review notes what a queue needs after it has changed.
func (e *Engine) review(each *destination) {
	if each.lane != nil {
		e.reviewLane(each.lane)
	}
	memory := each.queue.Memory() + int64(each.hops.Len())*hopBytes
	e.memory += memory - each.queueMemory
	e.bindingMemory += each.queue.BindingMemory() - each.bindingMemory
	each.queueMemory, each.bindingMemory = memory, each.queue.BindingMemory()
	next := each.queue.NextTimer()
	if each.relay != nil && each.relay.patientUntil > e.now {
		next = min(next, each.relay.patientUntil)
	}
	if next < each.timerAt {
		e.clearTimer(each)
		each.timerAt = next
		others, _ := e.timers.Get(timerKey(next))
		e.timers.Put(timerKey(next), append(others, each))
	}
	if !each.scannable && each.queue.NeedsScan() {
		each.scannable = true
		e.scannable = append(e.scannable, each)
	}
}

func timerKey(time int64) uint64 { return uint64(max(time, 0)) }

func (e *Engine) clearTimer(each *destination) {
	if each.timerAt == queue.Never {
		return
	}
	others, _ := e.timers.Delete(timerKey(each.timerAt))
	if others = without(others, each); len(others) > 0 {
		e.timers.Put(timerKey(each.timerAt), others)
	}
	each.timerAt = queue.Never
}

// NextTimer returns when Step must be called at the latest, or queue.Never.
func (e *Engine) NextTimer() int64 {
	if next, found := e.timers.First(); found {
		return int64(next)
	}
	return queue.Never
}

func (e *Engine) fireTimers() {
	for e.NextTimer() <= e.now {
		due, _ := e.timers.Delete(uint64(e.NextTimer()))
		for _, each := range due {
			each.timerAt = queue.Never
			each.Wake()
		}
	}
}

// Configure replaces the settings that can change while the broker runs.
func (e *Engine) Configure(settings Settings) {
	e.Settings = settings
	for _, each := range e.byID.All() {
		each.configure()
	}
	e.chooseRoutes()
}
