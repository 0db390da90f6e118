package queue

// flight is one unsettled delivery. Its fields are narrow so that it takes twelve bytes.
type flight struct {
	since      uint32 // epoch seconds
	numberLow  uint32
	numberHigh uint16
	flags      uint8
}

const (
	// flightEnlisted says that a transaction has settled it.
	flightEnlisted = 1 << iota
	// flightInWindow says that it is counted in its ordering group's accepted.
	flightInWindow
	flightRolledBack
	flightIsolated
	// flightDoubtful says that its message has been lost before.
	flightDoubtful
	// flightReplayed says that a failure has been counted while the consumer kept it.
	flightReplayed
)

func newFlight(number uint64, now int64, flags uint8) flight {
	return flight{since: uint32(now / 1000), numberLow: uint32(number), numberHigh: uint16(number >> 32), flags: flags}
}

// number is the Delivery's.
func (f flight) number() uint64      { return uint64(f.numberHigh)<<32 | uint64(f.numberLow) }
func (f flight) sinceMillis() int64  { return int64(f.since) * 1000 }
func (f flight) has(flag uint8) bool { return f.flags&flag != 0 }

// renewQuota asks the host how many more deliveries a consumer may hold, and stops it if that is none.
func (q *Queue) renewQuota(consumer *Consumer) bool {
	consumer.quota, consumer.changed = q.host.Quota(consumer), true
	if consumer.quota == 0 {
		consumer.overQuota = true
		q.relist(consumer)
	}
	return consumer.quota > 0
}

// noteChange comes after a consumer has lost a flight.
func (q *Queue) noteChange(consumer *Consumer) {
	if !consumer.changed {
		consumer.changed = true
		q.host.Changed(consumer)
	}
}

// Readmit lets a consumer go on whose Quota was 0.
func (q *Queue) Readmit(consumer *Consumer) {
	consumer.overQuota = false
	q.relist(consumer)
}

// Recounted says that the host has seen the consumer's unsettled messages as they are. It is told
// of the next change, and asked for a Quota before the next delivery.
func (c *Consumer) Recounted() { c.quota, c.changed = 0, false }

// Memory returns the bytes that the consumer's unsettled messages take in the queue.
func (c *Consumer) Memory() int64 { return c.flights.Memory() }

// Spare is the Queue's, for a consumer. Its offers may keep a quarter as much as its flights.
func (c *Consumer) Spare() int64 { return c.flights.Spare() * 5 / 4 }

// Tidy gives back the Spare.
func (c *Consumer) Tidy() {
	c.flights.Trim()
	c.offers.trim()
	c.declined.Trim()
}
