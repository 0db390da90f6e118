package engine

import (
	"math"

	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// committer applies the records that end transactions. One that is too long for a turn becomes a job,
// and records for other destinations go on meanwhile.
type committer struct {
	store    *store.Store
	ids      *idSource
	memory   *memoryBudget
	meter    *meter
	catalog  *catalog
	placer   *placer
	staged   *stagedSends
	applying *applying
	turnSize int

	// endings has this run's large commits whose records are not yet applied, by transaction.
	endings map[uint64]*ending
	buffer  record.Publication
}

// commitJob puts a transaction's sends into their queues, under new ids, so that they go behind all that
// is there. Then it removes what the transaction consumed.
type commitJob struct {
	*committer
	// commit loses its removals as they are applied.
	commit record.Commit
	sends  staging
	live   bool

	// The rest is set only if it goes in slices. destinations is as of the record.
	destinations *ordered.Table[*destination]
	// The first ready of the tickets have their turn.
	tickets []ticket
	ready   int
	ending  *ending // or nil
}

// commit may take the record's lists away.
func (c *committer) commit(decoded *record.Commit, live bool) {
	c.ids.observe(decoded.FirstPosition + decoded.Sends - 1)
	job := commitJob{committer: c, commit: *decoded, sends: c.staged.take(decoded.Transaction), live: live}
	if live {
		job.ending = c.endings[decoded.Transaction]
	}
	if job.ending == nil && job.sends.entries+countRemovals(decoded) <= c.turnSize {
		job.placeSends(math.MaxUint64)
		for index := range decoded.Removals {
			c.placer.removeAll(&decoded.Removals[index], live)
		}
		return
	}
	delete(c.endings, decoded.Transaction)
	*decoded = record.Commit{}
	sliced := job
	sliced.takeTickets()
	c.applying.add(&sliced)
}

func countRemovals(commit *record.Commit) (count int) {
	for _, removal := range commit.Removals {
		count += countPositions(removal.Positions)
	}
	return count
}

func countPositions(positions record.Spans) (count int) {
	for _, span := range positions {
		count += int(span.To-span.From) + 1
	}
	return count
}

func (j *commitJob) takeTickets() {
	j.sends.beginSurvey(&j.buffer)
	j.destinations = new(ordered.Table[*destination])
	for id := range j.sends.survey.destinations.All() {
		if found := j.catalog.withID(id); found != nil {
			j.destinations.Put(id, found)
			j.tickets = append(j.tickets, takeTicket(found))
		}
	}
	j.meter.spend(len(j.tickets))
}

func (j *commitJob) advance(limit int) (more bool) {
	end := j.meter.total + uint64(limit)
	for j.ready < len(j.tickets) && j.tickets[j.ready].hasTurn() {
		j.ready++
	}
	if j.ready < len(j.tickets) || j.placeSends(end) {
		return true
	}
	for _, each := range j.tickets {
		each.giveUp()
	}
	j.meter.spend(len(j.tickets))
	j.tickets = nil
	if (j.ending != nil && j.ending.accept(end)) || j.removeConsumed(end) {
		return true
	}
	if j.ending != nil {
		j.ending.finishPart()
	}
	return false
}

// placeSends goes on until the meter reaches end, and reports whether more remain.
func (j *commitJob) placeSends(end uint64) (more bool) {
	published := &j.buffer
	for {
		index, found := j.sends.next(published, j.memory)
		if !found {
			return false
		}
		if j.commit.Repeats.Contains(index) {
			j.drop(published, j.live)
		} else {
			j.place(published, index)
		}
		if j.meter.total >= end {
			return true
		}
	}
}

func (j *commitJob) place(published *record.Publication, index uint64) {
	added := &published.Message
	position := j.commit.FirstPosition + index
	j.meter.spend(1)
	j.store.Alias(added.Position, position)
	j.store.Release(added.Position)
	added.Position = position
	added.Arrived = j.commit.Time
	if added.LastValue.IsSet() {
		added.LastValue.From = max(added.LastValue.From, j.commit.Time)
	}
	for at := range published.Entries {
		entry := &published.Entries[at]
		entry.Marked = j.commit.Marked.Contains(entry.Queue) && added.Attempts.Due == 0
	}
	j.placer.enterWithin(j.destinations, published, nil, j.live)
}

// removeConsumed goes on until the meter reaches end, and reports whether more remain.
func (j *commitJob) removeConsumed(end uint64) (more bool) {
	for len(j.commit.Removals) > 0 {
		removal := &j.commit.Removals[0]
		from := j.catalog.backlogWithID(removal.Queue)
		if from == nil || len(removal.Positions) == 0 {
			j.commit.Removals = j.commit.Removals[1:]
			continue
		}
		span := &removal.Positions[0]
		// A job cannot catch up, which would run the jobs from within one.
		if from.awaits(span.From) {
			return true
		}
		j.placer.remove(from, span.From, removal.Reason, j.live)
		if span.From == span.To {
			removal.Positions = removal.Positions[1:]
		} else {
			span.From++
		}
		if j.meter.total >= end {
			return true
		}
	}
	return false
}

// discardJob drops a transaction's sends.
type discardJob struct {
	*committer
	sends staging
	live  bool
}

func (c *committer) discard(transaction uint64, live bool) {
	job := &discardJob{c, c.staged.take(transaction), live}
	if job.advance(minSlice) {
		c.applying.add(job)
	}
}

func (j *discardJob) advance(limit int) (more bool) {
	for end := j.meter.total + uint64(limit); ; {
		if _, found := j.sends.next(&j.buffer, j.memory); !found {
			return false
		}
		j.drop(&j.buffer, j.live)
		if j.meter.total >= end {
			return true
		}
	}
}

func (c *committer) drop(published *record.Publication, live bool) {
	c.meter.spend(len(published.Entries))
	c.store.Release(published.Message.Position)
	if !live {
		return
	}
	for _, entry := range published.Entries {
		if to := c.catalog.backlogWithID(entry.Queue); to != nil {
			to.coming.add(-1, published.Message.Size)
			to.mayHaveRoom()
			to.wake()
		}
	}
}
