package rocketmq

import (
	"slices"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// sendUntilRefused returns how often the request has succeeded.
func sendUntilRefused(t *testing.T, peer *RocketPeer, request RocketFrame) (count int) {
	t.Helper()
	for ; count < 5000; count++ {
		answer, err := peer.Start(request).TryAwait()
		Check(t, err)
		if answer.Code != 0 {
			Equal(t, "the refusal's code", answer.Code, 14)
			return count
		}
	}
	t.Fatal("the request is never refused")
	return count
}

func TestAGroupGetsPastAFailedMessageWhileItsLagFillsTheBroker(t *testing.T) {
	const smallDisk = "limits.disk = '8MiB'"
	body := strings.Repeat("x", 16<<10)
	for name, scarce := range map[string]struct {
		start func(*testing.T) *RocketPeer
		bulk  RocketFrame
	}{
		"disk":              {func(t *testing.T) *RocketPeer { return Start(t, smallDisk).Rocket("a") }, send(body)},
		"a cluster's disks": {func(t *testing.T) *RocketPeer { return StartCluster(t, smallDisk).Leader().Rocket("a") }, send(body)},
		"memory": {
			func(t *testing.T) *RocketPeer { return Start(t, "limits.memory = '8MiB'").Rocket("a") },
			RocketBatch(orders.Topic, 0, slices.Repeat([][]byte{RocketEntry("x")}, 500)...),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peer := scarce.start(t).Join("billing", "orders", "*")
			peer.Do(send(body))
			failed := peer.Expect(orders.Pull(0), body)[0]
			sendUntilRefused(t, peer, scarce.bulk)
			sendUntilRefused(t, peer, send(body))

			peer.Do(failed.SendBack("billing").With("delayLevel", 1))
			again := peer.Expect(retries.Pull(peer.Offset(retries.Request(14))), body)[0]
			letter := again.SendBack("billing").With("delayLevel", -1)
			peer.Do(letter)
			peer.Expect(letters.Peek(0), body)
			if name != "memory" {
				// The room for such copies has its bound too.
				sendUntilRefused(t, peer, letter)
			}
		})
	}
}
