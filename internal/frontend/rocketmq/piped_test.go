package rocketmqfront

import (
	"cmp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-mq/towline/internal/pipetest"
	"github.com/towline-mq/towline/test/harness"
)

// piped is a broker on a fake clock.
type piped struct {
	*pipetest.Broker
	t *testing.T
}

func runPiped(t *testing.T, options pipetest.Options, test func(*testing.T, piped)) {
	options.Protocol = &Protocol{MaxLinks: 1 << 14}
	options.Memory = cmp.Or(options.Memory, 256<<20)
	pipetest.Run(t, options, func(t *testing.T, b *pipetest.Broker) { test(t, piped{b, t}) })
}

func (p piped) peer(id string) *harness.RocketPeer { return harness.NewRocketPeer(p.t, p.Dial(), id) }

// pass lets time go by, and the broker come to rest.
func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

var orders = harness.RocketQueue{Topic: "orders", Group: "billing"}

func numbered(number int) harness.RocketQueue {
	return harness.RocketQueue{Topic: orders.Topic, Group: orders.Group, Number: number}
}

func send(body string, properties ...string) harness.RocketFrame {
	return harness.RocketSend(orders.Topic, 0, body, properties...)
}
