package queue

import "cmp"

// Cause is why a message waits.
type Cause string

// The causes. The engine gives those of routing and of pull groups.
const (
	Nothing             Cause = ""
	NoConsumer          Cause = "no-consumer"
	NoCredit            Cause = "no-credit"
	SessionWindowClosed Cause = "session-window-closed"
	NotReading          Cause = "consumer-not-reading"
	TooManyUnsettled    Cause = "too-many-unsettled"
	Returning           Cause = "returning"
	Rewinding           Cause = "rewinding"
	OutgoingMemory      Cause = "outgoing-memory"
	NoSelector          Cause = "no-matching-selector"
	OwnerBusy           Cause = "group-owner-busy"
	HandingOver         Cause = "exclusive-handover"
	Predecessor         Cause = "predecessor-waiting"
	PredecessorInFlight Cause = "predecessor-in-flight"
	GroupHeld           Cause = "group-held"
	RetryDelay          Cause = "retry-delay"
	Scheduled           Cause = "scheduled"
	ScheduleHindered    Cause = "schedule-hindered"
	OpenTransaction     Cause = "open-transaction"
	PreparedTransaction Cause = "prepared-transaction"
	InFlight            Cause = "in-flight"
	Paused              Cause = "paused"
	Isolated            Cause = "isolating-suspects"
	Evaluating          Cause = "selector-evaluating"
	SelectorPaused      Cause = "selector-short-of-memory"
	Dispatching         Cause = "dispatching"
	NoHost              Cause = "no-host-known"
	RouteDown           Cause = "route-down"
	RemoteFull          Cause = "remote-queue-full"
	Forwarding          Cause = "forwarding"
	NotPulled           Cause = "not-pulled"
	Uncommitted         Cause = "uncommitted"
	Behind              Cause = "behind"
	RewindPending       Cause = "rewind-pending"
)

// Obstacle is what keeps a consumer's deliveries from being written, whatever its credit.
type Obstacle struct {
	// Cause is Nothing, SessionWindowClosed, NotReading or OutgoingMemory.
	Cause Cause
	// The deliveries up to the number WrittenTo have passed it.
	WrittenTo uint64
}

// Wait is why one message has not been delivered or finished.
type Wait struct {
	Position uint64
	Cause    Cause
	// What blocks it, where that applies.
	Blocker  uint64
	Consumer *Consumer
	Group    string
	// Until may be 0.
	Since, Until int64
}

// Why explains a message from where it is parked and by the tests that parked
// it, so the answer cannot drift from the behaviour. Position 0 means the
// oldest that waits, or failing that the oldest in flight.
func (q *Queue) Why(position uint64) (Wait, bool) {
	if position == 0 {
		position = q.oldest()
	}
	each, found := q.entries.Get(position)
	if !found || each.state() > inFlight {
		return Wait{}, false
	}
	extra := q.detailOf(position, each)
	wait := Wait{Position: position, Since: int64(each.arrived) * 1000}
	switch attempts := q.past.attemptsOf(position, each, extra); {
	case each.state() == inFlight:
		q.explainFlight(&wait)
	case each.state() == withheld:
		wait.Cause = PreparedTransaction
	case each.state() == held:
		wait.Cause, wait.Blocker, wait.Group = GroupHeld, q.head(extra.ordering), extra.ordering.name
		if head, _ := q.entries.Get(wait.Blocker); q.rewound.displacementOf(wait.Blocker) != 0 && head.state() != held {
			// A rewind has put earlier messages in front of it.
			wait.Cause = Predecessor
		}
	case each.state() == delayed && attempts.Failures > 0:
		wait.Cause, wait.Since, wait.Until = RetryDelay, attempts.Due-q.retryDelay(attempts.Failures).Milliseconds(), attempts.Due
	case each.state() == delayed:
		wait.Cause, wait.Until = Scheduled, attempts.Due
	case q.paused:
		wait.Cause = Paused
	case q.Suspended():
		wait.Cause = Returning
	case each.state() == blocked:
		q.explainBlocked(&wait, extra)
	case q.handingOver:
		wait.Cause, wait.Consumer = HandingOver, q.holder
	default:
		q.explainReady(&wait, extra)
	}
	return wait, true
}

func (q *Queue) oldest() uint64 {
	if q.waiting() > 0 {
		for position := range q.Waiting(0) {
			return position
		}
	}
	for position := range q.States(0) {
		return position
	}
	return 0
}

func (q *Queue) explainFlight(wait *Wait) {
	// Only a recall or a transaction keeps the messages of a consumer that has left.
	wait.Cause = OpenTransaction
	if q.Suspended() {
		wait.Cause = Returning
	}
	for _, consumer := range q.consumers {
		if current, found := consumer.flights.Get(wait.Position); found {
			wait.Consumer, wait.Since, wait.Cause = consumer, current.sinceMillis(), OpenTransaction
			if !current.has(flightEnlisted) {
				wait.Cause = q.causeOfFlight(consumer, current)
			}
		}
	}
}

func (q *Queue) causeOfFlight(consumer *Consumer, current flight) Cause {
	obstacle := q.host.Obstacle(consumer)
	if obstacle.Cause != Nothing && current.number() > obstacle.WrittenTo {
		return obstacle.Cause
	}
	return InFlight
}

// causeOfNoRoom looks behind a lack of credit, which deliveries that cannot be written use up.
func (q *Queue) causeOfNoRoom(consumer *Consumer) Cause {
	switch obstacle := q.host.Obstacle(consumer); {
	case obstacle.Cause != Nothing:
		return obstacle.Cause
	case consumer.delivered < consumer.grant.Messages && consumer.cost >= consumer.grant.Window:
		return NotReading
	case consumer.delivered < consumer.grant.Messages && consumer.overQuota:
		return TooManyUnsettled
	default:
		return NoCredit
	}
}

func (q *Queue) explainBlocked(wait *Wait, extra detail) {
	_, group := q.turnOf(wait.Position, extra)
	if group == nil {
		wait.Cause = Dispatching
		return
	}
	wait.Group, wait.Blocker = group.name, q.head(group)
	if wait.Blocker != wait.Position {
		// It shares the cause of its line's head, unless that is the head's own.
		head, _ := q.Why(wait.Blocker)
		wait.Cause = Predecessor
		if head.Group == group.name || head.Cause == PreparedTransaction {
			wait.Cause, wait.Consumer, wait.Since = head.Cause, head.Consumer, max(wait.Since, head.Since)
			wait.Blocker = cmp.Or(head.Blocker, wait.Blocker)
		}
		return
	}
	if group.withheld > 0 {
		wait.Cause, wait.Blocker = PreparedTransaction, q.firstWithheld(group)
		return
	}
	wait.Cause, wait.Consumer, wait.Blocker = Dispatching, group.holder, 0
	for position, current := range group.holder.flights.From(group.activeFrom) {
		q.spend(1)
		if other, _ := q.details.Get(position); other.group == group || other.ordering == group {
			wait.Cause, wait.Blocker, wait.Since = PredecessorInFlight, position, max(wait.Since, current.sinceMillis())
			break
		}
	}
}

func (q *Queue) explainReady(wait *Wait, extra detail) {
	candidates := q.consumers
	only, _ := q.turnOf(wait.Position, extra)
	if only = cmp.Or(only, q.holder); only != nil {
		candidates, wait.Consumer = []*Consumer{only}, only
	}
	wait.Cause = NoSelector
	if len(candidates) == 0 {
		wait.Cause = NoConsumer
	}
	for _, consumer := range candidates {
		switch {
		case q.seenBy(consumer.view) < wait.Position && consumer.view.isPaused() && consumer.listed:
			wait.Cause = SelectorPaused
		case q.seenBy(consumer.view) < wait.Position && consumer.view.isPaused():
			wait.Cause = q.causeOfNoRoom(consumer)
		case q.seenBy(consumer.view) < wait.Position:
			wait.Cause = Evaluating
		case !q.accepts(consumer, wait.Position, extra):
			continue
		case consumer.listed:
			wait.Cause = Dispatching
		case consumer.pausedUntil != 0:
			wait.Cause = Isolated
		default:
			wait.Cause, wait.Since = q.causeOfNoRoom(consumer), max(wait.Since, consumer.progressAt)
		}
		wait.Consumer = consumer
	}
	if extra.group != nil && q.ownerOf(extra.group, wait.Position) != nil {
		wait.Group = extra.group.name
		if wait.Cause == NoCredit {
			wait.Cause = OwnerBusy
		}
	}
}
