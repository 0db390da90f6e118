package engine_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func (r *rig) surveyOf(name string) *engine.Survey {
	r.Helper()
	survey, err := r.BeginSurvey(name)
	for more := true; more && err == nil; {
		more, err = r.SurveyWaiting(name, survey)
	}
	r.allow(err)
	return survey
}

func (r *rig) contentsShown(kind broker.Kind, name string) engine.Contents {
	r.Helper()
	r.settle()
	contents, err := r.Contents(kind, name)
	r.allow(err)
	return contents
}

func (r *rig) refusedAsStale(err *broker.Error, words string) {
	r.Helper()
	if err == nil || err.Code != broker.OutOfOrder || !strings.Contains(err.Text, words) {
		r.Fatalf("got %v, want a refusal that says %q", err, words)
	}
}

func (r *rig) positionsIn(name string) (positions []uint64) {
	for _, each := range r.choose(name) {
		positions = append(positions, each.Position)
	}
	return positions
}

func TestAPlanTakesOnlyTheMessagesThatWaitedWhenItWasMade(t *testing.T) {
	for seed := range uint64(24) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRig(t, seed, policy.Default())
		r.allow(r.sendNumbers("work", 1, 60, nil))
		client := r.connect("worker")
		transaction, staged := r.Begin(client, 0), r.numbered(61, "", 1)
		staged.Transaction = transaction
		r.Send(r.producer(client, "work"), staged)
		consumer, taken := r.receive(client, "work", 40)
		inFlight := slices.DeleteFunc(taken, func(position uint64) bool {
			returned := random.IntN(2) == 0
			if returned {
				r.Settle(consumer, position, engine.Settlement{Outcome: queue.Release})
			}
			return returned
		})
		r.settle()
		survey := r.surveyOf("work")
		if survey.Planned != 60-len(inFlight) || survey.InFlight != len(inFlight) {
			t.Fatalf("seed %d: got %+v with %d in flight", seed, survey, len(inFlight))
		}

		r.allow(r.CloseConsumer(consumer, false))
		r.Commit(transaction, client, 0)
		r.allow(r.sendNumbers("work", 62, 63, nil))
		spared := slices.Concat(inFlight, r.positionsIn("work")[60:])
		if seed%2 == 0 {
			r.allow(r.PurgePlanned("work", &survey.Plan, client))
		} else {
			chosen, err := r.Narrow("work", &survey.Plan, r.choose("work"))
			r.allow(err)
			_, err = r.Move("work", chosen, "aside")
			r.allow(err)
		}
		r.settle()
		if left := r.positionsIn("work"); len(left) != len(inFlight)+3 || !slices.Equal(left, spared) {
			t.Fatalf("seed %d: %v are left, want %v", seed, left, spared)
		}
	}
}

func TestAPlanOfADeepQueueIsOneSpan(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	const depth = 40_000
	r.allow(r.sendNumbers("work", 1, depth, nil))
	survey := r.surveyOf("work")
	if survey.Planned != depth || len(survey.Spans) != 1 {
		t.Fatalf("%d messages in %d spans", survey.Planned, len(survey.Spans))
	}
	r.allow(r.PurgePlanned("work", &survey.Plan, r.connect("operator")))
	if events := r.settle(); len(events) != 1 || events[0].Count != depth {
		t.Fatalf("got %+v", events)
	}
}

func TestAFullPlanLeavesOutTheRest(t *testing.T) {
	var survey engine.Survey
	for index := range uint64(engine.MaxSpans + 2) {
		survey.Choose(3*index + 1)
		survey.Choose(3*index + 2)
		survey.Skip()
	}
	const last = 3*engine.MaxSpans - 1
	if survey.Planned != 2*engine.MaxSpans || survey.Unplanned != 4 || !survey.Covers(last) || survey.Covers(last+2) || survey.Covers(3) {
		t.Fatalf("%d planned and %d not", survey.Planned, survey.Unplanned)
	}
}

func TestWhatWasShownDoesNotApplyToANamesakeOrAnotherRun(t *testing.T) {
	for words, change := range map[string]func(*rig){
		"is not the one that was shown": func(r *rig) {
			r.allow(r.Delete(broker.Queue, "work"))
			r.allow(r.sendNumbers("work", 1, 3, nil))
		},
		"has restarted": (*rig).crash,
	} {
		r := newRig(t, 1, policy.Default())
		r.allow(r.sendNumbers("work", 1, 3, nil))
		survey, contents := r.surveyOf("work"), r.contentsShown(broker.Queue, "work")
		change(r)
		r.refusedAsStale(r.PurgePlanned("work", &survey.Plan, r.connect("operator")), words)
		r.refusedAsStale(r.DeleteShown(broker.Queue, "work", contents), words)
		_, err := r.Narrow("work", &survey.Plan, r.choose("work"))
		r.refusedAsStale(err, words)
		r.expect("work", 1, 3)
	}
}

func TestADeletionIsRefusedOnceThereIsMoreThanWasShown(t *testing.T) {
	send := func(r *rig, transaction *engine.Transaction) {
		message := r.numbered(9, "", 1)
		message.Transaction = transaction
		r.Send(r.producer(r.connect("sender"), "topic://news"), message)
	}
	for name, each := range map[string]struct {
		words  string
		change func(*rig)
	}{
		"a message in place of another": {"gained messages", func(r *rig) {
			_, err := r.Remove("news::a", r.choose("news::a"))
			r.allow(err)
			send(r, nil)
			r.settle()
		}},
		"a message that is not stored yet": {"gained messages", func(r *rig) { send(r, nil) }},
		"a staged send":                    {"open transaction", func(r *rig) { send(r, r.Begin(r.connect("sender"), 0)) }},
		"a consumer":                       {"a consumer", func(r *rig) { r.consumer(r.connect("worker"), nil, "news::a", "") }},
		"a subscription in place of another": {"a subscription", func(r *rig) {
			r.allow(r.Delete(broker.Queue, "news::b"))
			r.allow(r.DeclareGroup(r.address("news::b"), nil))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			r.allow(r.DeclareGroup(r.address("news::a"), nil))
			r.allow(r.DeclareGroup(r.address("news::b"), nil))
			r.allow(r.sendNumbers("topic://news", 1, 3, nil))
			shown := r.contentsShown(broker.Topic, "news")
			if shown.Messages != 6 || shown.Subscriptions != 2 {
				t.Fatalf("got %+v", shown)
			}
			each.change(r)
			r.refusedAsStale(r.DeleteShown(broker.Topic, "news", shown), each.words)
			r.allow(r.DeleteShown(broker.Topic, "news", r.contentsShown(broker.Topic, "news")))
		})
	}
}

func TestSkippingNamesTheHeadThatWasShown(t *testing.T) {
	rules := policy.Default()
	rules.HoldPoison = true
	r := newRig(t, 1, rules)
	r.allow(r.sendNumbers("work", 1, 3, func(send *engine.Send) { send.Ordering = []byte("o") }))
	positions := r.positionsIn("work")
	consumer, _ := r.receive(r.connect("worker"), "work", 10)
	for index := range 2 {
		r.Settle(consumer, positions[index], engine.Settlement{Outcome: queue.Reject})
		r.settle()
		for _, other := range slices.Delete(slices.Clone(positions), index, index+1) {
			r.refusedAsStale(r.ResumeHead("work", "o", other, true), "not the held head")
		}
		r.allow(r.ResumeHead("work", "o", positions[index], true))
		r.refusedAsStale(r.ResumeHead("work", "o", positions[index], true), "not the held head")
		r.settle()
	}
	r.expect("DLQ", 1, 2)
}

func TestAMoveOfNothingCreatesNoTarget(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.allow(r.sendNumbers("work", 1, 1, nil))
	chosen := r.choose("work")
	r.receive(r.connect("worker"), "work", 1)
	if count, err := r.Move("work", chosen, "aside"); count != 0 || err != nil {
		t.Fatalf("moved %d: %v", count, err)
	}
	if _, err := r.Move("missing", chosen, "aside"); err == nil {
		t.Fatal("moved from a queue that is not there")
	}
	if names := r.Names(broker.Queue); len(names) != 1 {
		t.Fatalf("the queues are %v", names)
	}
}
