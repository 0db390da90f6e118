package engine

import "github.com/towline-mq/towline/internal/topology"

const MaxGaps = maxGaps

func TrailOf(delivered *Event) *topology.Trail { return delivered.hop.Trail }

// WokenByJobs finishes the jobs, and counts the backlogs that then wait for a dispatch.
func (e *Engine) WokenByJobs() int {
	for e.jobs.hasWork() {
		e.jobs.advance(TurnSize)
	}
	return e.scheduler.woken.len()
}

func (e *Engine) OpenSnapshots() int { return len(e.catalog.freezes) }

func (e *Engine) DepthOf(name string) int64 { return e.catalog.backlogs[name].depth().messages }

func (l *Lane) IsDeleted() bool { return l.backlog.deleted }
