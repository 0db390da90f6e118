package engine

// debt is the work that the records which are appended will take to apply. Records are applied in
// order, so it is what the next send must wait for, whatever its destination.
type debt struct {
	// incurred counts all of this run's, and paid that of the records which are known to be applied.
	incurred, paid uint64
	// milestones has incurred as of some of the records that are not applied, oldest first.
	milestones []milestone
	// lastMilestone is incurred as of the last one that was added.
	lastMilestone uint64
}

type milestone struct{ sequence, incurred uint64 }

// The debt is known to within so many units.
const debtPrecision = 256

// incur adds the work of the record with a sequence.
func (d *debt) incur(sequence uint64, units int) {
	d.incurred += uint64(units)
	if d.incurred-d.lastMilestone >= debtPrecision {
		d.milestones = append(d.milestones, milestone{sequence, d.incurred})
		d.lastMilestone = d.incurred
	}
}

// owed returns the work of the records after a sequence.
func (d *debt) owed(applied uint64) int {
	for len(d.milestones) > 0 && d.milestones[0].sequence <= applied {
		d.paid = d.milestones[0].incurred
		d.milestones = d.milestones[1:]
	}
	return int(d.lastMilestone - d.paid)
}
