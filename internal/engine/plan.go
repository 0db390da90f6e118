package engine

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"sort"

	"github.com/towline-mq/towline/internal/broker"
)

// An operator is asked about a command at one moment, and confirms it at a
// later one. What the question showed travels with the operator as plain data,
// a Plan or a Contents, and is checked in the same call that acts. The engine
// keeps nothing in between, so asking changes nothing.

// Subject names one destination in one run of one broker. A namesake that is
// made later has another, and so has the same destination after a restart, a
// restore or a change of leader, when removed messages may be back.
type Subject struct{ Run, ID uint64 }

func (e *Engine) subjectOf(found *destination) Subject {
	run := binary.AppendVarint(e.routes.self[:], e.counters.since)
	run = binary.AppendUvarint(run, e.ids.run())
	hash := fnv.New64a()
	_, _ = hash.Write(run)
	return Subject{Run: hash.Sum64(), ID: found.ID}
}

// shown returns the destination that an operator was asked about, unless it is gone or the run has ended.
func (e *Engine) shown(kind broker.Kind, name string, subject Subject) (*destination, *broker.Error) {
	found, err := e.identified(kind, name, subject.ID)
	if err == nil && e.subjectOf(found) != subject {
		return nil, broker.Refuse(broker.OutOfOrder, "the broker has restarted, or its leader has changed, since the %s was shown; look again", found)
	}
	return found, err
}

func (e *Engine) shownBacklog(name string, subject Subject) (*backlog, *broker.Error) {
	return needBacklog(e.shown(broker.Queue, name, subject))
}

func (e *Engine) identified(kind broker.Kind, name string, id uint64) (*destination, *broker.Error) {
	found, err := e.catalog.named(kind, name)
	if err == nil && found.ID != id {
		return nil, broker.Refuse(broker.OutOfOrder, "the %s is not the one that was shown, which is gone; look again", found)
	}
	return found, err
}

// Expect refuses unless the destination with this name has this Status.ID.
func (e *Engine) Expect(kind broker.Kind, name string, id uint64) *broker.Error {
	_, err := e.identified(kind, name, id)
	return err
}

// MaxSpans bounds a Plan, at 4 MiB.
const MaxSpans = 1 << 18

// Span is the positions from From to To, both included.
type Span struct{ From, To uint64 }

// Plan is the very messages that an operator was shown. A queue gains messages
// only above its last position, so a span can lose messages and never gain any.
// Its size depends on how scattered they are, and not on how many.
type Plan struct {
	Subject
	// Spans ascend, and each message that was left out lies between two.
	Spans []Span
}

// Covers reports whether the plan has a message.
func (p *Plan) Covers(position uint64) bool {
	index := sort.Search(len(p.Spans), func(index int) bool { return p.Spans[index].To >= position })
	return index < len(p.Spans) && p.Spans[index].From <= position
}

// Survey makes a Plan, from a queue's messages in order.
type Survey struct {
	Plan
	// Through is the queue's last position when the survey began.
	Through uint64
	// Planned counts the messages in the plan, and Unplanned those that were
	// chosen when it had no room for another span.
	Planned, Unplanned int
	// InFlight counts the messages that SurveyWaiting has left out.
	InFlight int

	next uint64
	// open says that no message has been left out since the last span's end.
	open bool
}

// Choose adds a message that comes after all those seen so far. Every message
// between it and the last that was chosen must have been given to Skip.
func (s *Survey) Choose(position uint64) {
	switch {
	case s.open:
		s.Spans[len(s.Spans)-1].To = position
	case len(s.Spans) == MaxSpans:
		s.Unplanned++
		return
	default:
		s.Spans = append(s.Spans, Span{position, position})
		s.open = true
	}
	s.Planned++
}

// Skip says that one or more messages are left out here.
func (s *Survey) Skip() { s.open = false }

// BeginSurvey returns an empty survey of a queue. SurveyWaiting fills it with
// all that waits; or the caller chooses among what Inspect gives, up to Through.
func (e *Engine) BeginSurvey(name string) (*Survey, *broker.Error) {
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return nil, err
	}
	return &Survey{Plan: Plan{Subject: e.subjectOf(found.base())}, Through: found.queue.Last()}, nil
}

// surveySlice bounds the messages that one SurveyWaiting looks at.
const surveySlice = 8 * TurnSize

// SurveyWaiting chooses a slice of the waiting messages, and reports whether more remain.
func (e *Engine) SurveyWaiting(name string, survey *Survey) (more bool, err *broker.Error) {
	found, err := e.shownBacklog(name, survey.Subject)
	if err != nil {
		return false, err
	}
	budget := surveySlice
	for position, state := range found.queue.States(survey.next) {
		if position > survey.Through {
			break
		}
		if budget == 0 {
			return true, nil
		}
		budget--
		survey.next = position + 1
		if state == "in-flight" {
			survey.InFlight++
			survey.Skip()
		} else {
			survey.Choose(position)
		}
	}
	return false, nil
}

// Narrow keeps those of the chosen messages that a plan has, for a Remove, a
// Move or a Retry before the engine's owner lets go of it. It reuses chosen.
func (e *Engine) Narrow(name string, plan *Plan, chosen []Chosen) ([]Chosen, *broker.Error) {
	if _, err := e.shownBacklog(name, plan.Subject); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(chosen, func(each Chosen) bool { return !plan.Covers(each.Position) }), nil
}
