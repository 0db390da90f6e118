package queue

// What the steps of a queue cost, in units of work.
const (
	// deliveryWork includes the host's event and mark.
	deliveryWork = 2
	// expelWork includes the host's record, which for a dead letter is one of its own.
	expelWork = 3
	// reofferWork is for parking a message afresh, or for moving a group.
	reofferWork = 3
	// recallWork includes the host's note of the count, and not its record.
	recallWork = 3
	// glancesPerUnit is how many consumers can be looked over for one unit.
	glancesPerUnit = 8
	// pointersPerUnit is how many can be copied for one unit.
	pointersPerUnit = 256
	// entriesPerUnit is how many neighbouring entries can be passed over for one unit.
	entriesPerUnit = 64
)

// spend reports work to the host, and counts it against the slice under way.
func (q *Queue) spend(units int) {
	q.workLeft -= units
	q.host.Spend(units)
}

// glance spends what it costs to look over so many consumers.
func (q *Queue) glance(count int) {
	if count >= glancesPerUnit {
		q.spend(count / glancesPerUnit)
	}
}

// mayWork reports whether the slice under way has work left.
func (q *Queue) mayWork() bool { return q.workLeft > 0 }

// nextPhase gives a phase of Dispatch what the earlier ones have left, and at
// least a sixteenth of the limit, so that none is starved.
func (q *Queue) nextPhase(limit int) { q.workLeft = max(q.workLeft, limit/16, 1) }
