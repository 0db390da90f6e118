//go:build interop

package rocketmq

import (
	"crypto/rand"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

const grayFilter = "gray is not null and gray = 'dev1'"

// This test starts the JVMs, one by one and before all other tests. Among those, loading the client would take longer
// than the three seconds for which it waits for its first answer.
func TestANewGroupGetsTheGrayMessagesOfAProducerThatHasExited(t *testing.T) {
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			broker := Start(t, "")
			sendGray(t, c, broker)
			app := c.application(t)
			consumer := app.consumer(settings{Server: broker.Address, SQL: grayFilter})
			consumer.expect("m0", "m2", "m4", "m6", "m8")
			app.producer(at(broker)).insist(order("for nobody"))
			t.Parallel()
			consumer.finish(broker, billingOfOrders)
		})
	}
}

func sendGray(t *testing.T, c *client, broker *Broker) {
	if c.isJava() {
		output, err := javaCommand(Context(t), t, "java", "classpath-"+c.version, "GrayProducer", broker.Address).CombinedOutput()
		if err != nil || strings.Count(string(output), "SEND_OK") != 10 {
			t.Fatalf("the producer: %v\n%s", err, output)
		}
		return
	}
	producer := c.application(t).producer(at(broker))
	producer.do("sync", ordersOf([]string{"m0", "m2", "m4", "m6", "m8"}, "gray", "dev1")...)
	producer.do("sync", ordersOf([]string{"m1", "m3", "m5", "m7", "m9"})...)
	producer.stop()
}

func TestEveryKindOfSendArrivesAsItWasSent(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		// The topic does not exist yet.
		consumer, producer := app.consumer(at(broker)), app.producer(at(broker))
		full := order("grüße", "TAGS", "paid", "KEYS", "k1 k2", "colour", "grün")
		full.Flag = 7
		// The clients compress both. The second is a large message even then.
		compressed, large := strings.Repeat("tea ", 5000), randomText(600<<10)
		place := producer.do("sync", full, order(compressed), order(large))[0]
		producer.do("async", order("async"))
		producer.do("oneway", order("oneway"))
		batch := producer.do("batch", order("b0", "TAGS", "first"), order("b1"), order("b2", "TAGS", "last"))[0]

		got := consumer.expect("grüße", compressed, large, "async", "oneway", "b0", "b1", "b2")
		first := got["grüße"]
		for name, value := range full.Properties {
			Equal(t, name, first.Properties[name], value)
		}
		Equal(t, "the topic, flag, id and place", []any{first.Topic, first.Flag, first.ID, first.Queue, first.Offset}, []any{orders, 7, place.ID, place.Queue, place.Offset})
		for index, tag := range []string{"first", "", "last"} {
			entry := got["b"+strconv.Itoa(index)]
			Equal(t, "an entry of the batch", []any{entry.Properties["TAGS"], entry.Queue, entry.Offset}, []any{tag, batch.Queue, batch.Offset + int64(index)})
		}

		producer.do("twice", order("again"))
		one, other := consumer.next(), consumer.next()
		Equal(t, "one object, sent twice", []string{one.Body, other.Body, one.ID}, []string{"again", "again", other.ID})
	})
}

func randomText(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestADelayedMessageComesNoEarlierAndHoldsNothingBack(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		consumer, producer := app.consumer(at(broker)), app.producer(at(broker))
		producer.do("sync", ordersOf(Labels("in two hours", partitions), "DELAY", "18")...)
		for _, name := range []string{"DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS"} {
			began := time.Now()
			second := map[string]int64{"DELAY": 1, "TIMER_DELAY_SEC": 1, "TIMER_DELAY_MS": 1000, "TIMER_DELIVER_MS": began.UnixMilli() + 1000}
			producer.do("sync", order(name, name, strconv.FormatInt(second[name], 10)))
			consumer.expect(name)
			NotBefore(t, began, time.Second)
		}
	})
}

func TestARequestGetsItsReply(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker := Start(t, "")
		consumer := c.application(t).consumer(settings{Server: broker.Address, Replies: true})
		// Each client asks the next, so that their forms of a reply meet.
		requester := c.neighbour().application(t).producer(at(broker))
		long := randomText(10 << 10)
		Equal(t, "the replies", bodiesOf(requester.do("request", order("tea"), order(long))), []string{"re: tea", "re: " + long})
		consumer.expect("tea", long)
	})
}
