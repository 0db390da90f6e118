package engine

import "math"

// applying has the jobs that finish records which are too long to apply in one turn. Followers do them
// too, and they append nothing, so they never wait for a flush.
type applying struct {
	jobs
	// loaded is set once the replay is over.
	loaded bool
}

// add finishes a job at once during the replay, when the store may have freed the files that it lets go of.
func (a *applying) add(added job) {
	a.jobs.add(added)
	if !a.loaded {
		a.finish()
	}
}

func (a *applying) finish() {
	for a.hasWork() {
		a.advance(math.MaxInt32)
	}
}
