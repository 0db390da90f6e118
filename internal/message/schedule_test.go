package message

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

func viewOfProperties(t testing.TB, sent *amqp.Message) *View {
	t.Helper()
	wire, err := sent.MarshalBinary()
	view := new(View)
	if err != nil || view.Reset(wire) != nil {
		t.Fatalf("%+v cannot be read: %v", sent, err)
	}
	return view
}

func timingOf(t testing.TB, now int64, properties map[string]any) (Timing, error) {
	t.Helper()
	return viewOfProperties(t, &amqp.Message{ApplicationProperties: properties}).Timing(now)
}

func TestCronIsActiveMQsDialectInLocalTime(t *testing.T) {
	at := func(month time.Month, day, hour, minute int) int64 {
		return time.Date(2030, month, day, hour, minute, 0, 0, time.Local).UnixMilli()
	}
	now := at(1, 2, 10, 0) // a Wednesday
	for expression, want := range map[string]int64{
		"* * * * *":        at(1, 2, 10, 1),
		"0 3 1 6 *":        at(6, 1, 3, 0),
		" 15,45  * ? * ? ": at(1, 2, 10, 15),
		"0 0 */2 * *":      at(1, 4, 0, 0),
		"5-40/20 * * * *":  at(1, 2, 10, 20),
		"0/5 * * * *":      at(1, 2, 11, 0),
		"0 9 * * 0":        at(1, 6, 9, 0),
		"0 9 20 * 5":       at(1, 4, 9, 0),
		"0 9 */20 * 5":     at(1, 4, 9, 0),
	} {
		if got, err := timingOf(t, now, map[string]any{scheduledCronName: expression}); err != nil || got != (Timing{Due: want, Scheduled: true}) {
			t.Errorf("%q is first due at %v, %v", expression, time.UnixMilli(got.Due), err)
		}
	}
}

func TestBadSchedulesAreRefusedByName(t *testing.T) {
	for name, values := range map[string][]any{
		scheduledCronName: {
			int32(5), "* * * *", "0 * * * * *", "@daily", "61 * * * *", "*/0 * * * *", "7/5 * * * *", "/5 * * * *", "0 0 30 2 *", "TZ=UTC * * * *",
			"0 0 L * *", strings.Repeat("1,", 300) + "1 * * * *",
		},
		scheduledPeriodName:   {"1s", int64(-1), true},
		scheduledRepeatName:   {"many", int64(-2), int64(1) << 31},
		scheduledDeliveryName: {"noon"},
		schedulerActionName:   {"BROWSE"},
	} {
		for _, value := range values {
			if _, err := timingOf(t, 1e12, map[string]any{name: value}); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s = %v gives %v", name, value, err)
			}
		}
	}
	for name, value := range map[string]any{scheduledCronName: "* * * * *", scheduledDelayName: int64(5), scheduledPeriodName: int64(0)} {
		if _, err := timingOf(t, 1e12, map[string]any{name: value, scheduledRepeatName: int64(-1)}); err == nil || !strings.Contains(err.Error(), scheduledRepeatName) {
			t.Errorf("an endless repeat with only %s gives %v", name, err)
		}
	}
}

func TestTimingOfMessagesThatGoOnce(t *testing.T) {
	const now = 1000
	for name, each := range map[string]struct {
		properties map[string]any
		ttl        time.Duration
		want       Timing
	}{
		"a repeat alone":           {map[string]any{scheduledRepeatName: int64(3)}, 0, Timing{}},
		"empty terms":              {map[string]any{scheduledCronName: "", scheduledPeriodName: int64(0), scheduledRepeatName: nil}, 0, Timing{}},
		"Artemis's time":           {map[string]any{scheduledDeliveryName: "1500"}, 0, Timing{Due: 1500}},
		"a life beyond the delay":  {map[string]any{scheduledDelayName: int64(50)}, 80 * time.Millisecond, Timing{Due: 1050, Expires: 1080}},
		"a life within the delay":  {map[string]any{scheduledDelayName: int64(50)}, 20 * time.Millisecond, Timing{Due: 1050, Expires: 1070}},
		"a life before a set time": {map[string]any{scheduledDeliveryName: int64(1050)}, 20 * time.Millisecond, Timing{Due: 1050, Expires: 1020}},
	} {
		view := viewOfProperties(t, &amqp.Message{Header: &amqp.MessageHeader{TTL: each.ttl}, ApplicationProperties: each.properties})
		if got, err := view.Timing(now); err != nil || got != each.want {
			t.Errorf("%s gives %+v, %v", name, got, err)
		}
	}
}

func TestACopyIsAMessageOfItsOwn(t *testing.T) {
	created, expiry, subject := time.UnixMilli(1000), time.UnixMilli(1500), "label"
	view := viewOfProperties(t, &amqp.Message{
		Properties:            &amqp.MessageProperties{MessageID: "ID:1", Subject: &subject, CreationTime: &created, AbsoluteExpiryTime: &expiry},
		ApplicationProperties: map[string]any{scheduledCronName: "* * * * *", scheduledDelayName: int64(1), jobIDName: "old", duplicateKeyName: "key", "own": "x"},
		Value:                 "body",
	})
	var got amqp.Message
	if err := got.UnmarshalBinary(view.AppendCopy(nil, &Copy{ID: "ID:2", JobID: view.JobID(), Arrived: 1100, Now: 9000})); err != nil {
		t.Fatal(err)
	}
	if want := map[string]any{jobIDName: "ID:1", originKeyName: "key", "own": "x"}; !reflect.DeepEqual(got.ApplicationProperties, want) {
		t.Errorf("the properties are %v", got.ApplicationProperties)
	}
	head := got.Properties
	if head.MessageID != "ID:2" || *head.Subject != subject || head.CreationTime.UnixMilli() != 9000 || head.AbsoluteExpiryTime.UnixMilli() != 9500 || got.Value != "body" {
		t.Errorf("the copy is %+v, with %v", head, got.Value)
	}
}

func TestAnnotationsScheduleAsPropertiesDo(t *testing.T) {
	const now = 1000
	for name, each := range map[string]struct {
		annotations amqp.Annotations
		properties  map[string]any
		due         int64
	}{
		"a period":                     {amqp.Annotations{deliveryPeriodName: int64(30), deliveryRepeatName: int32(2)}, nil, 1030},
		"a delay and a period":         {amqp.Annotations{deliveryDelayName: int64(5), deliveryPeriodName: int64(30)}, nil, 1005},
		"a delay and a repeat":         {amqp.Annotations{deliveryDelayName: int64(5), deliveryRepeatName: int32(2)}, nil, 1005},
		"a delivery time and a period": {amqp.Annotations{deliveryTimeName: int64(1007)}, map[string]any{scheduledPeriodName: int64(30)}, 1007},
		"a period of each sort":        {amqp.Annotations{deliveryPeriodName: int64(30)}, map[string]any{scheduledPeriodName: int64(40)}, 1040},
		"cron":                         {amqp.Annotations{deliveryCronName: "* * * * *"}, nil, 60_000},
	} {
		each.annotations["own"] = "x"
		view := viewOfProperties(t, &amqp.Message{Annotations: each.annotations, ApplicationProperties: each.properties, Value: "body"})
		if got, err := view.Timing(now); err != nil || got != (Timing{Due: each.due, Scheduled: true}) {
			t.Errorf("%s gives %+v, %v", name, got, err)
		}
		copied := view.AppendCopy(nil, &Copy{JobID: "job", Now: each.due})
		if again, err := viewOf(t, copied).Timing(each.due); err != nil || again != (Timing{}) || decode(t, copied).Annotations["own"] != "x" {
			t.Errorf("the copy of %s has the timing %+v, %v, and the annotations %v", name, again, err, decode(t, copied).Annotations)
		}
	}
	for name, value := range map[string]any{deliveryPeriodName: "1s", deliveryRepeatName: int32(-2), deliveryCronName: "0 0 30 2 *"} {
		if _, err := viewOfProperties(t, &amqp.Message{Annotations: amqp.Annotations{name: value}}).Timing(now); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s = %v gives %v", name, value, err)
		}
	}
}

func TestARoundKeepsAllButItsCronAnnotation(t *testing.T) {
	view := viewOfProperties(t, &amqp.Message{
		Annotations: amqp.Annotations{deliveryCronName: "* * * * *", deliveryDelayName: int64(5), deliveryPeriodName: int64(30), deliveryRepeatName: int32(2)},
		Properties:  &amqp.MessageProperties{MessageID: "ID:1"},
		Value:       "body",
	})
	round := viewOf(t, view.AppendRound(nil))
	if got, err := round.Schedule(); err != nil || got != (Schedule{Delay: 5, Period: 30, Repeat: 2}) || round.JobID() != "ID:1" {
		t.Errorf("the round of %q is %+v, %v", round.JobID(), got, err)
	}
}

func FuzzSchedule(f *testing.F) {
	f.Add("0 3 1 6 *", "10", int64(1000), int64(3))
	f.Add("1-5,7/2 */3 ? JAN sun", "", int64(0), int64(0))
	f.Add("", "0", int64(1), int64(-1))
	f.Fuzz(func(t *testing.T, expression, delay string, period, repeat int64) {
		const now = 1e12
		properties := map[string]any{scheduledCronName: strings.ToValidUTF8(expression, ""), scheduledPeriodName: period, scheduledRepeatName: repeat}
		if delay != "" {
			properties[scheduledDelayName] = strings.ToValidUTF8(delay, "")
		}
		view := viewOfProperties(t, &amqp.Message{ApplicationProperties: properties})
		timing, err := view.Timing(now)
		if err != nil || !timing.Scheduled {
			return
		}
		schedule, _ := view.Schedule()
		if next, _ := schedule.Next(timing.Due, timing.Due, 1); timing.Due < now || (next != 0 && next < timing.Due) {
			t.Fatalf("%+v is due at %d, and then at %d", schedule, timing.Due, next)
		}
		var copied View
		if err := copied.Reset(view.AppendCopy(nil, &Copy{JobID: "job", Now: timing.Due})); err != nil {
			t.Fatal(err)
		}
		if again, err := copied.Timing(now); err != nil || again != (Timing{}) {
			t.Fatalf("its copy has the timing %+v, %v", again, err)
		}
	})
}

func TestArtemisNamesAGroupToo(t *testing.T) {
	view := viewOfProperties(t, &amqp.Message{ApplicationProperties: map[string]any{coreGroupIDName: "g", coreGroupSequenceName: int32(-1)}})
	if group, err := view.GroupID(); err != nil || string(group) != "g" || !view.ClosesGroup() {
		t.Errorf("the group is %q, %v; closed: %v", group, err, view.ClosesGroup())
	}
	const underEveryName = "JMSXGroupID = 'g' AND AMQGroupID = 'g' AND _AMQ_GROUP_ID = 'g' AND JMSXGroupSeq = -1 AND _AMQ_GROUP_SEQUENCE = -1"
	requireMatch(t, view, underEveryName)
	requireMatch(t, viewOfProperties(t, &amqp.Message{ApplicationProperties: map[string]any{groupIDName: "g", groupSequenceName: int32(-1)}}), underEveryName)
}

func TestARoutingTypeGivesTheKindUnlessJMSDoes(t *testing.T) {
	for want, annotations := range map[DestinationKind]amqp.Annotations{
		Topic:          {routingTypeName: int8(0)},
		Queue:          {routingTypeName: int8(1)},
		Unspecified:    {routingTypeName: int8(2)},
		TemporaryQueue: {routingTypeName: int8(0), destinationKindName: int8(2)},
	} {
		if got := viewOfProperties(t, &amqp.Message{Annotations: annotations}).AskedKind(); got != want {
			t.Errorf("%v asks for the kind %d", annotations, got)
		}
	}
}

func TestAnExpiredLetterSaysWhenAsArtemisDoes(t *testing.T) {
	view := viewOfProperties(t, &amqp.Message{Annotations: amqp.Annotations{actualExpiryAnnotationName: int64(1)}, Value: "body"})
	for selector, letter := range map[string]DeadLetter{
		`_AMQ_ACTUAL_EXPIRY = 7 AND "m.x-opt-ACTUAL-EXPIRY" = 7`:         {Reason: "expired", Time: 7},
		`_AMQ_ACTUAL_EXPIRY IS NULL AND "m.x-opt-ACTUAL-EXPIRY" IS NULL`: {Reason: "rejected", Time: 7},
	} {
		changes := Changes{DeadLetter: letter}
		requireMatch(t, &Overlay{View: view, Changes: changes}, selector)
		requireMatch(t, viewOf(t, deliver(view, changes)), selector)
	}
}

func TestALetterHasItsMostTellingCause(t *testing.T) {
	view := viewOfProperties(t, &amqp.Message{Value: "body"})
	for want, letter := range map[string]DeadLetter{
		"too many tries": {Reason: "rejected", RejectCondition: "activemq:poison", RejectDescription: "too many tries"},
		"no host":        {Reason: "unroutable", RouteError: "no host"},
		"expired":        {Reason: "expired", Time: 7},
	} {
		got := decode(t, deliver(view, Changes{DeadLetter: letter})).ApplicationProperties
		if got[failureCauseName] != want || (got[actualExpiryName] == int64(7)) != (letter.Reason == "expired") {
			t.Errorf("%+v has the properties %v", letter, got)
		}
	}
}
