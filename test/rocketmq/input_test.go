package rocketmq

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAFrameThatCannotBeReadEndsOnlyItsConnection(t *testing.T) {
	broker := start(t, "")
	bystander := broker.Rocket("bystander")
	for _, garbage := range []string{
		"\x7f\xff\xff\xff\x00\x00\x00\x02{}", "\x00\x00\x00\x06\x00\x00\xff\xff{}", "\x00\x00\x00\x06\x07\x00\x00\x02{}",
		"\x00\x00\x00\x06\x00\x00\x00\x02{{", "\x00\x00\x00\x06\x01\x00\x00\x02ab", strings.Repeat("\x00", 8),
	} {
		peer := broker.Rocket("a")
		stored := peer.Start(send("m"))
		peer.Write([]byte(garbage))
		stored.Expect(0)
		peer.ExpectEnd()
	}
	Equal(t, "the next offset", bystander.Do(send("m")).Number("queueOffset"), 6)
}

func TestABadRequestCostsOnlyItself(t *testing.T) {
	peer := start(t, "").Rocket("a")
	peer.Start(RocketRequest(9999, nil, nil)).Expect(3, "request type 9999 not supported")
	peer.Tell(RocketRequest(9999, nil, nil))
	peer.Start(send("m").With("e", "first")).Expect(13, "whole number")
	peer.Start(send("m").With("b", "a.>")).Expect(13, "topic")
	peer.Start(send("m", "long="+strings.Repeat("p", 32<<10))).Expect(13, "32767")
	peer.Start(send("m", "JMSPriority=high")).Expect(13, "JMSPriority")
	peer.Start(send(strings.Repeat("b", 16<<20-32<<10))).Expect(13, "split it")
	peer.Start(orders.Peek(-1)).Expect(29, "negative")
	peer.Start(orders.Commit(0).With("consumerGroup", "a::b")).Expect(29, "group")
	peer.Start(RocketRequest(34, nil, []byte("{"))).Expect(29, "body")
	peer.Start(peer.Heartbeat(PushConsumer(strings.Repeat("g", 121), "orders", "*"))).Expect(29, "120")
	for _, code := range []int{10, 11, 14, 15, 17, 29, 30, 31, 34, 36, 38, 41, 42, 46, 105, 310, 320, 361, 400} {
		answer, err := peer.Start(RocketRequest(code, nil, nil)).TryAwait()
		Check(t, err)
		Equal(t, "an empty request is refused with a reason", answer.Code != 0 && answer.Remark != "", true)
	}
	Equal(t, "the next offset", peer.Do(send("m")).Number("queueOffset"), 0)
}

func TestPropertiesAtTheLimitAreCarried(t *testing.T) {
	peer := start(t, "").Rocket("a")
	value := strings.Repeat("p", 32767-len("long\x01"))
	peer.Do(send("m").With("i", "long\x01"+value))
	Equal(t, "the properties", peer.Expect(orders.Peek(0), "m")[0].Properties, map[string]string{"long": value})
}

func TestABinaryHeaderIsAnsweredInKind(t *testing.T) {
	socket, err := net.Dial("tcp", start(t, "").Address)
	Check(t, err)
	defer socket.Close()
	Check(t, socket.SetDeadline(time.Now().Add(Patience)))
	const fields = "\x00\x01b\x00\x00\x00\x06orders" + "\x00\x01e\x00\x00\x00\x012"
	const header = "\x01\x36" + "\x00" + "\x01\xdf" + "\x00\x00\x00\x2a" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x15" + fields
	_, err = io.WriteString(socket, "\x00\x00\x00\x2f\x01\x00\x00\x2a"+header+"m")
	Check(t, err)
	var size uint32
	Check(t, binary.Read(socket, binary.BigEndian, &size))
	answer := make([]byte, size)
	_, err = io.ReadFull(socket, answer)
	Check(t, err)
	Equal(t, "the encoding", answer[0], 1)
	Equal(t, "the fixed fields", string(answer[4:17]), "\x00\x00"+"\x00"+"\x01\xdf"+"\x00\x00\x00\x2a"+"\x00\x00\x00\x01")
	Mentions(t, string(answer), "\x00\x07queueId\x00\x00\x00\x012")
}

func TestAConnectionOverTheLimitIsToldSo(t *testing.T) {
	broker := start(t, "[limits]\nmax_connections = 1\n")
	broker.Rocket("a").Do(send("m"))
	late := broker.Rocket("b")
	late.Start(send("m")).Expect(14, "max_connections")
	late.ExpectEnd()
}
