package rocketmqfront

import (
	"fmt"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/pipetest"
	"github.com/towline-mq/towline/test/harness"
)

func producersHeartbeat(groups ...string) harness.RocketFrame {
	var producers []map[string]string
	for _, each := range groups {
		producers = append(producers, map[string]string{"groupName": each})
	}
	return harness.RocketRequest(34, nil, map[string]any{"clientID": "p", "producerDataSet": producers})
}

func TestAHalfMessageIsCheckedWithWhicheverProducerOfItsGroupIsThere(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		first := b.peer("a")
		first.Do(harness.RocketHalf("orders", "m", "UNIQ_KEY=k"))
		pass(5900 * time.Millisecond)
		harness.Equal(t, "an early check", first.HasRequest(), false)
		pass(1200 * time.Millisecond)
		harness.Equal(t, "a check in time", first.HasRequest(), true)
		check := first.NextRequest()
		stored := first.Messages(check)[0]
		harness.Equal(t, "the check", []any{check.Code, check.Fields["msgId"], stored.Topic, stored.Body, stored.Properties["PGROUP"]}, []any{39, "k", "orders", "m", "makers"})

		first.Do(harness.RocketRequest(35, harness.RocketFields{"producerGroup": "makers"}, nil))
		second := b.peer("b")
		second.Do(producersHeartbeat("others"))
		pass(time.Minute)
		harness.Equal(t, "a check outside the group", first.HasRequest() || second.HasRequest(), false)
		second.Do(producersHeartbeat("makers"))
		second.Do(second.NextRequest().Decision(harness.RocketCommit))
		second.Expect(orders.Peek(0), "m")
		pass(time.Minute)
		harness.Equal(t, "a check after the commit", second.HasRequest(), false)
	})
}

func request(client, correlation string) harness.RocketFrame {
	sent := send("tea", "REPLY_TO_CLIENT="+client, "CORRELATION_ID="+correlation, "TTL=3000")
	sent.Version = 479
	return sent
}

func TestAnImpatientClientsRequestIsAnsweredOnlyAfterItsReplyOrItsTime(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		requester, replier := b.peer("a"), b.peer("b")
		requester.Do(requester.Heartbeat())
		replied, ignored := requester.Start(request("a", "1")), requester.Start(request("a", "2"))
		requester.Do(request("another client", "3"))
		replier.Do(harness.RocketReply("a", "1", "re"))
		push := requester.NextRequest()
		pass(time.Second)
		harness.Equal(t, "early", replied.IsAnswered() || ignored.IsAnswered(), false)
		requester.Write(harness.RocketFrame{Opaque: push.Opaque, Flag: 1}.Encode())
		pass(time.Second)
		harness.Equal(t, "after the reply", []bool{replied.IsAnswered(), ignored.IsAnswered()}, []bool{true, false})
		harness.Equal(t, "the offset", ignored.Expect(0).Number("queueOffset"), 1)

		pass(tickInterval)
		replier.Do(harness.RocketReply("another client", "3", "late"))
		pass(time.Second)
		harness.Equal(t, "a late reply", requester.HasRequest(), false)
	})
}

func TestProducerGroupsAndOpenRequestsAreCharged(t *testing.T) {
	var groups []string
	for index := range 10_000 {
		groups = append(groups, fmt.Sprint("group-", index))
	}
	runPiped(t, pipetest.Options{Memory: 1 << 30}, func(t *testing.T, b piped) {
		socket := b.unheeding()
		write(t, socket, request("a", "first"))
		pass(time.Second)
		budgettest.Compare(t, b.Memory, budget.Links, func() {
			write(t, socket, producersHeartbeat(groups...))
			pass(time.Second)
		})
		budgettest.Compare(t, b.Memory, budget.Links, func() {
			for _, each := range groups {
				// The send is refused, so that only its request stays.
				write(t, socket, send("tea", "REPLY_TO_CLIENT=a", "CORRELATION_ID="+each, "TTL=600000", "JMSPriority=high"))
			}
			pass(time.Second)
		})
	})
}

func TestAConsumerThatCommitsWithoutPullingIsMadeToTakeItsQueuesAgain(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		stalled, pulling := b.peer("a").Join("billing", "orders", "*"), b.peer("b").Join("billing", "orders", "*")
		pulling.Start(numbered(1).Pull(0))
		stalled.Start(numbered(2).Pull(0))
		stalled.Do(orders.Commit(0))
		harness.Equal(t, "the members, while it may still repeat its pulls", stalled.Members("billing"), []string{"a", "b"})
		pass(retryTime)
		pulling.Do(numbered(1).Commit(0))
		stalled.Do(orders.Commit(0))
		harness.Equal(t, "the members for the other", pulling.Members("billing"), []string{"a", "b"})
		stalled.AwaitMembers("billing", nobody)
		stalled.AwaitMembers("billing", "a", "b")

		// One whose commit comes before its heartbeat is left out from that heartbeat on.
		returned := b.peer("c")
		returned.Do(orders.Commit(0))
		harness.Equal(t, "the members at first", returned.Join("billing", "orders", "*").Members("billing"), []string{nobody})
		returned.AwaitMembers("billing", "a", "b", "c")
	})
}
