package engine

import (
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
	if err != nil {
		return err
	}
	return e.beginPurge(&purge{source: found, current: Span{To: found.queue.Last()}, client: client})
}

// PurgePlanned is Purge for those of a plan's messages that are waiting. The
// plan must not change until client has its answer.
func (e *Engine) PurgePlanned(name string, plan *Plan, client *Client) *broker.Error {
	found, err := e.shownBacklog(name, plan.Subject)
	if err != nil {
		return err
	}
	return e.beginPurge(&purge{source: found, later: plan.Spans, client: client})
}

func (e *Engine) beginPurge(begun *purge) *broker.Error {
	err := begun.source.checkNotRewinding()
	if err == nil {
		begun.source.purges++
		e.jobs.add(begun)
	}
	return err
}

// advance answers once the purge is done.
func (p *purge) advance(limit int) (more bool) {
	if !p.source.deleted && p.expel(limit) {
		return true
	}
	p.source.purges--
	p.source.host.notifier.answerWhenApplied(answer{client: p.client, kind: Confirmed, link: p, count: p.count})
	return false
}

// expel looks at up to limit messages, and reports whether more remain.
func (p *purge) expel(limit int) (more bool) {
	p.source.wake()
	for limit > 0 {
		count, next := p.source.queue.Purge(p.current.From, p.current.To, limit)
		p.count += count
		if next != 0 {
			p.source.host.Spend(limit)
			p.current.From = next
			return true
		}
		p.source.host.Spend(count + 1)
		if len(p.later) == 0 {
			return false
		}
		p.current, p.later = p.later[0], p.later[1:]
		limit -= count + 1
	}
	return true
}
