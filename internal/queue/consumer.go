package queue

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/ordered"
)

// ConsumerOptions describes a consumer.
type ConsumerOptions struct {
	Handle     any // for the host
	Connection *Connection
	// Prefetch bounds its Undecided messages, unless it is 0.
	Prefetch   int
	Selector   *filter.Filter
	Browse     bool  // sees messages and takes none
	Presettled bool  // the host accepts each message as it writes it
	Exclusive  bool  // takes the queue from those that are not
	Priority   int32 // the higher are served first, while they have credit
	// Since orders equal claims to the queue, the least first. Among equals in that too, the first to attach has it.
	Since uint64
	// Replays says that no single message can be taken back from it. So it has only one of an ordering group at a time.
	Replays bool
}

// Grant is how much a consumer may be sent. The limits are totals since it
// attached, so that a grant means the same whatever is on its way.
type Grant struct {
	// Messages is the link's credit.
	Messages uint64
	// Window bounds the sum of the deliveries' Cost; the last may overshoot.
	// It keeps a consumer that does not read from piling up deliveries.
	Window uint64
	// Drain asks for Host.Drained once nothing is available or Messages is
	// reached. Unused credit then lapses.
	Drain bool
}

// Cost is what a message of this size takes from a Grant's Window.
func Cost(size int64) uint64 { return uint64(size) + 512 }

// Eviction is why a queue wants a consumer detached.
type Eviction uint8

// The causes of eviction.
const (
	HoldLimitPassed Eviction = iota
	OrderedButPresettled
)

// Consumer is one link's place at a queue. It outlives the link while a
// transaction holds messages that it took.
type Consumer struct {
	ConsumerOptions

	queue *Queue
	// serial counts the queue's consumers, from 1.
	serial   uint64
	claim    int // its index in the queue's claimants
	view     *view
	detached bool
	evicted  bool

	grant     Grant
	delivered uint64
	cost      uint64
	// A drain covers the messages up to drainTo.
	drainTo uint64
	// draining says that it is in the queue's list, which it leaves at the next pass over that.
	draining bool
	// stopped is set from a drain until the next credit.
	stopped bool

	flights ordered.Table[flight]
	// enlisted counts the flights that transactions have.
	enlisted int
	// quota is how many more flights the host has allowed. While overQuota it waits for Readmit.
	quota     int
	overQuota bool
	// changed says that the host knows that it must count the flights again.
	changed bool
	// doubtful counts the flights that have that flag.
	doubtful int
	// Deliveries up to this number were out when their session rolled back.
	excusedTo uint64
	// Deliveries up to this number may have reached the application: see Reached.
	reachedTo uint64
	// acceptedTo is the highest number of a delivery that it has accepted.
	acceptedTo uint64
	progressAt int64

	// Ready messages that only this consumer may take, and those of them that
	// it does not accept.
	offers       readySet
	declined     ordered.Set
	owned        []*line
	bucketPlaces int

	// A listed consumer can take a message, and is in its view's rotation.
	listed         bool
	awake          bool
	previous, next *Consumer
	served         uint64

	// While a suspect is isolated: see suspect.go.
	pausedUntil int64
	awaits      uint64
	lenient     bool

	// A browser's next position at each priority.
	cursors *[priorityCount]uint64
}

// Attach adds a consumer, with no credit.
func (q *Queue) Attach(options ConsumerOptions) *Consumer {
	q.attached++
	consumer := &Consumer{ConsumerOptions: options, queue: q, serial: q.attached, view: q.viewFor(options.Selector)}
	consumer.Selector = consumer.view.selector // so that equal ones are kept once
	if options.Browse {
		consumer.cursors = new([priorityCount]uint64)
		q.browsers = append(q.browsers, consumer)
		return consumer
	}
	q.consumers = append(q.consumers, consumer)
	q.rank(consumer)
	q.succeed()
	if q.policy.GroupRebalance && q.holder == nil {
		q.rebalance(consumer)
	}
	q.reofferBarred()
	return consumer
}

// Detach removes a consumer. Its unsettled messages stay with it until Recall.
func (q *Queue) Detach(consumer *Consumer) {
	q.Allow(consumer, Grant{})
	consumer.detached, q.lead.wanted = true, 0
	if consumer.Browse {
		q.browsers = q.withoutConsumer(q.browsers, consumer)
	} else {
		q.consumers = q.withoutConsumer(q.consumers, consumer)
		q.unrank(consumer)
	}
	q.wakeBrowsers()
	q.unpause(consumer)
	q.disown(consumer)
	q.releaseView(consumer.view)
	q.succeed()
}

// withoutConsumer takes a list in order of arrival, and closes the gap from the nearer end.
func (q *Queue) withoutConsumer(list []*Consumer, unwanted *Consumer) []*Consumer {
	index, _ := slices.BinarySearchFunc(list, unwanted.serial, func(each *Consumer, serial uint64) int { return cmp.Compare(each.serial, serial) })
	q.spend(1 + min(index, len(list)-index)/pointersPerUnit)
	switch {
	case len(list) == 1:
		return nil
	case index >= len(list)/2:
		return slices.Delete(list, index, index+1)
	default:
		copy(list[1:], list[:index])
		list[0] = nil
		return list[1:]
	}
}

// Allow replaces a consumer's grant.
func (q *Queue) Allow(consumer *Consumer, grant Grant) {
	if consumer.Browse {
		q.wakeBrowsers()
	} else {
		q.credit += credit(grant.Messages, consumer.delivered) - credit(consumer.grant.Messages, consumer.delivered)
	}
	if grant.Drain && !consumer.grant.Drain {
		consumer.drainTo = q.last
	}
	if grant.Drain && !consumer.draining {
		consumer.draining = true
		q.draining = append(q.draining, consumer)
	}
	consumer.stopped = grant.Drain || (consumer.stopped && grant.Messages <= consumer.delivered)
	consumer.grant = grant
	q.relist(consumer)
}

func credit(allowed, delivered uint64) int64 {
	return int64(allowed - min(allowed, delivered))
}

// CloseWindow ends the consumer's deliveries until its next grant. Only Host.Deliver may call it.
func (c *Consumer) CloseWindow() { c.grant.Window = 0 }

// Touch says that bytes of a delivery are moving, so the consumer is not hung.
func (c *Consumer) Touch(now int64) { c.progressAt = now }

// Excuse says that the consumer's session rolled back: what it now releases
// was only prefetched.
func (c *Consumer) Excuse() { c.excusedTo = c.delivered }

// Reached comes before a Recall, and says that the deliveries up to a number may
// have reached the application. An orderly Recall then counts them, and any
// Recall removes them if they are pre-settled.
func (c *Consumer) Reached(number uint64) { c.reachedTo = number }

// Unsettled returns how many messages the consumer has.
func (c *Consumer) Unsettled() int { return c.flights.Len() }

// Holds reports whether the consumer has a message that it can still settle.
func (c *Consumer) Holds(position uint64) bool {
	current, found := c.flights.Get(position)
	return found && !current.has(flightEnlisted)
}

func (c *Consumer) hasRoom() bool {
	return c.delivered < c.grant.Messages && c.cost < c.grant.Window && !c.evicted && !c.overQuota && !c.isAtPrefetch()
}

// relist brings a consumer's place in its view's rotation up to date.
func (q *Queue) relist(consumer *Consumer) {
	able := consumer.hasRoom() && !consumer.Browse && consumer.pausedUntil == 0 && !q.paused && !q.isStandby(consumer)
	q.repin = q.repin || (able != consumer.listed && q.pinned.Len() > 0)
	switch {
	case able && !consumer.listed:
		consumer.view.enlist(consumer)
		q.wakeView(consumer.view)
		q.schedule(consumer.view)
		q.wakeConsumer(consumer)
	case !able && consumer.listed:
		consumer.view.delist(consumer)
	}
}

func (q *Queue) evict(consumer *Consumer, cause Eviction) {
	consumer.evicted = true
	q.relist(consumer)
	q.host.Evict(consumer, cause)
}
