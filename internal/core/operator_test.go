package core

import (
	"context"
	"reflect"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// A type with a hidden field, a function or a channel could lead back into the engine.
func TestOperatorTakesAndGivesPlainData(t *testing.T) {
	checked := map[reflect.Type]bool{
		reflect.TypeFor[error]():           true,
		reflect.TypeFor[context.Context](): true,
		reflect.TypeFor[filter.Filter]():   true, // never changes
		reflect.TypeFor[store.Body]():      true, // a pin that needs no lock
		reflect.TypeFor[Survey]():          true, // hides only its own progress
	}
	var check func(path string, each reflect.Type)
	check = func(path string, each reflect.Type) {
		if checked[each] {
			return
		}
		checked[each] = true
		switch each.Kind() {
		case reflect.Func, reflect.Chan, reflect.Interface, reflect.UnsafePointer:
			t.Errorf("%s is a %s", path, each)
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			check(path, each.Elem())
		case reflect.Struct:
			for field := range each.Fields() {
				if !field.IsExported() {
					t.Errorf("%s is a %s, which hides %s", path, each, field.Name)
					return
				}
				check(path+"."+field.Name, field.Type)
			}
		}
	}
	for method := range reflect.TypeFor[Operator]().Methods() {
		for index := 1; index < method.Type.NumIn(); index++ {
			check("an argument of "+method.Name, method.Type.In(index))
		}
		for result := range method.Type.Outs() {
			check("a result of "+method.Name, result)
		}
	}
}

func TestOperatorsCommandIsStoredWhenItReturns(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	r.must(r.Pause(t.Context(), QueueRef{Name: "work"}, true))
	r.equal("paused, which the engine learns only from the synced record", r.statusOf("work").Queue.Paused, true)
}

func TestOperatorsCommandEndsWithItsContextOrTheCore(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	unanswered := func(*engine.Engine, *engine.Client) *broker.Error { return nil }
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.await(ended, unanswered)
	r.equal("with an ended context", err, context.Canceled)
	r.must(r.core.Close())
	_, err = r.await(t.Context(), unanswered)
	r.equal("with a closed core", err, ErrStopped)
}

func TestAChangeMeantForAnotherQueueIsRefused(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	seen := QueueRef{Name: "work", ID: r.statusOf("work").ID}
	r.must(r.Pause(t.Context(), seen, true))
	r.recreate("work")
	r.refused("pausing the namesake", r.Pause(t.Context(), seen, true), broker.OutOfOrder)
	r.equal("the namesake is paused", r.statusOf("work").Queue.Paused, false)

	r.must(r.DeclareGroup(t.Context(), broker.Address{Kind: broker.Topic, Name: "news", Group: "all"}, nil))
	selector, err := filter.Compile("n = 1", "jms")
	r.must(err)
	group := QueueRef{Name: "news::all", ID: seen.ID}
	r.refused("a filter for another id", r.Refilter(t.Context(), group, selector), broker.OutOfOrder)
	r.equal("the filter after that", r.statusOf(group.Name).Filter, "")
	group.ID = r.statusOf(group.Name).ID
	r.must(r.Refilter(t.Context(), group, selector))
	r.equal("the filter", r.statusOf(group.Name).Filter, selector.String())
}

func TestADeletionTakesOnlyWhatDetailShowed(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	r.fill("work", 2)
	shown, err := r.Detail(t.Context(), broker.Queue, "work")
	r.must(err)
	r.equal("messages shown", shown.Contents.Messages, int64(2))
	r.fill("work", 1)
	r.refused("after a send", r.DeleteShown(t.Context(), broker.Queue, "work", shown.Contents), broker.OutOfOrder)
	shown, err = r.Detail(t.Context(), broker.Queue, "work")
	r.must(err)
	r.must(r.DeleteShown(t.Context(), broker.Queue, "work", shown.Contents))
	_, err = r.Detail(t.Context(), broker.Queue, "work")
	r.refused("the deleted queue", err, broker.NotFound)
}

func TestASurveyCoversWhatWaitedWhenItBegan(t *testing.T) {
	const count = 40_000 // more than the engine surveys at once
	r := newOperatorRig(t, engine.Routing{})
	r.fill("work", count)
	r.take("work")
	_, survey, err := r.BeginSurvey("work", nil)
	r.must(err)
	r.fill("work", 5)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	r.equal("with an ended context", r.SurveyWaiting(ended, "work", survey), context.Canceled)
	r.equal("it stopped after a slice", survey.Planned < count-1, true)
	r.must(r.SurveyWaiting(t.Context(), "work", survey))
	r.equal("planned and in flight", []int{survey.Planned, survey.InFlight}, []int{count - 1, 1})

	purged, err := r.Purge(t.Context(), "work", &survey.Plan)
	r.must(err)
	r.equal("purged by the plan", purged, count-1)
	purged, err = r.Purge(t.Context(), "work", nil)
	r.must(err)
	r.equal("purged without one", purged, 5)
	r.equal("left in flight", r.depth("work"), 1)
}

func TestAnInterventionKeepsToItsPlan(t *testing.T) {
	const planned = 2*sliceSize + 1
	r := newOperatorRig(t, engine.Routing{})
	r.fill("work", 1+planned)
	plan := r.plan("work")
	plan.Spans[0].From++
	r.fill("work", 3)
	selection := Selection{Queue: "work", Messages: r.all("work"), Plan: plan}
	before := r.all("work")
	moved, err := r.Move(selection, "other")
	r.must(err)
	r.equal("moved", moved, planned)
	r.equal("depths", []int{r.depth("work"), r.depth("other")}, []int{4, planned})
	r.equal("the caller's messages are unchanged", reflect.DeepEqual(selection.Messages, before), true)

	selection.Plan = nil
	removed, err := r.Remove(selection)
	r.must(err)
	r.equal("removed, of which most had gone", removed, 4)
}

func TestAStalePlanIsRefusedAtEveryStep(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	r.fill("work", 1)
	plan := r.plan("work")
	r.recreate("work")
	_, _, err := r.BeginSurvey("work", plan)
	r.refused("beginning, with no message", err, broker.OutOfOrder)
	r.fill("work", 1)
	plan.Spans[0].To = r.statusOf("work").Queue.Last
	_, err = r.Remove(Selection{Queue: "work", Messages: r.all("work"), Plan: plan})
	r.refused("removing", err, broker.OutOfOrder)
	_, err = r.Purge(t.Context(), "work", plan)
	r.refused("purging", err, broker.OutOfOrder)
	r.equal("messages left", r.depth("work"), 1)
}

func TestARetryThatStopsSaysHowFarItGot(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	r.fill("work", 1)
	r.settleOldest("work", queue.Reject)
	r.fill("DLQ", 1)
	retried, err := r.Retry(Selection{Queue: "DLQ", Messages: r.all("DLQ")})
	r.refused("the message that is no dead letter", err, broker.Invalid)
	r.equal("retried", retried, 1)
	r.equal("depths", []int{r.depth("work"), r.depth("DLQ")}, []int{1, 1})
}

func TestOnlyTheHeadThatWasSeenIsSkipped(t *testing.T) {
	r := newOperatorRig(t, engine.Routing{})
	r.send(broker.Address{Kind: broker.Queue, Name: "work"}, 3, "g")
	head := r.settleOldest("work", queue.Fail)
	groups, _, err := r.Groups(t.Context(), GroupQuery{Queue: "work", Ordering: true, Limit: 10})
	r.must(err)
	r.equal("groups", groups, []GroupStatus{{Name: "g", Waiting: 3, Head: head, Held: true}})
	r.refused("another head", r.ResumeGroup(t.Context(), HeldGroup{"work", "g", head + 1}, true), broker.OutOfOrder)
	r.must(r.ResumeGroup(t.Context(), HeldGroup{"work", "g", head}, true))
	r.settleOldest("work", queue.Fail)
	r.must(r.ResumeGroup(t.Context(), HeldGroup{Queue: "work", Name: "g"}, true))
	r.equal("depths", []int{r.depth("work"), r.depth("DLQ")}, []int{1, 2})
}
