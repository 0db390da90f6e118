package rocketmq

import (
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestANewGroupGetsWhatItsFilterTakesOfAYoungTopic(t *testing.T) {
	broker := start(t, "")
	maker := broker.Rocket("maker")
	for index, body := range Labels("m", 6) {
		maker.Do(send(body, "TAGS="+"ABC"[index%3:][:1], "gray=dev"+"12"[index%2:][:1], "UNIQ_KEY=id-"+body))
	}
	for filter, want := range map[string][]string{
		"*": Labels("m", 6), "A || C": {"m1", "m3", "m4", "m6"}, "sql:gray is not null and gray = 'dev1'": {"m1", "m3", "m5"},
		"sql:TAGS = 'B' or UNIQ_KEY = 'id-m6'": {"m2", "m5", "m6"},
	} {
		peer := broker.Rocket("a").Join("billing", "orders", filter)
		Equal(t, "the offset", peer.Offset(orders.Request(14)), 0)
		peer.Expect(orders.Pull(0), want...)
		maker.Expect(orders.LitePull(0, filter), want...)
	}
}

func TestAPullObeysItsLimitsAndTellsWhereToGoOn(t *testing.T) {
	peer := start(t, "").Rocket("a")
	sendAll(peer, Labels("m", 5)...)
	answer := peer.Do(orders.Peek(1).With("maxMsgNums", 2))
	Equal(t, "the count", len(peer.Messages(answer)), 2)
	Equal(t, "the fields", answer.Fields, map[string]string{"nextBeginOffset": "3", "minOffset": "0", "maxOffset": "5", "suggestWhichBrokerId": "0"})
	Equal(t, "the count in one byte", len(peer.Messages(peer.Do(orders.Peek(0).With("maxMsgBytes", 1)))), 1)
	Equal(t, "at the end", peer.Start(orders.Peek(5)).Expect(19).Number("nextBeginOffset"), 5)
	Equal(t, "without a match", peer.Start(orders.Peek(0).With("subscription", "none")).Expect(20).Number("nextBeginOffset"), 5)
	peer.Start(orders.Peek(6)).Expect(21)
	peer.Start(numbered(orders, 4).Peek(0)).Expect(29, "partition 4")
}

func TestBadSQLIsRefusedWithItsReason(t *testing.T) {
	peer := start(t, "").Rocket("a")
	check := func(filter string) RocketCall {
		return peer.Start(RocketRequest(46, nil, map[string]any{"clientId": "a", "group": "billing", "subscriptionData": RocketFilter("orders", filter)}))
	}
	check("sql:a = 1").Expect(0)
	check("sql:a = = 1").Expect(23, "column 5")
	// The Go client never checks.
	peer.Join("billing", "orders", "sql:a = = 1").Start(orders.Pull(0)).Expect(23, "column 5")
	peer.Start(orders.LitePull(0, "sql:a = = 1")).Expect(23, "column 5")
}

func TestOffsetsSurviveACrashAndCanBeFoundByTime(t *testing.T) {
	broker := start(t, "")
	peer := broker.Rocket("a").Join("billing", "orders", "*")
	sendAll(peer, "m1", "m2")
	between := peer.Expect(orders.Pull(1), "m2")[0].StoreTime + 1
	time.Sleep(time.Until(time.UnixMilli(between)))
	sendAll(peer, "m3")
	peer.Do(RocketSend("orders", 1, "other"))
	peer.Expect(orders.Pull(2).With("sysFlag", 3).With("commitOffset", 2), "m3")
	peer.Tell(numbered(orders, 1).Commit(1))
	peer.Do(RocketRequest(35, RocketFields{"clientID": "a", "consumerGroup": "billing"}, nil))

	broker.Restart()
	peer = broker.Rocket("a")
	var got []int
	search := orders.Request(29).With("timestamp", between)
	for _, request := range []RocketFrame{
		orders.Request(14), numbered(orders, 1).Request(14), orders.Request(31), orders.Request(30), search, search.With("timestamp", between-1).With("boundaryType", "UPPER"),
	} {
		got = append(got, peer.Offset(request))
	}
	Equal(t, "the offsets", got, []int{2, 1, 0, 3, 2, 1})
}

func TestWhereANewGroupStartsOnceATopicHasDroppedMessages(t *testing.T) {
	broker := start(t, Policy("orders", "retain = '1h'", "retain_messages = 2"))
	peer := broker.Rocket("a")
	sendAll(peer, Labels("m", 5)...)
	Eventually(t, func() error {
		if peer.Offset(orders.Request(31)) != 3 {
			return errNotYet
		}
		return nil
	})
	query := func(group, from string) RocketCall {
		consumer := PushConsumer(group, "orders", "*")
		consumer.From = from
		peer.Do(peer.Heartbeat(consumer))
		return peer.Start(orders.Request(14).With("consumerGroup", group))
	}
	peer.Start(orders.Request(14)).Expect(22)
	Equal(t, "by default", query("last", "CONSUME_FROM_LAST_OFFSET").Expect(0).Number("offset"), 5)
	Equal(t, "from the first", query("first", "CONSUME_FROM_FIRST_OFFSET").Expect(0).Number("offset"), 3)
	query("billing", "CONSUME_FROM_TIMESTAMP").Expect(22)
	peer.Expect(orders.Pull(4), "m5")
	Equal(t, "after the first pull", peer.Offset(orders.Request(14)), 4)
}

func TestABroadcastingConsumerLeavesNoCursor(t *testing.T) {
	peer := start(t, "").Rocket("a")
	consumer := PushConsumer("billing", "orders", "*")
	consumer.Model = "BROADCASTING"
	peer.Do(peer.Heartbeat(consumer))
	sendAll(peer, "m1", "m2")
	peer.Expect(orders.Pull(1).With("sysFlag", 3).With("commitOffset", 1), "m2")
	peer.Start(orders.Request(14).With("setZeroIfNotFound", false)).Expect(22)
}

func TestAMessageThatAPullCannotCarryBecomesADeadLetterAndBlocksNothing(t *testing.T) {
	broker := start(t, Policy("orders", "retain = '1h'", "partitions = 1"))
	peer := broker.Rocket("a").Join("billing", "orders", "*")
	amqp := broker.Connect()
	fits := Size(16<<20 - 64<<10).Message("fits")
	amqp.Sender("topic://orders").Send(
		Small.Message("separator", Property("odd", "a\x02b")),
		Size(64<<10).Message("properties", Property("long", strings.Repeat("p", 32<<10))),
		Size(16<<20).Message("body"),
		Small.Message("expired", TimeToLive(time.Millisecond)),
		fits,
	)
	peer.Do(send("last"))
	peer.Expect(orders.Pull(0), string(fits.GetData()), "last")
	peer.Expect(orders.Pull(0), string(fits.GetData()), "last")
	dead := amqp.Receiver("DLQ")
	for _, each := range [][2]string{{"separator", "odd"}, {"properties", "32767"}, {"body", "its body"}} {
		reason, _ := dead.Expect(each[0]).ApplicationProperties["TOWLINE_REJECT_DESCRIPTION"].(string)
		Mentions(t, reason, each[1])
	}
	dead.ExpectNothing()
}

func TestADamagedMessageIsPassedOver(t *testing.T) {
	broker := start(t, "")
	broker.ExpectErrors("damaged")
	sendAll(broker.Rocket("a"), string(Body("large", 1<<20)), "sound")
	broker.Stop()
	Corrupt(t, broker.Files("*.blob")[0], 900_000)
	broker.Start()
	peer := broker.Rocket("a")
	peer.Expect(orders.Peek(0), "sound")
	peer.Expect(orders.Peek(0), "sound")
	Mentions(t, broker.Log(), "set a damaged message aside")
}

func TestABrokerThatStopsAnswersThePullsThatWait(t *testing.T) {
	broker := start(t, "")
	peer := broker.Rocket("a")
	waiting := peer.Start(orders.LitePull(0, "*"))
	peer.Offset(orders.Request(30))
	broker.Stop()
	waiting.Expect(14, "stopping")
}
