package suite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// churn plays all the consumers of a queue from one goroutine, so that it knows
// at each delivery what every live consumer has unsettled.
type churn struct {
	t      *testing.T
	random *rand.Rand
	// exclusive allows a group one unsettled message, not one consumer's many.
	exclusive bool
	consumers []*churner
	// finished is how many of each group's messages have been accepted.
	finished map[string]int
	left     int
}

type churner struct {
	*Receiver
	unsettled []*amqp.Message
}

func place(message *amqp.Message) (group string, number int) {
	return message.ApplicationProperties["group"].(string), int(message.ApplicationProperties["number"].(int64))
}

// receive checks each message that has arrived.
func (c *churn) receive(consumer *churner) {
	for message := consumer.Link.Prefetched(); message != nil; message = consumer.Link.Prefetched() {
		group, number := place(message)
		want := c.finished[group]
		for _, holder := range c.consumers {
			for _, held := range holder.unsettled {
				if other, _ := place(held); other == group && (holder != consumer || c.exclusive) {
					c.t.Fatalf("message %d of %s came while %s is unsettled", number, group, *held.Properties.Subject)
				} else if other == group {
					want++
				}
			}
		}
		Equal(c.t, "the next message of "+group, number, want)
		consumer.unsettled = append(consumer.unsettled, message)
	}
}

// work accepts some of a consumer's oldest messages.
func (c *churn) work(consumer *churner) (count int) {
	count = c.random.IntN(len(consumer.unsettled) + 1)
	for _, message := range consumer.unsettled[:count] {
		Check(c.t, consumer.Link.AcceptMessage(c.t.Context(), message))
		group, _ := place(message)
		c.finished[group]++
		c.left--
	}
	consumer.unsettled = consumer.unsettled[count:]
	return count
}

func (c *churn) change(s scene) {
	if len(c.consumers) < 2 || (len(c.consumers) < 5 && c.random.IntN(2) == 0) {
		c.consumers = append(c.consumers, &churner{Receiver: s.consumer(Prefetch(20))})
		return
	}
	index := c.random.IntN(len(c.consumers))
	leaving := c.consumers[index]
	c.consumers = slices.Delete(c.consumers, index, index+1)
	if c.random.IntN(2) == 0 {
		leaving.Peer.Close()
		return
	}
	// A crash could lose acknowledgements, whose messages would rightly come again.
	leaving.Peer.RoundTrip()
	leaving.Peer.Crash()
}

func runChurn(t *testing.T, s scene, ordered bool) {
	const groups, each, changeEvery = 50, 40, 50
	c := &churn{t: t, random: rand.New(rand.NewPCG(1, 2)), exclusive: ordered, finished: map[string]int{}, left: groups * each}
	var messages []*amqp.Message
	for number := range each {
		for _, group := range Labels("g", groups) {
			options := []Option{Property("group", group), Property("number", int64(number)), Group(group)}
			if ordered {
				options[2] = Ordering(group)
			} else if c.random.IntN(15) == 0 {
				options = append(options, ClosesGroup)
			}
			messages = append(messages, Size(0).Message(fmt.Sprint(group, ".", number), options...))
		}
	}
	s.send(messages...)

	for progress, nextChange := time.Now(), c.left; c.left > 0; {
		if c.left <= nextChange {
			c.change(s)
			nextChange = c.left - changeEvery
		}
		accepted := 0
		for _, consumer := range c.consumers {
			c.receive(consumer)
			accepted += c.work(consumer)
		}
		if accepted > 0 {
			progress = time.Now()
		} else if time.Sleep(time.Millisecond); time.Since(progress) > Patience {
			t.Fatalf("%d messages never came: %+v", c.left, s.Queue(s.queue))
		}
	}
	s.AwaitRemoved(s.queue, "acknowledged", groups*each)
}

func TestGroupsStayInOrderAndAtOneConsumerThroughChurn(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"exact":       "",
		"rebalancing": "group_rebalance = true",
		"hashed":      "max_exact_groups = 5\ngroup_buckets = 7\ngroup_rebalance = true",
		"ordering":    "",
	} {
		t.Run(name, func(t *testing.T) {
			queueAndSubscription(t, policy("max_deliveries = 0", settings), func(t *testing.T, s scene) { runChurn(t, s, name == "ordering") })
		})
	}
}
