package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
)

// RewindPlan is what an operator is shown before a rewind.
type RewindPlan struct {
	Subject
	// Retained counts the retained messages at or after the time, whatever the filter says, and Bytes sums their sizes.
	Retained, Bytes int64
	// Oldest is when the oldest retained message became visible, in epoch milliseconds, or 0 if there is none.
	Oldest int64
}

// RewindResult is what a rewind has done.
type RewindResult struct {
	// Replayed counts the messages that it gave again, and Waiting the retained ones that had not been delivered yet.
	Replayed, Waiting int64
}

// RewindSurvey makes a RewindPlan. The zero value is at its start.
type RewindSurvey struct {
	RewindPlan
	search logSearch
}

// SurveyRewind does a slice of the plan for a rewind to a time, and reports whether more remain. It changes nothing.
func (e *Engine) SurveyRewind(name string, to int64, survey *RewindSurvey) (more bool, err *broker.Error) {
	if survey.ID != 0 {
		_, err = e.shownBacklog(name, survey.Subject)
	}
	if err != nil {
		return false, err
	}
	found, err := e.rewindable(name)
	if err != nil {
		return false, err
	}
	survey.Subject = e.subjectOf(found.base())
	more = survey.search.advance(e.catalog, found, e.meter.total+uint64(e.TurnSize), func(log *topicLog) { survey.add(log, to) })
	if !more && survey.search.found == 0 {
		return false, errRetainsNothing(found)
	}
	return more, nil
}

func (p *RewindPlan) add(log *topicLog, to int64) {
	covered := log.amountFrom(func(partition int) uint64 { return log.firstSince(partition, to) })
	p.Retained += covered.messages
	p.Bytes += covered.bytes
	if oldest, found := log.oldestSince(0); found && (p.Oldest == 0 || oldest.Time < p.Oldest) {
		p.Oldest = oldest.Time
	}
}

// Rewind begins to give a subscription the retained messages from a time on again. The client gets a
// Confirmed when that is stored or refused. The plan may be nil.
func (e *Engine) Rewind(name string, to int64, plan *RewindPlan, client *Client) (*Rewind, *broker.Error) {
	if plan != nil {
		if _, err := e.shownBacklog(name, plan.Subject); err != nil {
			return nil, err
		}
	}
	found, err := e.rewindable(name)
	if err != nil {
		return nil, err
	}
	if err := found.checkNotRewinding(); err != nil {
		return nil, err
	}
	if found.purges > 0 {
		return nil, broker.Refuse(broker.InUse, "the %s is being purged; rewind it when that has ended", found)
	}
	begun := e.rewinder.begin(found, to)
	begun.client, begun.ordered = client, true
	return begun, nil
}

// DeclareGroupFromEarliest is DeclareGroup for a group that starts with the retained messages. The client gets a
// Confirmed when all that is stored or refused.
func (e *Engine) DeclareGroupFromEarliest(address broker.Address, selector *filter.Filter, client *Client) (*Rewind, *broker.Error) {
	existed := e.catalog.backlogs[address.GroupName()] != nil
	if err := e.sources.declareGroup(address, selector, true); err != nil {
		return nil, err
	}
	if begun := e.catalog.backlogs[address.GroupName()].rewind; begun != nil && !existed {
		begun.client = client
		return begun, nil
	}
	e.Barrier(client, nil, 0)
	return new(Rewind), nil
}

func (e *Engine) rewindable(name string) (*backlog, *broker.Error) {
	found, err := e.catalog.namedBacklog(name)
	switch {
	case err != nil:
		return nil, err
	case found.feed() == "":
		return nil, broker.Refuse(broker.NotAllowed,
			"the %s takes no topic's messages, and only topics retain: rewind a subscription, such as TOPIC::GROUP, or a virtual topic's queue", found)
	case !e.catalog.mayRetain(found.feed()) && !found.Traits.Unfilled:
		return nil, errRetainsNothing(found)
	default:
		return found, nil
	}
}

func errRetainsNothing(b *backlog) *broker.Error {
	return broker.Refuse(broker.NotAllowed,
		`the %s cannot be rewound, because %q has retained nothing: set retain in the topic's policy, such as retain = "72h"`, b, b.feed())
}

// checkNotRewinding refuses what would change the messages that wait, since a rewind moves them.
func (b *backlog) checkNotRewinding() *broker.Error {
	if b.rewind != nil && b.rewind.refusal == nil {
		return broker.Refuse(broker.InUse, "the %s is being rewound; try again when that has ended", b)
	}
	return nil
}

// logSearch finds the logs whose messages a backlog takes, in slices. The zero value is at its start.
type logSearch struct {
	next  uint64
	found int
}

// advance goes on until the meter reaches end, and reports whether more remain.
func (s *logSearch) advance(in *catalog, of *backlog, end uint64, visit func(*topicLog)) (more bool) {
	feed, work := of.feed(), of.host.meter
	take := func(log *topicLog) {
		work.spend(2 * len(log.index))
		s.found++
		visit(log)
	}
	if !isTopicPattern(feed) {
		if log := in.logs[feed]; log != nil {
			take(log)
		}
		return false
	}
	for id, log := range in.logsByID.From(s.next) {
		if work.total >= end {
			return true
		}
		work.spend(1)
		s.next = id + 1
		if of.takesFrom(log) {
			take(log)
		}
	}
	return false
}
