package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
)

// fencesPerUnit is how many fences are compared with a send in one unit of work.
const fencesPerUnit = 8

// fencer applies producers' fences to their sends. A fence stands at the name that was sent to, and also stops its
// ordering group at the names that share a backlog with that one. A producer with no fence pays for none of this.
type fencer struct {
	settings *Settings
	meter    *meter
	catalog  *catalog
	resolver *resolver

	view message.View
}

// groupPlace is one ordering group that a send joins, by way of a queue or a topic.
type groupPlace struct {
	fenceKey
	kind broker.Kind
}

// placesOf returns none for a send that is in no ordering group.
func (f *fencer) placesOf(send *submission) (places []groupPlace) {
	address := send.target()
	for _, part := range address.Parts() {
		kind := f.kindOf(part)
		groups := []string{string(send.Ordering)}
		if send.orderedByPolicy && address.Composite {
			groups[0] = f.settings.Policy(part.Name).OrderingGroup
		}
		if send.orderedByPolicy && kind == broker.Topic {
			groups = f.appendTapGroups(groups, part.Name)
		}
		for _, group := range groups {
			if group != "" {
				places = append(places, groupPlace{fenceKey{strings.Clone(part.Name), group}, kind})
			}
		}
	}
	return places
}

// kindOf counts a consumer group as its topic, and a missing name with no kind as a queue.
func (f *fencer) kindOf(part broker.Address) broker.Kind {
	part = f.resolver.qualify(part)
	if found := f.catalog.existing(part); found != nil && found.Kind == broker.Topic {
		return broker.Topic
	}
	return cmp.Or(part.Kind, broker.Queue)
}

// appendTapGroups adds, each once, the ordering groups that the policies of a virtual topic's queues give its messages.
func (f *fencer) appendTapGroups(groups []string, topic string) []string {
	taps := &f.catalog.taps
	sets := taps.appendPatternSets(nil, topic)
	if exact := taps.byTopic[topic]; exact != nil {
		sets = append(sets, exact)
	}
	for _, set := range sets {
		f.meter.spend(set.index.Len())
		for each := range set.index.Items {
			groups = append(groups, each.rules().OrderingGroup)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// raise is called with each send that is refused outside a transaction.
func (f *fencer) raise(send *submission, cause *broker.Error) {
	places := f.placesOf(send)
	if len(places) == 0 {
		return
	}
	raised := fence{serial: send.serial, cause: cause}
	raised.fingerprint, raised.recognisable = f.fingerprintOf(send)
	for _, each := range places {
		raised.kind = each.kind
		send.producer.fences.raise(each.fenceKey, raised, send.producer)
	}
}

func (f *fencer) fingerprintOf(send *submission) (fingerprint uint64, known bool) {
	var body uint64
	if send.Blob != nil {
		body = send.Blob.Digest()
	} else if send.Size != int64(len(send.Wire)) {
		return 0, false
	}
	if f.view.Reset(send.Wire) != nil {
		return 0, false
	}
	return f.view.Fingerprint() ^ body, true
}

// obstacle is the earliest fence that has been found in a send's way.
type obstacle struct {
	fence
	group string
	// direct says that it stands at one of the send's own places, so that the send may be its message.
	direct bool
}

// check returns why a send is fenced, or nil. Only the earliest fence counts, or two refused sends could stop each other.
func (f *fencer) check(send *submission) *broker.Error {
	standing := &send.producer.fences
	if len(standing.groups) == 0 && standing.all == nil {
		return nil
	}
	places := f.placesOf(send)
	if len(places) == 0 {
		return nil
	}
	first := f.firstObstacle(send, places)
	if first.cause == nil {
		return standing.all
	}
	if fingerprint, known := f.fingerprintOf(send); known && first.direct && first.recognisable && fingerprint == first.fingerprint {
		return nil
	}
	remedy := "reopen the producer"
	if first.recognisable {
		remedy = "send that one again, or " + remedy
	}
	return broker.Refuse(broker.OutOfOrder, "an earlier message of the ordering group %q was refused (%s): %s", first.group, first.cause, remedy)
}

// firstObstacle returns one with no cause if nothing that was refused before a send is in its way.
func (f *fencer) firstObstacle(send *submission, places []groupPlace) obstacle {
	standing := send.producer.fences.groups
	first := obstacle{fence: fence{serial: send.serial}}
	for _, own := range places {
		if raised, found := standing[own.fenceKey]; found && raised.serial < first.serial {
			first = obstacle{raised, own.group, true}
		}
	}
	for _, own := range places {
		part := partNamed(own.kind, own.name)
		if !send.producer.isAnonymous() || !part.involvesTopic() {
			continue
		}
		reached := f.catalog.reachOf(part)
		f.meter.spend(len(standing) * reached.work() / fencesPerUnit)
		for key, raised := range standing {
			if key.group == own.group && raised.serial < first.serial && reached.meets(partNamed(raised.kind, key.name)) {
				first = obstacle{raised, own.group, false}
			}
		}
	}
	return first
}

// lift is called with each send that is accepted.
func (f *fencer) lift(send *submission) {
	standing := &send.producer.fences
	if len(standing.groups) == 0 || send.Transaction != nil {
		return
	}
	for _, each := range f.placesOf(send) {
		if standing.groups[each.fenceKey].serial < send.serial {
			standing.remove(each.fenceKey, send.producer.client)
		}
	}
}
