package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"testing"

	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	"github.com/towline-mq/towline/internal/listener"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/replica"
)

func appendOf(entries int) replica.Message {
	message := replica.Message{Raft: &pb.Message{Type: pb.MsgApp.Enum()}}
	for range entries {
		message.Raft.Entries = append(message.Raft.Entries, new(pb.Entry))
	}
	return message
}

func TestALostLeaderEndsInAWholeClose(t *testing.T) {
	config := must(keysOf("secret")).tls
	opened := must(amqp.AppendFrame([]byte(amqp.HeaderAMQP), amqp.Frame{Body: &amqp.Open{ContainerID: "leader"}}))
	long := must(amqp.AppendFrame(bytes.Clone(opened), amqp.Frame{Body: &amqp.Transfer{}, Payload: make([]byte, 3*busyBuffer)}))
	closed := must(amqp.AppendFrame(bytes.Clone(long), amqp.Frame{Body: &amqp.Close{}}))
	for name, each := range map[string]struct {
		sent, relayed []byte
		forced        bool
		lent          int64
	}{
		"before the open": {opened[:12], opened[:8], false, 0}, "within a frame": {long[:len(long)-1], opened, true, 0},
		"between frames": {long, long, true, 0}, "after its own close": {closed, closed, false, 0},
		"within a frame, with no room": {long[:len(long)-1], long[:len(long)-1], false, maxRelayLoans},
		"between frames, with no room": {long, long, true, maxRelayLoans},
	} {
		client, socket := net.Pipe()
		near, far := net.Pipe()
		loans := new(relayLoans)
		loans.lent.Store(each.lent)
		go func() {
			leader := newWire(far, tls.Server, config)
			_, _ = io.ReadFull(leader, make([]byte, len(amqp.HeaderAMQP)))
			_, _ = leader.Write(each.sent)
			leader.drop()
		}()
		go relay(context.Background(), halfClosing{socket}, newWire(near, tls.Client, config), listener.Protocols{new(amqpfront.Protocol)}, loans)
		must(client.Write([]byte(amqp.HeaderAMQP)))
		rest, whole := bytes.CutPrefix(must(io.ReadAll(client)), each.relayed)
		frame, _, _ := amqp.DecodeFrame(rest)
		last, _ := frame.Body.(*amqp.Close)
		if forced := last != nil && last.Error.Condition == amqp.ConditionConnectionForced; !whole || forced != each.forced || (!forced && len(rest) > 0) {
			t.Errorf("%s: the end is %.100q", name, rest)
		}
		if lent := loans.lent.Load(); lent != each.lent {
			t.Errorf("%s: %d bytes stay lent", name, lent-each.lent)
		}
	}
}

type halfClosing struct{ net.Conn }

func (h halfClosing) CloseWrite() error { return h.Close() }
