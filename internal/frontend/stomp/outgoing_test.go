package stompfront

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
)

func (b *meteredBroker) subscriber(destination, headers string) *pipedClient {
	c := b.connect()
	c.write("SUBSCRIBE\nid:s\nreceipt:r\ndestination:" + destination + "\n" + headers + "\n\x00")
	c.expect("RECEIPT")
	return c
}

// numberedBody does not repeat, so a piece out of place shows.
func numberedBody(index, size int) string {
	var body strings.Builder
	for body.Len() < size {
		fmt.Fprint(&body, index, ":", body.Len(), " ")
	}
	return body.String()
}

func (c *pipedClient) publish(destination string, bodies []string) {
	for _, body := range bodies {
		c.write("SEND\ndestination:" + destination + "\n\n" + body + "\x00")
	}
	c.write("SEND\ndestination:/topic/none\nreceipt:r\n\n\x00")
	c.expect("RECEIPT")
}

func numberedBodies(count, size int) (bodies []string) {
	for index := range count {
		bodies = append(bodies, numberedBody(index, size))
	}
	return bodies
}

func (c *pipedClient) expectBodies(bodies []string) {
	c.t.Helper()
	for index, body := range bodies {
		if frame := c.expect("MESSAGE"); !strings.HasSuffix(frame, "\n\n"+body+"\x00") {
			c.t.Fatalf("message %d has %d bytes: %.300q", index, len(frame), frame)
		}
	}
}

func TestSubscribersThatDoNotReadStayWithinTheBudgetAndMissNothing(t *testing.T) {
	const subscribers = 24
	for size, count := range map[int]int{1: 2000, 1 << 10: 1000, 90 << 10: 20, 300 << 10: 6} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			withMemory(t, 16<<20, func(b *meteredBroker) {
				var stalled []*pipedClient
				for range subscribers {
					stalled = append(stalled, b.subscriber("/topic/news", ""))
				}
				healthy, bodies, share := b.subscriber("/topic/news", ""), numberedBodies(count, size), b.Memory.Share(budget.Outgoing)
				b.connect().publish("/topic/news", bodies)
				healthy.expectBodies(bodies)
				synctest.Wait()
				if used := b.Memory.Used(budget.Outgoing); used <= 0 || used > share+subscribers*budget.Allowance {
					b.t.Errorf("the stalled subscribers hold %d bytes, of a share of %d", used, share)
				}
				for _, c := range stalled {
					c.expectBodies(bodies)
				}
				synctest.Wait()
				if used := b.Memory.Used(budget.Outgoing); used != 0 {
					b.t.Errorf("%d bytes stay charged once all is read", used)
				}
			})
		})
	}
}

func TestUnreadMessagesAreCountedAsTheHeapGrows(t *testing.T) {
	for size, count := range map[int]int{1: 1000, 1 << 10: 400, 60 << 10: 8} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			withMemory(t, 1<<30, func(b *meteredBroker) {
				b.connect().publish("/queue/q", numberedBodies(count, size))
				var browsers []*pipedClient
				for range 30 {
					browsers = append(browsers, b.connect())
				}
				budgettest.Compare(b.t, b.Memory, budget.Outgoing, func() {
					for _, c := range browsers {
						c.write("SUBSCRIBE\nid:s\ndestination:/queue/q\nbrowser:true\n\n\x00")
					}
					synctest.Wait()
				})
			})
		})
	}
}

func TestAClientThatDoesNotReadLeavesNothingCharged(t *testing.T) {
	for manner, leave := range map[string]func(*pipedClient){
		"dies":              func(c *pipedClient) { _ = c.socket.Close() },
		"disconnects":       func(c *pipedClient) { c.write("\x00DISCONNECT\n\n\x00"); _ = c.socket.Close() },
		"sends a bad frame": func(c *pipedClient) { c.write("\x00WHAT\n\n\x00") },
	} {
		for size, count := range map[int]int{1 << 10: 1000, 1 << 20: 2} {
			t.Run(fmt.Sprint(manner, "/", size), func(t *testing.T) {
				withMemory(t, 16<<20, func(b *meteredBroker) {
					c, publisher := b.subscriber("/queue/q", "ack:client\n"), b.connect()
					publisher.publish("/queue/q", numberedBodies(count, size))
					_ = publisher.socket.Close()
					c.write("BEGIN\ntransaction:t\n\n\x00SEND\ndestination:/queue/other\ntransaction:t\n\nstaged\x00")
					c.write("SEND\ndestination:/queue/other\n\n" + numberedBody(0, 50<<10))
					synctest.Wait()
					leave(c)
					time.Sleep(2 * time.Minute)
					b.ExpectNothingHeld(b.t)
				})
			})
		}
	}
}
