package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

// purge is a removal of waiting messages that goes on, a slice each Step.
type purge struct {
	source *backlog
	// current is what is left of the span in hand, and later the spans after it.
	current Span
	later   []Span
	count   int
	client  *Client
}

// Purge removes the messages that are waiting in a queue now, a slice each
// Step. Once that is stored, client gets a Confirmed whose Count says how many.
func (e *Engine) Purge(name string, client *Client) *broker.Error {
	found, err := e.catalog.namedBacklog(name)
	if err == nil {
		e.purger.add(&purge{source: found, current: Span{To: found.queue.Last()}, client: client})
	}
	return err
}

// PurgePlanned is Purge for those of a plan's messages that are waiting. The
// plan must not change until client has its answer.
func (e *Engine) PurgePlanned(name string, plan *Plan, client *Client) *broker.Error {
	found, err := e.shownBacklog(name, plan.Subject)
	if err == nil {
		e.purger.add(&purge{source: found, later: plan.Spans, client: client})
	}
	return err
}

// purger has the purges that are under way.
type purger struct {
	notifier *notifier
	jobs     []*purge
}

func (p *purger) add(job *purge) { p.jobs = append(p.jobs, job) }

func (p *purger) hasWork() bool { return len(p.jobs) > 0 }

// advance does a slice of each, and answers those that are done.
func (p *purger) advance() {
	if !p.hasWork() {
		return
	}
	p.jobs = slices.DeleteFunc(p.jobs, func(job *purge) (done bool) {
		if !job.source.deleted && job.advance() {
			return false
		}
		p.notifier.answerWhenApplied(answer{client: job.client, kind: Confirmed, link: job, count: job.count})
		return true
	})
}

// advance does one slice, and reports whether more remains.
func (p *purge) advance() (more bool) {
	for budget := sliceSize; budget > 0; {
		count, next := p.source.queue.Purge(p.current.From, p.current.To, budget)
		p.count += count
		switch {
		case next != 0:
			p.current.From = next
			return true
		case len(p.later) == 0:
			return false
		}
		p.current, p.later = p.later[0], p.later[1:]
		budget -= count + 1
	}
	return true
}
