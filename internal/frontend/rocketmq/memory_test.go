package rocketmqfront

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/pipetest"
	"github.com/towline-mq/towline/test/harness"
)

// unheeding returns a connection whose answers are thrown away, so that a test keeps nothing for its requests.
func (p piped) unheeding() net.Conn {
	socket := p.Dial()
	go func() { _, _ = io.Copy(io.Discard, socket) }()
	return socket
}

func write(t *testing.T, socket net.Conn, request harness.RocketFrame) {
	t.Helper()
	_, err := socket.Write(request.Encode())
	harness.Check(t, err)
}

func TestWhatAClientCanGrowIsCharged(t *testing.T) {
	const count = 5000
	speaker := &harness.RocketPeer{ID: "a"}
	for name, grow := range map[string]func(*testing.T, net.Conn){
		"groups": func(t *testing.T, socket net.Conn) {
			consumers := make([]harness.RocketConsumer, count/2)
			for index := range consumers {
				consumers[index] = harness.PushConsumer(fmt.Sprint("group-", index), "orders", "sql:a = 1")
				consumers[index].Model = "BROADCASTING"
			}
			write(t, socket, speaker.Heartbeat(consumers...))
		},
		"pulls": func(t *testing.T, socket net.Conn) {
			for range count {
				write(t, socket, orders.LitePull(0, "*").With("maxMsgNums", 1))
			}
		},
		"locks": func(t *testing.T, socket net.Conn) {
			for index := range count / 10 {
				queues := make([]harness.RocketQueue, 100)
				for number := range queues {
					queues[number] = harness.RocketQueue{Topic: "orders", Group: fmt.Sprint("group-", index), Number: number}
				}
				write(t, socket, speaker.Locking(41, queues...))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			runPiped(t, pipetest.Options{Memory: 1 << 30}, func(t *testing.T, b piped) {
				socket := b.unheeding()
				write(t, socket, orders.Peek(0))
				pass(time.Second)
				budgettest.Compare(t, b.Memory, budget.Links, func() {
					grow(t, socket)
					pass(time.Second)
				})
			})
		})
	}
}

func TestPullsBeyondTheMemoryAreRefusedAndOtherClientsGoOn(t *testing.T) {
	runPiped(t, pipetest.Options{Memory: 16 << 20}, func(_ *testing.T, b piped) {
		greedy := b.peer("greedy")
		var last harness.RocketCall
		for range 15_000 {
			last = greedy.Start(numbered(1).LitePull(0, "*"))
		}
		last.Expect(14, "limits.memory")
		modest := b.peer("modest").Join("billing", "orders", "*")
		modest.Do(send("m"))
		modest.Expect(orders.Pull(0), "m")
	})
}

func TestClientsThatDoNotReadHoldLittleOfLargeMessagesAndStopNoOther(t *testing.T) {
	// The first is in a file of its own, and the second in the journal.
	for _, threshold := range []int64{100 << 10, 2 << 20} {
		runPiped(t, pipetest.Options{Memory: 32 << 20, Gateway: gateway.Options{LargeMessageSize: threshold}}, func(t *testing.T, b piped) {
			const stopped = 64
			body := string(harness.Body("large", 1<<20))
			peer := b.peer("a")
			peer.Do(send(body))
			for range stopped {
				write(t, b.Dial(), orders.Peek(0))
			}
			synctest.Wait()
			if held := b.Memory.Used(budget.Outgoing); held == 0 || held > stopped*int64(len(body))/4 {
				t.Errorf("%d bytes are held", held)
			}
			// The answers that come while one is streamed go behind it.
			calls := []harness.RocketCall{peer.Start(orders.Peek(0)), peer.Start(orders.Request(30)), peer.Start(orders.Peek(0))}
			calls[1].Expect(0)
			harness.Equal(t, "the bodies", peer.Messages(calls[0].Expect(0))[0].Body+peer.Messages(calls[2].Expect(0))[0].Body, body+body)
		})
	}
}

func TestAClientThatAsksForLongAnswersAndReadsNoneIsNotRead(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		speaker := &harness.RocketPeer{ID: "a"}
		b.peer("b").Do(harness.RocketRequest(17, harness.RocketFields{"topic": "orders", "writeQueueNums": 256}, nil))
		socket := b.Dial()
		write(t, socket, speaker.Heartbeat(harness.PushConsumer("billing", "orders", "*")))
		pass(time.Second)
		asked := map[string]string{"topic": "orders", "consumerGroup": "billing", "clientId": "a", "strategyName": "AVG"}
		requests := bytes.Repeat(harness.RocketRequest(400, nil, asked).Encode(), 1000)
		before := budgettest.Heap()
		go func() { _, _ = socket.Write(requests) }()
		pass(time.Second)
		if grown := budgettest.Heap() - before; grown > 4<<20 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
		_ = socket.Close()
	})
}

func TestAConnectionKeepsNothingOfAProducerGroupThatIsNoName(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		const connections, size = 32, 1 << 20
		request := send("m").With("a", strings.Repeat("g", size))
		before := budgettest.Heap()
		for range connections {
			write(t, b.unheeding(), request)
			pass(time.Second)
		}
		if grown := budgettest.Heap() - before; grown > connections*size/2 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
	})
}

func TestAListOfEmptyEntriesIsRefusedBeforeItTakesMemory(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(_ *testing.T, b piped) {
		body := map[string]any{"clientID": "a", "consumerDataSet": make([]struct{}, 300_000)}
		b.peer("a").Start(harness.RocketRequest(34, nil, body)).Expect(29, "300000 entries")
	})
}

func TestAFullBrokerRefusesNoQueryOfAnOffset(t *testing.T) {
	runPiped(t, pipetest.Options{}, func(t *testing.T, b piped) {
		peer := b.peer("a")
		peer.Start(orders.Peek(0)).Expect(19)
		b.Memory.Add(budget.Destinations, b.Memory.Capacity)
		query := peer.Start(orders.Request(14))
		peer.Start(orders.Commit(0)).Expect(14, "limits.memory")
		harness.Equal(t, "whether the query is answered", query.IsAnswered(), false)
		b.Memory.Add(budget.Destinations, -b.Memory.Capacity)
		harness.Equal(t, "the offset", peer.Offset(orders.Request(14)), 0)
	})
}

func TestPeersWithoutALoginCanHoldOnlyAFewLongFrames(t *testing.T) {
	shop := auth.Account{User: auth.NewUser("shop"), SecretKey: "secret"}
	authority := auth.NewAuthority(auth.Rules{Accounts: []auth.Account{shop}}, slog.New(slog.DiscardHandler))
	runPiped(t, pipetest.Options{Gateway: gateway.Options{Authority: authority}}, func(t *testing.T, b piped) {
		long := send(strings.Repeat("b", 15<<20)).Encode()
		begin := func(peer *harness.RocketPeer) *harness.RocketPeer {
			peer.Write(long[:1000])
			pass(time.Millisecond)
			return peer
		}
		first := begin(b.peer("first"))
		for range 3 {
			harness.Equal(t, "whether an early stranger is turned away", begin(b.peer("early")).HasEnded(), false)
		}
		harness.Equal(t, "whether a late one is", begin(b.peer("late")).HasEnded(), true)
		known := b.peer("known")
		known.Do(known.Heartbeat().Signed("shop", "secret"))
		harness.Equal(t, "whether a user is", begin(known).HasEnded(), false)
		first.Close()
		pass(time.Millisecond)
		harness.Equal(t, "whether the first's successor is", begin(b.peer("next")).HasEnded(), false)
	})
}

// FuzzSession gives a broker a few requests and then anything. It must go on serving, and hold nothing once the client has gone.
func FuzzSession(f *testing.F) {
	speaker := &harness.RocketPeer{ID: "a"}
	batch := harness.RocketBatch("orders", 0, harness.RocketEntry("a"), harness.RocketEntry(strings.Repeat("b", 2000))).Encode()
	f.Add(batch)
	f.Add(batch[:len(batch)-1])
	for _, each := range []harness.RocketFrame{
		orders.Pull(0), orders.Pull(1), orders.Commit(1), speaker.Locking(41, orders), speaker.Heartbeat(), send("m").With("f", 1),
		harness.RocketMessage{Topic: "orders"}.SendBack("billing"),
	} {
		f.Add(each.Encode())
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		runPiped(t, pipetest.Options{Memory: 16 << 20, Gateway: gateway.Options{LargeMessageSize: 1000}}, func(t *testing.T, b piped) {
			socket := b.unheeding()
			write(t, socket, speaker.Heartbeat(harness.PushConsumer("billing", "orders", "*")))
			write(t, socket, send(strings.Repeat("b", 2000)))
			pass(time.Second)
			_, _ = socket.Write(input)
			_ = socket.Close()
			bystander := b.peer("b")
			offset := bystander.Do(harness.RocketSend("untouched", 0, "m")).Number("queueOffset")
			bystander.Take(harness.RocketQueue{Topic: "untouched", Group: "other"}.Peek(offset), 1)
		})
	})
}
