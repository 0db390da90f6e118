//go:build unix

package cluster

import (
	"syscall"
	"testing"
	"time"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

func TestTheGoClientLeavesALeaderThatFallsSilent(t *testing.T) {
	c, leader, followers := start(t, "")
	connections := []*client.Connection{
		dial(t, leader.Address, &client.Options{IdleTimeout: 2 * time.Second}),
		dial(t, leader.Address+","+followers[0].Address, nil),
		dial(t, followers[1].Address, nil),
	}
	var senders []*client.Sender
	for _, connection := range connections {
		senders = append(senders, must(connection.NewSender(Context(t), "work"))(t))
	}
	leader.Signal(syscall.SIGSTOP)
	// These fill the sockets, so that each client is also stuck in a write.
	const count = 100
	var confirmations []*client.Confirmation
	for _, sender := range senders {
		for range count {
			confirmations = append(confirmations, must(sender.SendAsync(Context(t), &client.Message{Body: make([]byte, 32<<10)}))(t))
		}
	}
	for _, confirmation := range confirmations {
		Check(t, confirmation.Wait(Context(t)))
	}
	Equal(t, "the depth", c.Leader(leader).Queue("work").Depth, count*len(senders))
	leader.Kill()

	_, err := client.Dial(Context(t), followers[0].Address, &client.Options{IdleTimeout: -time.Second})
	Fails(t, err, "IdleTimeout", "negative")
}
