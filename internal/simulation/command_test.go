package simulation

import (
	"fmt"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// question is a destructive command that an operator has been asked about. The
// confirmation comes many steps later, to whichever node then serves.
type question struct {
	command, queue string
	// asked is the run that showed it, and shown the messages, by their position.
	asked *tally
	shown map[uint64]*message
	// atOnce stands for a command that is given with its confirmation.
	atOnce bool

	plan     *engine.Plan
	contents engine.Contents
	// head holds up this ordering group.
	group string
	head  uint64
}

// operate runs an operator's command, asks about one, or confirms one.
func (w *world) operate() {
	n := w.latest
	if !n.ready() {
		return
	}
	switch roll := w.random.IntN(10); {
	case roll < 1:
		paused := w.random.IntN(3) == 0
		w.trace("%s: paused becomes %t", n.name, paused)
		w.allow(n.engine.Pause(w.queue, paused))
	case roll < 2:
		if asked := n.ask(); asked != nil {
			asked.atOnce = true
			n.confirm(asked)
		}
	case len(w.questions) < 3 && (roll < 7 || len(w.questions) == 0):
		if asked := n.ask(); asked != nil {
			w.questions = append(w.questions, asked)
		}
	default:
		oldest := w.questions[0]
		w.questions = w.questions[1:]
		n.confirm(oldest)
	}
	n.step()
}

// ask returns nil if there is nothing to ask about.
func (n *node) ask() *question {
	q := &question{command: pick(n.random, "purge", "move", "move", "remove", "retry", "delete"), queue: n.queue, asked: n.tallies[n], shown: map[uint64]*message{}}
	switch q.command {
	case "retry":
		q.queue = deadLetters
	case "delete":
		q.queue = pick(n.random, deadLetters, aside)
	}
	all, whole := n.list(q.queue)
	if !whole || len(all) == 0 {
		return nil
	}
	held := slices.IndexFunc(all, func(each listed) bool { return each.state == "held" })
	if held >= 0 && n.random.IntN(3) > 0 {
		n.askAboutHead(q, &all[held])
		return q
	}
	n.readOnly(fmt.Sprintf("a question to %s in %s", q.command, q.queue), func() {
		switch q.command {
		case "delete":
			var err *broker.Error
			q.contents, err = n.engine.Contents(broker.Queue, q.queue)
			n.allow(err)
			n.show(q, all, int(q.contents.Messages))
		case "purge":
			survey := n.surveyWaiting(q.queue)
			q.plan = &survey.Plan
			n.show(q, slices.DeleteFunc(all, inFlight), survey.Planned)
		default:
			n.surveySome(q, all)
		}
	})
	return q
}

func inFlight(each listed) bool { return each.state == "in-flight" }

func (n *node) askAboutHead(q *question, head *listed) {
	command := pick(n.random, "skip", "resume")
	n.trace("%s: a question to %s %d", n.name, command, head.known.number)
	q.command, q.group, q.head = command, head.known.ordering, head.Position
	q.shown = map[uint64]*message{head.Position: head.known}
}

// show takes the messages that a question is about, and the number that the operator is told.
func (n *node) show(q *question, messages []listed, told int) {
	if told != len(messages) {
		n.violate("the question to %s in %s says %d messages, and there are %d", q.command, q.queue, told, len(messages))
	}
	for _, each := range messages {
		q.shown[each.Position] = each.known
	}
}

// surveyWaiting returns nil if there is no such queue.
func (n *node) surveyWaiting(name string) *engine.Survey {
	survey, err := n.engine.BeginSurvey(name)
	for more := err == nil; more; {
		more, err = n.engine.SurveyWaiting(name, survey)
		n.allow(err)
	}
	return survey
}

// surveySome chooses scattered messages, as a search does.
func (n *node) surveySome(q *question, all []listed) {
	survey, err := n.engine.BeginSurvey(q.queue)
	n.allow(err)
	var chosen []listed
	for _, each := range all {
		// A retry goes to the back and ends the expiry, for which the model has no rules.
		m := each.known
		eligible := q.command != "retry" || (m.group+m.ordering == "" && m.expires == 0)
		if eligible && !inFlight(each) && len(chosen) < 4 && n.random.IntN(2) == 0 {
			survey.Choose(each.Position)
			chosen = append(chosen, each)
		} else {
			survey.Skip()
		}
	}
	q.plan = &survey.Plan
	n.show(q, chosen, survey.Planned)
}

// confirm requires that a command takes what was shown and still waits, and
// nothing else. If what it names has gone, it must be refused and change nothing.
func (n *node) confirm(q *question) {
	before, whole := n.list(q.queue)
	if !whole {
		return
	}
	n.trace("%s: a confirmation to %s in %s", n.name, q.command, q.queue)
	imprint := n.imprint()
	err := n.carryOut(q, before)
	if stale := n.isStale(q, before, &imprint); stale != maybe && (stale == yes) != (err != nil) {
		n.violate("the confirmation to %s in %s got %v, and should have been refused: %t", q.command, q.queue, err, stale == yes)
	}
	if err != nil {
		n.count("stale confirmation")
		n.judgeUnchanged(imprint, "a refused confirmation to "+q.command)
		return
	}
	n.count(q.command)
	n.step()
	after := positionsOf(n, q.queue)
	for _, each := range before {
		m, gone := each.known, !slices.Contains(after, each.Position)
		wanted := q.shown[each.Position] != nil && !inFlight(each) && q.command != "resume"
		expired := each.Expires != 0 && each.Expires <= n.now
		switch {
		case gone && wanted:
			n.noteTaken(q, m)
		case gone && !expired:
			n.violate("the confirmation to %s in %s took %v, which was not shown or is in flight", q.command, q.queue, m)
		case wanted && q.command == "purge" && n.turnSize != 0 && n.isInFlight(q.queue, each.Position):
			n.count("delivered between the slices of a purge")
		case wanted:
			n.violate("the confirmation to %s in %s left %v", q.command, q.queue, m)
		case q.shown[each.Position] == nil && q.command == "purge":
			n.count("spared by a late purge")
		}
	}
}

func (n *node) isInFlight(name string, position uint64) bool {
	all, _ := n.list(name)
	return slices.ContainsFunc(all, func(each listed) bool { return each.Position == position && inFlight(each) })
}

// isStale says whether what a question showed has gone.
func (n *node) isStale(q *question, present []listed, now *imprint) fact {
	isNew := func(each listed) bool { return q.shown[each.Position] == nil }
	isHead := func(each listed) bool { return each.Position == q.head && each.state == "held" }
	subject := q.contents.Subject
	if q.plan != nil {
		subject = q.plan.Subject
	}
	switch {
	case q.head != 0 && slices.ContainsFunc(present, isHead):
		return no
	case q.head != 0, q.asked != n.tallies[n], subject.ID != now.Destinations[q.queue].ID:
		return yes
	case q.command != "delete":
		return no
	case slices.ContainsFunc(present, isNew):
		return yes
	case n.store.Applied() < now.Records:
		// A message may be on its way in.
		return maybe
	default:
		return no
	}
}

// carryOut offers a Remove, a Move or a Retry every message, so that only the plan limits it.
func (n *node) carryOut(q *question, present []listed) (err *broker.Error) {
	e := n.engine
	switch q.command {
	case "skip", "resume":
		return e.ResumeHead(q.queue, q.group, q.head, q.command == "skip")
	case "purge":
		operator := &engine.Client{ClientOptions: engine.ClientOptions{Sink: new(mailbox)}}
		if q.atOnce {
			return e.Purge(q.queue, operator)
		}
		return e.PurgePlanned(q.queue, q.plan, operator)
	case "delete":
		if err = e.DeleteShown(broker.Queue, q.queue, q.contents); err == nil {
			n.tallies[n].noteDeletion(q.queue, len(present))
		}
		return err
	}
	var chosen []engine.Chosen
	for _, each := range present {
		chosen = append(chosen, each.Message)
	}
	chosen, err = e.Narrow(q.queue, q.plan, chosen)
	switch {
	case err != nil:
	case q.command == "move":
		_, err = e.Move(q.queue, chosen, aside)
	case q.command == "retry":
		_, err = e.Retry(q.queue, chosen)
	default:
		_, err = e.Remove(q.queue, chosen)
	}
	return err
}

// noteTaken tells the model of a message that a command has taken, as confirmed.
func (n *node) noteTaken(q *question, m *message) {
	counted := n.tallies[n]
	switch q.command {
	case "delete":
		m.excused = true
	case "purge", "remove":
		m.excused = true
		counted.of(q.queue).Removed[queue.Purged]++
	case "skip":
		counted.of(q.queue).Removed[queue.Skipped]++
	case "move":
		m.doomed = true
		counted.of(q.queue).Removed[queue.Moved]++
		counted.of(aside).Enqueued++
	case "retry":
		m.count = 0
		counted.of(q.queue).Removed[queue.Moved]++
		counted.of(n.queue).Enqueued++
	}
}

// freeHeldHeads lets a queue drain.
func (n *node) freeHeldHeads() {
	all, _ := n.list(n.queue)
	for index := range all {
		if all[index].state == "held" && n.ready() {
			q := &question{queue: n.queue}
			n.askAboutHead(q, &all[index])
			n.confirm(q)
		}
	}
}
