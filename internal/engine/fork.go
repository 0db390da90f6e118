package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// fork is a send whose backlogs cannot share one description: those of a composite's parts, and a virtual
// topic's queue with an ordering_group of its own. It is one record, so all of it is stored or none.
type fork struct {
	shares []share
	// backlogs has those of all the shares, and entered has them as a set.
	backlogs []*backlog
	entered  map[*backlog]struct{}
	// routed are the destinations that take the send, unrouted the topics at which nobody wants it, and
	// repeats those that have had it before.
	routed, unrouted, repeats []*destination
	// retained says that one of the backlogs is a log.
	retained bool
}

// share is what would be one publication.
type share struct {
	to       *destination
	backlogs []*backlog
	claim    record.KeyClaim
	keyOwner *destination
	ordering string
}

// add takes the backlogs that a send enters by way of one destination. It does not keep the list.
func (f *fork) add(send *submission, to *destination, matched []*backlog, claim record.KeyClaim) {
	if len(matched) == 0 {
		f.unrouted = append(f.unrouted, to)
		return
	}
	if f.entered == nil {
		f.entered = map[*backlog]struct{}{}
	}
	f.routed = append(f.routed, to)
	first := len(f.shares)
	for _, each := range matched {
		if _, twice := f.entered[each]; twice {
			continue
		}
		f.entered[each] = struct{}{}
		f.backlogs = append(f.backlogs, each)
		f.retained = f.retained || each.Kind == broker.Log
		into := f.shareFor(first, to, orderingAt(send, to, each))
		into.backlogs = append(into.backlogs, each)
	}
	// A commit judges each share by its own key, so any further share claims the key at a queue of its own.
	for index := first; index < len(f.shares) && claim.Owner != 0; index++ {
		each := &f.shares[index]
		if index > first {
			each.keyOwner = each.backlogs[0].base()
		}
		each.claim = claim
		each.claim.Owner = each.keyOwner.ID
	}
}

// shareFor returns the share with an ordering group among those from first on, added now if there is none.
func (f *fork) shareFor(first int, to *destination, ordering string) *share {
	for index := first; index < len(f.shares); index++ {
		if f.shares[index].ordering == ordering {
			return &f.shares[index]
		}
	}
	f.shares = append(f.shares, share{to: to, keyOwner: to, ordering: ordering})
	return &f.shares[len(f.shares)-1]
}

// orderingAt returns a send's ordering group in a backlog that it enters by way of a destination.
func orderingAt(send *submission, to *destination, in *backlog) string {
	switch {
	case len(send.Ordering) > 0 && !send.orderedByPolicy:
		return string(send.Ordering)
	case in.asPlain() != nil && in.rules().OrderingGroup != "":
		return in.rules().OrderingGroup
	default:
		return to.rules().OrderingGroup
	}
}

// offerFork is the rest of offer, once the shares are known.
func (p *publisher) offerFork(send *submission, to *destination, forked *fork) (full *backlog) {
	var err *broker.Error
	if len(forked.backlogs) > 0 || len(forked.repeats) == 0 {
		full, err = p.admission.check(send, forked.backlogs)
	}
	if full != nil {
		return full
	}
	if unready := p.journal.store.Allows(store.Format2); err == nil && unready != nil {
		err = broker.Refuse(broker.LimitExceeded, "a virtual topic's queue has an ordering_group of its own, which cannot be used yet: %v", unready)
	}
	if err != nil {
		p.responder.refuse(send, to, err)
		return nil
	}
	p.fencer.lift(send)
	forked.count()
	if len(forked.shares) == 0 {
		p.responder.confirmUnstored(send)
	} else {
		p.publishFork(send, to, forked)
	}
	return nil
}

func (f *fork) count() {
	for _, each := range f.routed {
		each.counters.addPublished()
	}
	for _, each := range f.unrouted {
		each.counters.addUnrouted()
	}
	for _, each := range f.repeats {
		each.counters.addDuplicate()
	}
}

// publishFork is publish for a fork.
func (p *publisher) publishFork(send *submission, to *destination, forked *fork) {
	var logged record.Fork
	durable := false
	for _, each := range forked.backlogs {
		durable = durable || (send.Durable && each.durable)
	}
	published, one := &p.stage.Publication, *send
	var receipt *expectedReceipt
	for index, each := range forked.shares {
		one.Ordering = []byte(each.ordering)
		one.displacement = forked.displacementOf(index)
		if send.Scheduled && !send.isInbound() {
			one.keepOnlyTime(p.clock.now)
		}
		p.describe(published, &one, each.backlogs)
		p.admission.lastValues.stamp(published, &one, each.backlogs)
		published.Claim = each.claim
		published.Audit.Sequence = 0
		// What is said of the send as a whole goes with the first share.
		if index == 0 {
			p.noteOrigin(published, send, forked.backlogs, durable)
		}
		share := record.Share{Position: published.Message.Position, Record: p.encode(nil, send, each.keyOwner, each.backlogs)}
		logged.Shares = append(logged.Shares, share)
		if receipt == nil {
			receipt = p.expectReceipt(send, each.backlogs)
		}
	}
	wire := p.forkBytes(send, to, forked)
	p.journal.appendWithBody(logged.Append(p.journal.begin()), logged.Shares[0].Position, wire, send.Blob, durable)
	p.journal.incur(len(forked.backlogs) + len(forked.shares))
	p.confirm(send, receipt)
}

// applyFork gives the body its further ids before any share can release it.
func (a *applier) applyFork(stored *store.Record) error {
	var logged record.Fork
	if err := logged.Decode(stored.Data); err != nil {
		return err
	}
	for _, each := range logged.Shares[1:] {
		a.placer.store.Alias(logged.Shares[0].Position, each.Position)
	}
	for _, each := range logged.Shares {
		if err := a.apply(&store.Record{Sequence: stored.Sequence, Data: each.Record, Body: stored.Body}); err != nil {
			return err
		}
	}
	return nil
}
