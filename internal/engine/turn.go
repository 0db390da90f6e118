package engine

// TurnSize bounds the work of one turn: a run of one client's commands, of records that are applied, or
// a Step. A unit of work is a queue entry touched or a filter evaluated, about a quarter of a microsecond.
const TurnSize = 4096

// meter counts units of work.
type meter struct{ total uint64 }

func (m *meter) spend(units int) { m.total += uint64(units) }

// left returns the units until the total reaches end.
func (m *meter) left(end uint64) int { return int(end - min(end, m.total)) }

// Work returns the units of work that the engine has done. It is what turns are measured in.
func (e *Engine) Work() uint64 { return e.meter.total }

// job is work that may be too long for one turn.
type job interface {
	// advance does about limit units, spends them on the meter, and reports whether more remain.
	advance(limit int) (more bool)
}

// jobs gives the long work under way equal parts of each Step.
type jobs struct {
	meter   *meter
	pending rota[job]
}

// add has a job advanced from the next Step on. A job may add others.
func (j *jobs) add(added job) { j.pending.push(added) }

func (j *jobs) hasWork() bool { return j.pending.len() > 0 }

// advance goes round the jobs once, or until about limit units are spent.
func (j *jobs) advance(limit int) {
	j.pending.visit(j.meter, limit, func(next job, slice int) {
		if next.advance(slice) {
			j.add(next)
		}
	})
}
