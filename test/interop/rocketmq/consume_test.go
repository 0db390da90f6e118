//go:build interop

package rocketmq

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestEachGroupGetsWhatItsFilterTakes(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		byTag := app.consumer(settings{Server: broker.Address, Tags: "paid || sent"})
		bySQL := app.consumer(settings{Server: broker.Address, Group: "audit", SQL: "TAGS in ('new', 'paid') and amount between 10 and 99"})
		app.producer(at(broker)).do("sync", order("untagged", "amount", "50"), order("new", "TAGS", "new", "amount", "10"),
			order("paid", "TAGS", "paid", "amount", "100"), order("sent", "TAGS", "sent", "amount", "50"))
		byTag.expect("paid", "sent")
		bySQL.expect("new")
		bySQL.finish(broker, orders+"::audit")
		byTag.finish(broker, billingOfOrders)
	})
}

// The Go client never asks whether its filter is sound.
func TestBadSQLFailsTheStartWithItsReason(t *testing.T) {
	withJava(t, func(t *testing.T, c *client) {
		broker := Start(t, "")
		_, err := c.application(t).tryStart("push", settings{Server: broker.Address, Group: billing, Topic: orders, SQL: "gray = 'dev1"})
		Mentions(t, fmt.Sprint(err), "MQClientException", "column 8")
	})
}

func TestAGroupSharesItsPartitionsOutAsMembersComeAndGo(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		first, producer := app.consumer(at(broker)), app.producer(at(broker))
		producer.do("sync", ordersOf(Labels("alone", partitions))...)
		first.expect(Labels("alone", partitions)...)

		other := c.application(t)
		second := other.consumer(at(broker))
		began := time.Now()
		for round := 0; ; round++ {
			shares := sharesOf(t, producer, Labels(fmt.Sprint("shared", round, "-"), partitions), first, second)
			if slices.Equal(shares, []int{2, 2}) {
				break
			}
			if time.Since(began) > Patience {
				t.Fatalf("the members get %v of the partitions", shares)
			}
		}
		t.Log("the join took", time.Since(began))

		began = time.Now()
		second.stop()
		if !c.isJava() {
			other.driver.stop()
		}
		producer.do("sync", ordersOf(Labels("left", partitions))...)
		first.await(Labels("left", partitions)...)
		t.Log("the leave took", time.Since(began))
	})
}

// sharesOf sends one message to each partition, and returns how many each member gets.
func sharesOf(t *testing.T, producer *actor, bodies []string, members ...*actor) []int {
	producer.do("sync", ordersOf(bodies)...)
	shares, missing := make([]int, len(members)), slices.Clone(bodies)
	Eventually(t, func() error {
		for index, member := range members {
			got := slices.DeleteFunc(bodiesOf(member.taken()), func(body string) bool { return !slices.Contains(bodies, body) })
			shares[index] += len(got)
			missing = slices.DeleteFunc(missing, func(body string) bool { return slices.Contains(got, body) })
		}
		if len(missing) > 0 {
			return fmt.Errorf("no member has got %q", missing)
		}
		return nil
	})
	return shares
}

func TestAnOrderlyConsumerKeepsEachKeysOrderThroughAFailure(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		const keys, steps = 5, 6
		broker, app := Start(t, ""), c.application(t)
		orderly := settings{Server: broker.Address, Orderly: true}
		producer, want := app.producer(orderly), map[string][]string{}
		for index := range keys * steps {
			key, step := "order"+strconv.Itoa(index%keys), strconv.Itoa(index/keys)
			next := order(step, "order", key)
			want[key] = append(want[key], step)
			if index == keys {
				next.Properties["failures"] = "1"
				want[key] = append(want[key], step)
			}
			producer.do("keyed", next)
		}
		consumer, got := app.consumer(orderly), map[string][]string{}
		for range keys*steps + 1 {
			next := consumer.next()
			got[next.Properties["order"]] = append(got[next.Properties["order"]], next.Body)
		}
		Equal(t, "the steps of each order", got, want)
	})
}

func TestEveryBroadcastingConsumerGetsEachMessage(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker := Start(t, "")
		producer := c.application(t).producer(at(broker))
		producer.do("sync", order("before"))
		var consumers []*actor
		for _, instance := range []string{"one", "other"} {
			consumers = append(consumers, c.application(t).consumer(settings{Server: broker.Address, Broadcasts: true, Instance: instance}))
		}
		// Each starts at the end that it finds, at a time of its own.
		heard := []map[int]bool{{}, {}}
		Eventually(t, func() error {
			producer.do("sync", order("probe"))
			for index, each := range consumers {
				for _, got := range each.taken() {
					Equal(t, "the message", got.Body, "probe")
					heard[index][got.Queue] = true
				}
			}
			if len(heard[0])+len(heard[1]) < 2*partitions {
				return errors.New("a consumer does not read every partition")
			}
			return nil
		})
		producer.do("sync", ordersOf(Labels("m", 8))...)
		for _, each := range consumers {
			each.await(Labels("m", 8)...)
		}
	})
}

func TestAFailedMessageIsRetriedAndThenBecomesADeadLetter(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		consumer := app.consumer(settings{Server: broker.Address, MaxRetries: 2, Tags: "paid"})
		sent := app.producer(at(broker)).do("sync", order("flaky", "failures", "1", "TAGS", "paid"), order("poison", "failures", "99", "TAGS", "paid"))
		attempts := map[string][]int{}
		for range 5 {
			next := consumer.next()
			Equal(t, "the topic and the tag", []string{next.Topic, next.Properties["TAGS"]}, []string{orders, "paid"})
			attempts[next.Body] = append(attempts[next.Body], next.Retries)
		}
		Equal(t, "the attempts", attempts, map[string][]int{"flaky": {0, 1}, "poison": {0, 1, 2}})
		letter := app.consumer(settings{Server: broker.Address, Group: "support", Topic: "%DLQ%" + billing}).next()
		Equal(t, "the dead letter", []string{letter.Body, letter.ID, letter.Properties["RETRY_TOPIC"]}, []string{"poison", sent[1].ID, orders})
		Equal(t, "later attempts", consumer.taken(), nil)
	})
}

// pollFor polls until so many messages have come.
func (a *actor) pollFor(count int) (notes []note) {
	a.t.Helper()
	Eventually(a.t, func() error {
		notes = append(notes, a.do("poll")...)
		if len(notes) < count {
			return fmt.Errorf("only %q have come", bodiesOf(notes))
		}
		return nil
	})
	return notes
}

func TestALitePullConsumerCommitsAndSeeks(t *testing.T) {
	withJava(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		producer, bodies := app.producer(at(broker)), Labels("m", 6)
		producer.do("keyed", ordersOf(bodies[:3], "order", "7")...)
		// Times are whole milliseconds, and the next message must have one of its own.
		time.Sleep(2 * time.Millisecond)
		producer.do("keyed", ordersOf(bodies[3:], "order", "7")...)

		subscriber := app.puller(at(broker))
		all := subscriber.pollFor(6)
		Equal(t, "the messages", bodiesOf(all), bodies)
		subscriber.do("commit")

		assigned := app.puller(settings{Server: broker.Address, Group: "audit", Assigns: true})
		Equal(t, "the messages", bodiesOf(assigned.pollFor(6)), bodies)
		assigned.do("seek", note{Queue: all[0].Queue, Offset: 1})
		Equal(t, "those from an offset", bodiesOf(assigned.pollFor(5)), bodies[1:])
		assigned.do("seek", note{Queue: all[0].Queue, Time: all[3].Time})
		Equal(t, "those from a time", bodiesOf(assigned.pollFor(3)), bodies[3:])
		broker.AwaitDepth(billingOfOrders, 0)
	})
}
