package openwirefront_test

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/openwire"
)

func TestAReplayedResponseIsNoError(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.reconnect()
		c.write(openwire.Append(nil, &openwire.Response{}))
		c.do(&openwire.SessionInfo{Session: c.producer.SessionID()})
	})
}

func TestASubscriberIsStillRemindedAfterWhatAFailoverMakesItAcknowledge(t *testing.T) {
	for name, ackOf := range map[string]func(openwire.MessageID) *openwire.MessageAck{
		"a duplicate": func(id openwire.MessageID) *openwire.MessageAck {
			cause := openwire.Exception{Class: "java.lang.Throwable", Text: "Suppressing duplicate delivery on connection"}
			return &openwire.MessageAck{AckType: openwire.AckPoison, First: id, Last: id, Count: 1, PoisonCause: cause}
		},
		"a message of the last socket": func(id openwire.MessageID) *openwire.MessageAck {
			id.BrokerSequence = 1
			return &openwire.MessageAck{AckType: openwire.AckStandard, First: id, Last: id, Count: 1}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withPipes(t, func(b *pipedBroker) {
				news := openwire.Destination{Kind: openwire.TypeTopic, Name: "news"}
				sender, c := b.connect(0), b.connect(0)
				c.do(&openwire.ConsumerInfo{Consumer: c.consumer, Destination: news, Prefetch: 10})
				for range 2 {
					sent := sender.message(openwire.TypeBytesMessage, []byte("step"))
					sent.Destination, sent.Properties = news, openwire.AppendMap(nil, map[string]any{"JBM_ORDERING_GROUP_ID": "a"})
					sender.do(sent)
				}
				ack := ackOf(expect[*openwire.MessageDispatch](c).Message.ID)
				ack.Consumer = c.consumer
				c.write(openwire.Append(nil, ack))
				expect[*openwire.MessageDispatch](c)

				_ = c.socket.SetReadDeadline(time.Now().Add(time.Second))
				if probe := expect[*openwire.MessageDispatch](c).Message; probe.Expiration != 1 {
					t.Errorf("got %+v, and not a probe", probe)
				}
			})
		})
	}
}

// endWithCopy sends the end of a transaction that has acknowledged a message from an earlier socket.
func (c *pipedClient) endWithCopy(kept openwire.MessageID, number int64, end openwire.TransactionOperation) {
	kept.BrokerSequence = 1
	c.endWithRange(kept, kept, 1, number, end)
}

func (c *pipedClient) endWithRange(first, last openwire.MessageID, count int32, number int64, end openwire.TransactionOperation) {
	id := openwire.TransactionID{Kind: openwire.TypeLocalTransactionID, Value: number}
	c.do(&openwire.TransactionInfo{Transaction: id, Operation: openwire.Begin})
	c.do(&openwire.MessageAck{Consumer: c.consumer, AckType: openwire.AckStandard, Transaction: id, First: first, Last: last, Count: count})
	c.write(c.frameOf(&openwire.TransactionInfo{Transaction: id, Operation: end}))
}

func TestAStaleCopyCostsTheConnectionOnlyAtALaterCommit(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		c := b.reconnect().subscribe()
		kept := openwire.MessageID{Producer: c.producer, Sequence: 1}
		c.endWithCopy(kept, 1, openwire.CommitOnePhase)
		c.expectRefusal("had returned to their queue")

		time.Sleep(time.Second)
		c.endWithCopy(kept, 2, openwire.Rollback)
		expect[*openwire.Response](c)

		c.endWithCopy(kept, 3, openwire.CommitOnePhase)
		c.expectDropped()
	})
}

func TestOnlyAMessageOfAGroupComesUnderANewIDAfterAFailover(t *testing.T) {
	for _, group := range []string{"", "a"} {
		withPipes(t, func(b *pipedBroker) {
			sender := b.connect(0)
			sent := sender.message(openwire.TypeBytesMessage, []byte("step"))
			sent.GroupID = openwire.Text(group)
			sender.do(sent)
			var sessions []int64
			for range 2 {
				c := b.reconnect().subscribe()
				sessions = append(sessions, expect[*openwire.MessageDispatch](c).Message.ID.Producer.Session)
				_ = c.socket.Close()
			}
			if isNew := sessions[0] != sessions[1]; isNew != (group != "") {
				t.Errorf("in the group %q, the ids have the sessions %d", group, sessions)
			}
		})
	}
}

func TestAStaleCopyCannotBeCommittedAheadOfItsMessageGroup(t *testing.T) {
	withPipes(t, func(b *pipedBroker) {
		sender := b.connect(0)
		for range 2 {
			sent := sender.message(openwire.TypeBytesMessage, []byte("step"))
			sent.GroupID = openwire.Text("a")
			sender.do(sent)
		}
		prefetch := func(c *pipedClient) (second openwire.MessageID) {
			c.do(&openwire.ConsumerInfo{Consumer: c.consumer, Destination: work, Prefetch: 2})
			expect[*openwire.MessageDispatch](c)
			return expect[*openwire.MessageDispatch](c).Message.ID
		}
		kept := prefetch(sender)
		_ = sender.socket.Close()

		c := b.reconnect()
		prefetch(c)
		c.endWithCopy(kept, 1, openwire.CommitOnePhase)
		c.expectDropped()
	})
}

func TestARangeWithAStaleCopyIsCommittedOnlyIfItMatchesTheNewDispatches(t *testing.T) {
	for name, each := range map[string]struct {
		// The client has had count messages, from its copy of kept to the new dispatch of last.
		kept, last int
		count      int32
		commits    bool
	}{
		"in their order":                     {kept: 0, last: 2, count: 3, commits: true},
		"backwards, with as many in between": {kept: 3, last: 1, count: 3},
		"backwards, with more in between":    {kept: 5, last: 1, count: 3},
		"past some that it has not had":      {kept: 0, last: 4, count: 2},
	} {
		t.Run(name, func(t *testing.T) {
			withPipes(t, func(b *pipedBroker) {
				const total = 6
				prefetch := func(c *pipedClient) (ids []openwire.MessageID) {
					c.do(&openwire.ConsumerInfo{Consumer: c.consumer, Destination: work, Prefetch: total})
					for range total {
						ids = append(ids, expect[*openwire.MessageDispatch](c).Message.ID)
					}
					return ids
				}
				sender := b.connect(0)
				for range total {
					sender.do(sender.message(openwire.TypeBytesMessage, []byte("step")))
				}
				copies := prefetch(sender)
				_ = sender.socket.Close()
				time.Sleep(time.Second)

				c := b.reconnect()
				c.endWithRange(copies[each.kept], prefetch(c)[each.last], each.count, 1, openwire.CommitOnePhase)
				if each.commits {
					expect[*openwire.Response](c)
					return
				}
				c.expectDropped()
				prefetch(b.reconnect())
			})
		})
	}
}

func (c *pipedClient) expectDropped() {
	c.t.Helper()
	if _, err := c.socket.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		c.t.Fatalf("got %v, and not the connection's end", err)
	}
}
