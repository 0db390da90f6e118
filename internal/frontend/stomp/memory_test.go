package stompfront

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/pipetest"
)

// meteredBroker is one whose memory a test looks at.
type meteredBroker struct {
	*pipetest.Broker
	t *testing.T
}

func withMemory(t *testing.T, limit int64, test func(*meteredBroker)) {
	options := pipetest.Options{Protocol: &Protocol{MaxSubscriptions: 10_000}, Memory: limit, Gateway: gateway.Options{IdleTimeout: time.Minute}}
	pipetest.Run(t, options, func(t *testing.T, b *pipetest.Broker) { test(&meteredBroker{b, t}) })
}

type pipedClient struct {
	t      *testing.T
	socket net.Conn
	input  *bufio.Reader
}

func (b *meteredBroker) connect() *pipedClient {
	near := b.Dial()
	c := &pipedClient{b.t, near, bufio.NewReader(near)}
	c.write("CONNECT\naccept-version:1.2\n\n\x00")
	c.expect("CONNECTED")
	return c
}

func (c *pipedClient) write(text string) {
	if _, err := io.WriteString(c.socket, text); err != nil {
		c.t.Fatal(err)
	}
}

func (c *pipedClient) next() string {
	frame, err := c.input.ReadString(0)
	if err != nil {
		c.t.Fatal(err)
	}
	return strings.TrimLeft(frame, "\n")
}

func (c *pipedClient) expect(command string) string {
	c.t.Helper()
	frame := c.next()
	if !strings.HasPrefix(frame, command+"\n") {
		c.t.Fatalf("got %.200q, want %s", frame, command)
	}
	return frame
}

func TestClientsThatStopInsideAFrameHoldLittleAndFinish(t *testing.T) {
	const count, share = 50, 2 << 20
	const send, subscribe = "SEND\ndestination:/queue/q\nreceipt:r\n", "SUBSCRIBE\ndestination:/queue/other\nid:s\nreceipt:r\n"
	long := strings.Repeat("x", 90<<10)
	for name, parts := range map[string][2]string{
		"in a body":          {send + "\n" + long, "end\x00"},
		"in a head":          {send + "long:" + long, "\n\nend\x00"},
		"after a long head":  {send + "long:" + long + "\n\n", "end\x00"},
		"before another end": {subscribe + "long:" + long + "\n\n", "\x00"},
	} {
		t.Run(name, func(t *testing.T) {
			withMemory(t, 16<<20, func(b *meteredBroker) {
				var stopped []*pipedClient
				for range count {
					stopped = append(stopped, b.connect())
				}
				before := budgettest.Heap()
				for _, c := range stopped {
					c.write(parts[0])
				}
				synctest.Wait()
				if held := budgettest.Heap() - before; held > share {
					b.t.Errorf("the stopped clients hold %d bytes", held)
				}
				for _, c := range stopped {
					c.write(parts[1])
					c.expect("RECEIPT")
				}
				if strings.HasPrefix(parts[0], send) {
					consumer := b.connect()
					consumer.write("SUBSCRIBE\ndestination:/queue/q\nid:s\n\n\x00")
					for range count {
						if frame := consumer.expect("MESSAGE"); !strings.Contains(frame, long) || !strings.HasSuffix(frame, "end\x00") {
							b.t.Fatalf("got %d bytes: %.100q", len(frame), frame)
						}
					}
				}
			})
		})
	}
}

func subscribeFrame(index int) string {
	return "SUBSCRIBE\ndestination:/queue/q\nack:client-individual\nreceipt:r\nid:" + strconv.Itoa(index) + "\n\n\x00"
}

func TestSubscriptionsAreCountedAsTheHeapGrows(t *testing.T) {
	withMemory(t, 256<<20, func(b *meteredBroker) {
		c := b.connect()
		budgettest.Compare(b.t, b.Memory, budget.Links, func() {
			for index := range 2000 {
				c.write(subscribeFrame(index))
				c.expect("RECEIPT")
			}
		})
	})
}

func TestASubscriptionBeyondTheMemoryIsRefused(t *testing.T) {
	withMemory(t, 4<<20, func(b *meteredBroker) {
		c, answer := b.connect(), "RECEIPT"
		for index := 0; strings.HasPrefix(answer, "RECEIPT"); index++ {
			c.write(subscribeFrame(index))
			answer = c.next()
		}
		if !strings.Contains(answer, "limits.memory") {
			b.t.Errorf("got %q", answer)
		}
	})
}

func TestMessagesThatAwaitAnAckAreCountedAsTheHeapGrows(t *testing.T) {
	const count = 8000
	withMemory(t, 256<<20, func(b *meteredBroker) {
		c := b.connect()
		c.write(strings.Repeat("SEND\ndestination:/queue/q\n\nx\x00", count-1) + "SEND\ndestination:/queue/q\nreceipt:r\n\nx\x00")
		c.expect("RECEIPT")
		budgettest.Compare(b.t, b.Memory, budget.Unsettled, func() {
			c.write(fmt.Sprintf("SUBSCRIBE\ndestination:/queue/q\nid:s\nack:client\nactivemq.prefetchSize:%d\n\n\x00", count))
			for range count {
				c.expect("MESSAGE")
			}
			synctest.Wait()
		})
	})
}

func TestABurstLeavesLittleWithAConnection(t *testing.T) {
	const count, allowed = 20, 4 << 10
	burst := strings.Repeat("SEND\ndestination:/topic/t\n\nx\x00", 500) +
		"SEND\ndestination:/topic/t\nreceipt:r\nlong:" + strings.Repeat("x", 50<<10) + "\n\nx\x00"
	withMemory(t, 256<<20, func(b *meteredBroker) {
		var clients []*pipedClient
		for range count + 1 {
			clients = append(clients, b.connect())
		}
		var before int64
		for index, c := range clients {
			c.write(burst)
			c.expect("RECEIPT")
			if index == 0 {
				synctest.Wait()
				before = budgettest.Heap()
			}
		}
		synctest.Wait()
		if kept := (budgettest.Heap() - before) / count; kept > allowed {
			b.t.Errorf("each connection keeps %d bytes", kept)
		}
	})
}
