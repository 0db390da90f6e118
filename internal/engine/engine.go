// Package engine is the broker's state: destinations, subscriptions,
// transactions, and the clients that use them. It has no goroutines, clock or
// I/O, and one owner at a time.
//
// A command (Send, Settle, Commit, ...) checks what is asked and appends
// records to the store. When the store has made a record durable it calls
// Apply, which alone changes what is in the queues; replay after a restart
// takes the same way. Step then dispatches, and posts each client's events to
// its Sink. An event that promises something about the disk is held until
// the record behind it has been applied.
//
// Names, duplicate keys and attempt counts change as soon as their record is
// appended, so that the next command sees them. That is safe because records
// are applied in the order appended, and nothing that depends on them reaches
// a client earlier.
//
// Engine is the front of a set of parts, each of which owns one piece of the
// state or does one job. No part knows the Engine: see wiring.go.
package engine

import (
	"log/slog"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// Options configures an Engine.
type Options struct {
	Store  *store.Store
	Logger *slog.Logger
	// Name is the broker's, as other brokers show it.
	Name string
	Settings
	Memory                 *budget.Budget
	MaxTransactionMessages int
	// Replicated logs non-persistent messages too, so that they outlive a leader.
	Replicated bool
	// TurnSize replaces the constant of that name, unless it is 0.
	TurnSize int
	// RoutingShare replaces the bytes that each of the series, the plans and the empty lanes and transit queues may take, unless it is 0.
	RoutingShare int64
	// Vacated is called when a client ceases to be Occupied. It may be nil, and must not call the engine.
	Vacated func()
	// TemporaryChanged is called when a temporary destination is made or deleted, on the same terms.
	TemporaryChanged func(kind broker.Kind, name string, exists bool)
}

// Settings can change while the broker runs.
type Settings struct {
	// Policy returns the settings of the queue or topic with this name.
	Policy func(name string) policy.Policy
	// PolicyRules is how many patterns a call of Policy tries, by which its work is measured.
	PolicyRules int
	// TakesLetters reports whether a policy names this as its dead-letter or
	// expiry queue. It is needed only with routing targets.
	TakesLetters func(name string) bool
	Routing      Routing
	// MaxDestinations bounds what clients can create; 0 is no limit.
	MaxDestinations int
}

// takesDeadLetters reports whether the broker itself puts messages into the
// queue with this name. Every broker has such a queue of its own.
func (s *Settings) takesDeadLetters(name string) bool {
	return name == s.Routing.ErrorQueue || s.TakesLetters(name)
}

// clock is the time as the engine's owner last told it, in epoch milliseconds.
type clock struct{ now int64 }

// Start begins a run. No client may connect until its record is applied.
func (e *Engine) Start() {
	e.applying.finish()
	start := record.Start{FirstID: e.ids.startRun(e.routes.self, e.clock.now)}
	e.counters.start(e.catalog, e.clock.now)
	e.routes.start()
	e.branches.resume()
	e.journal.append(start.Append(e.journal.begin()), true)
	e.rewinder.resume()
}

// Stop ends a run in which every client has disconnected, so that the next one
// knows that the delivery counts are exact.
func (e *Engine) Stop() {
	e.consumers.finishRecalls()
	e.rewinder.stopped = true
	e.journal.append(new(record.Stop).Append(e.journal.begin()), true)
}

// SetTime tells the engine the time, in epoch milliseconds.
func (e *Engine) SetTime(now int64) { e.clock.now = now }

// NextTimer returns when Step must be called at the latest, or queue.Never.
func (e *Engine) NextTimer() int64 {
	return min(e.scheduler.nextTimer(), e.reaper.nextTimer(), e.yielder.nextTimer())
}
