package behaviour

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// yearly is never due within a test.
var yearly = property("AMQ_SCHEDULED_CRON", fmt.Sprintf("0 3 1 %d *", time.Now().AddDate(0, 6, 0).Month()))

// repeated asks for 1+times copies, or with -1 for no end.
func repeated(times int, period time.Duration) messageOption {
	return func(m *message) {
		property("AMQ_SCHEDULED_REPEAT", strconv.Itoa(times))(m)
		property("AMQ_SCHEDULED_PERIOD", strconv.FormatInt(period.Milliseconds(), 10))(m)
	}
}

type listedSchedule struct {
	ID, Kind, Destination, Cron string
	Fired                       int
}

func (s scene) schedules() (all []listedSchedule) {
	s.t.Helper()
	// Each page has one, so that every list tries the paging.
	for after := ""; ; {
		var page struct {
			Items []listedSchedule
			Next  string
		}
		_, body := s.HTTP(http.MethodGet, "/api/v1/schedules?limit=1&after="+url.QueryEscape(after))
		Check(s.t, json.Unmarshal([]byte(body), &page))
		all = append(all, page.Items...)
		after = page.Next
		if after == "" {
			return all
		}
	}
}

func (s scene) awaitNoSchedules() {
	s.t.Helper()
	Eventually(s.t, func() error {
		if left := s.schedules(); len(left) > 0 {
			return fmt.Errorf("the schedules are %+v", left)
		}
		return nil
	})
}

func TestRepeatedMessageComesOnceMoreThanItsRepeat(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		reader, began := s.subscribe(work), time.Now()
		tick := s.message("tick", repeated(3, shortWait/4), keyed("key"), inGroup("group"))
		s.send(work, tick, tick)
		for range 4 {
			each := reader.expect("tick").first()
			Equal(t, "the group", each.group, "group")
			Equal(t, "the period", each.properties["AMQ_SCHEDULED_PERIOD"], nil)
			Equal(t, "whether it has a job id", each.properties["scheduledJobId"] != nil, true)
			each.acknowledge()
		}
		NotBefore(t, began, shortWait)
		s.awaitNoSchedules()
		s.send(work, s.message("next"))
		reader.consume("next")
		reader.close()
		s.AwaitNoFiles("*.blob")
	})
}

func TestDelayedMessageIsNotDelayedAgainWhenItIsSentOn(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		s.send(work, s.message("soon", property("AMQ_SCHEDULED_DELAY", "1")))
		Equal(t, "the delay", s.subscribe(work).expect("soon").properties["AMQ_SCHEDULED_DELAY"], nil)
	})
}

func TestArtemisDeliveryTimeHoldsAMessage(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		began := time.Now()
		s.send(work, s.message("later", property("_AMQ_SCHED_DELIVERY", strconv.FormatInt(began.Add(shortWait).UnixMilli()+1, 10))))
		s.subscribe(work).consume("later")
		NotBefore(t, began, shortWait)
	})
}

func TestCopiesShareOneLargeBodyThroughARestartAndABackup(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, "")).sized(largeBody)
		s.send(work, s.message("big", repeated(2, time.Millisecond)), s.message("yearly", yearly))
		s.AwaitDepth("work", 3)
		s.Restart()
		Equal(t, "the bodies' files", len(s.Files("*.blob")), 2)

		file, data := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
		_, err := s.Run("backup", file)
		Check(t, err)
		Check(t, Command(t, "restore", file, "--data", data).Run())
		verdict, err := Command(t, "store", "verify", "--data", data).Output()
		Check(t, err)
		Mentions(t, string(verdict), "No damage", "4 messages")
		restored := s.at(New(t, data, ""))
		restored.Start()
		restored.subscribe(work).consume("big", "big", "big")
		Equal(t, "the restored schedules", restored.schedules(), s.schedules())
	})
}

func TestEachCopyGoesToTheSubscribersOfItsTime(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		news := topic("news")
		s.send(news, s.message("tick", repeated(-1, 20*time.Millisecond), tagged("wanted")))
		s.subscribe(news, selecting("TAGS = 'wanted' AND scheduledJobId IS NOT NULL")).consume("tick", "tick")
		Equal(t, "the kind", s.schedules()[0].Kind, "topic")
	})
}

func TestScheduleInATransactionStartsOnlyIfThatCommits(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		sender := s.connect()
		sender.begin()
		sender.send(work, s.message("undone", repeated(1, time.Millisecond)))
		sender.rollback()
		sender.begin()
		sender.send(work, s.message("done", repeated(1, time.Millisecond)))
		sender.commit()
		s.awaitNoSchedules()
		s.send(work, s.message("next"))
		s.subscribe(work).consume("done", "done", "next")
	}, transactions)
}

func TestOperatorListsAndDeletesSchedules(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, ""))
		s.send(work, s.message("one", yearly), s.message("two", yearly))
		s.send(topic("news"), s.message("three", yearly))
		s.Restart()
		listed := s.schedules()
		Equal(t, "the schedules", len(listed), 3)
		Equal(t, "the depth", s.Queue("work").Depth, 0)
		operate := func(arguments ...string) string {
			output, err := s.Run(arguments...)
			Check(t, err)
			return output
		}
		Mentions(t, operate("schedule", "list"), listed[0].ID, listed[0].Cron, "news")
		Mentions(t, operate("why", "work"), "Schedule "+listed[0].ID, "of 2")
		_, metrics := s.HTTP(http.MethodGet, "/metrics")
		Mentions(t, metrics, "towline_schedules 3")

		Mentions(t, operate("schedule", "delete", listed[0].ID, "--yes"), "1 schedule")
		_, err := s.Run("schedule", "delete", listed[0].ID, "--yes")
		Fails(t, err, "no schedule")
		s.Kill()
		s.Start()
		Equal(t, "the schedules that are left", s.schedules(), listed[1:])
	})
}

func TestBadScheduleIsRefusedByName(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, ""))
		for name, value := range map[string]string{
			"AMQ_SCHEDULED_CRON": "every day", "AMQ_SCHEDULED_PERIOD": "1s", "AMQ_SCHEDULED_REPEAT": "-2", "AMQ_SCHEDULER_ACTION": "REMOVEALL",
		} {
			Fails(t, s.connect().trySend(work, s.message("bad", property(name, value))), name)
		}
	})
}

func TestCopiesCrossARoute(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		site, hub := startRoute(t)
		from, to := s.at(site).sized(largeBody), s.at(hub).sized(largeBody)
		for _, address := range []destination{work, topic("news")} {
			reader := to.subscribe(address)
			from.send(address, from.message("tick", repeated(2, time.Millisecond), keyed("key")))
			from.awaitNoSchedules()
			from.send(address, from.message("next"))
			reader.consume("tick", "tick", "tick", "next")
		}
	})
}

func TestScheduleGoesOnUnderANewLeader(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		cluster := StartCluster(t, "")
		leader, followers := cluster.Roles()
		s = s.at(followers[0].Broker).sized(largeBody)
		// A new cluster takes schedules once it has its format.
		Eventually(t, func() error { return s.connect().trySend(work, s.message("tick", repeated(3, shortWait))) })
		s.at(leader.Broker).Await("work", func(queue Destination) bool { return queue.Depth > 0 })
		leader.Kill()
		s.at(cluster.Leader().Broker).awaitNoSchedules()
		s.send(work, s.message("next"))
		s.subscribe(work).consume("tick", "tick", "tick", "tick", "next")
	})
}

func TestSchedulesHaveTheRightsOfTheirDestination(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		rights := Role("ann", "send = '#'", "create = '#'", "browse = 'seen'", "manage = 'managed'")
		s = s.at(Start(t, User(t, "ann")+rights))
		sender := s.connectAs(ann)
		for _, name := range []string{"hidden", "seen", "managed"} {
			sender.send(queue(name), s.message("m", yearly))
		}
		operate := func(arguments ...string) (string, error) {
			address := url.URL{Scheme: "http", User: url.UserPassword(ann.user, ann.password), Host: s.HTTPAddress}
			output, err := Command(t, append(arguments, "--url", address.String())...).CombinedOutput()
			if err != nil {
				err = fmt.Errorf("%w: %s", err, output)
			}
			return string(output), err
		}
		var listed []listedSchedule
		output, err := operate("schedule", "list", "--json")
		Check(t, err)
		for line := range strings.Lines(output) {
			listed = append(listed, listedSchedule{})
			Check(t, json.Unmarshal([]byte(line), &listed[len(listed)-1]))
		}
		Equal(t, "the schedules", len(listed), 2)
		_, err = operate("schedule", "delete", listed[0].ID, "--yes")
		Check(t, err)
		_, err = operate("schedule", "delete", listed[1].ID, "--yes")
		Fails(t, err, "needs manage", "seen")
	})
}
