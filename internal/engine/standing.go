package engine

import (
	"log/slog"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
)

// plainQueue is the role of a queue that clients name.
//
// A queue that a sender made exists only because the sender came first. So until
// it is claimed, it gives way to the topic or the remote queue that a later start
// would have found. Its standing says which: see record.Standing.
type plainQueue struct {
	*backlog
	// standing and options change as soon as their record is appended.
	standing record.Standing
	options  broker.QueueOptions
	// yielding is what standings.yields found at the version yieldingAt of the routes.
	yielding   bool
	yieldingAt uint64
	// tap is set while it takes the messages of a virtual topic.
	tap *subscription
}

// isGuessed reports whether a backlog is a queue that gives way to a topic of the same name.
func (b *backlog) isGuessed() bool {
	plain := b.asPlain()
	return plain != nil && plain.standing == record.Guessed
}

// standings keeps track of how firmly each queue holds its name.
type standings struct {
	settings *Settings
	journal  *journal
	catalog  *catalog
	routes   *routeTable
}

// raise makes a queue at least as firm as its latest use calls for. It passes over any other destination.
func (s *standings) raise(used *destination, wanted record.Standing) {
	plain := used.asBacklog().asPlain()
	if plain == nil || plain.standing <= wanted {
		return
	}
	s.set(plain, wanted)
	s.logTraits(plain)
}

func (s *standings) logTraits(plain *plainQueue) {
	amend := record.Amend{Destination: plain.ID, HasTraits: true, Traits: record.Traits{Standing: plain.standing, Options: plain.options}}
	s.journal.append(amend.Append(s.journal.begin()), plain.durable)
}

func (s *standings) set(changed *plainQueue, next record.Standing) {
	changed.standing = next
	s.catalog.tap(changed)
	if next == record.Claimed {
		s.catalog.unclaimed.Delete(changed.ID)
	} else {
		s.catalog.unclaimed.Put(changed.ID, changed)
	}
	s.catalog.advertise(changed.ID, advertisedName{name: changed.Name, unclaimed: next != record.Claimed})
	s.routes.ownNodeChanged()
}

// yields reports whether a queue, which may be nil, gives way to one that a broker downstream has claimed.
func (s *standings) yields(local *plainQueue) bool {
	if local == nil || local.standing == record.Claimed || !s.routes.network.Forwards() {
		return false
	}
	// Without auto_create = true it was made before the broker had targets, and so is this broker's own.
	if !local.rules().AutoCreate || !local.rules().AutoCreateIsSet {
		return false
	}
	if local.yieldingAt != s.routes.version {
		host := s.routes.network.Host(local.Name)
		local.yielding = host != nil && host.Claims(local.Name) && !s.settings.takesDeadLetters(local.Name)
		local.yieldingAt = s.routes.version
	}
	return local.yielding
}

// handover forwards the messages of a queue that yields, and then deletes it.
// Sends go on entering the queue until then, so none passes its backlog.
type handover struct {
	logger    *slog.Logger
	meter     *meter
	standings *standings
	registrar *registrar
	mover     *mover
	deleter   *deleter
}

// advance does one slice if the queue yields, and reports whether more remains.
func (h *handover) advance(local *plainQueue, limit int) (more bool) {
	if !h.standings.yields(local) {
		return false
	}
	var positions []uint64
	for position := range local.queue.Waiting(0) {
		if len(positions) == limit {
			more = true
			break
		}
		positions = append(positions, position)
	}
	h.meter.spend(len(positions))
	for _, position := range positions {
		h.mover.passOn(local.backlog, position, h.registrar.transitFor(broker.Queue, local.Name).backlog)
		local.queue.Claim(position)
	}
	if local.isUnused() {
		h.logger.Info("a queue that only senders had used gave way to another broker's", "queue", local.Name)
		h.deleter.delete(local.base())
	}
	return more
}
