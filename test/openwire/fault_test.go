package openwire

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

const faultyID = 777

// faulty returns a frame that asks for a response, after a change to its bytes.
func faulty(command openwire.Command, change func(frame []byte) []byte) []byte {
	*command.CommandHeader() = openwire.Header{CommandID: faultyID, ResponseRequired: true}
	frame := change(openwire.Append(nil, command))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-openwire.PrefixSize))
	return frame
}

func unchanged(frame []byte) []byte { return frame }

func TestBadCommandCostsOnlyItself(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	producer := peer.Producer(work)
	withProperties := func(properties []byte) *openwire.Message {
		message := producer.Stamp(WireText("bad"))
		message.Properties = properties
		return message
	}
	nested := bytes.Repeat([]byte{0, 0, 0, 1, 0, 1, 'k', 11}, 10_000)
	for name, frame := range map[string][]byte{
		"cut short":        faulty(&openwire.ConsumerInfo{Destination: work}, func(frame []byte) []byte { return frame[:len(frame)-9] }),
		"too long":         faulty(&openwire.SessionInfo{}, func(frame []byte) []byte { return append(frame, 1, 2, 3) }),
		"an unknown type":  faulty(&openwire.Flush{}, func(frame []byte) []byte { return append(append(frame[:4:4], 77), frame[5:]...) }),
		"a broker's":       faulty(&openwire.ProducerAck{}, unchanged),
		"a second login":   faulty(&openwire.ConnectionInfo{Connection: "other"}, unchanged),
		"no such producer": faulty(WireText("bad"), unchanged),
		"no such commit":   faulty(step(openwire.TransactionID{Kind: openwire.TypeLocalTransactionID, Value: 9}, openwire.CommitOnePhase), unchanged),
		"no such ack":      faulty(&openwire.MessageAck{AckType: 99}, unchanged),
		"deep nesting":     faulty(withProperties(nested), unchanged),
		"a lying count":    faulty(withProperties([]byte{0x7f, 0xff, 0xff, 0xff}), unchanged),
		"a lying length":   faulty(withProperties([]byte{0, 0, 0, 1, 0, 1, 'k', 10, 0x7f, 0xff, 0xff, 0xff}), unchanged),
	} {
		Check(t, peer.TryWrite(frame))
		_, err := peer.TryResponse(faultyID)
		if err == nil {
			t.Fatalf("%s: it was accepted", name)
		}
		Mentions(t, err.Error(), "javax.jms.")
	}
	producer.Send("good")
	peer.Consumer(work, 10).Expect("good")
}

func TestCommandsBeforeTheLoginAreRefused(t *testing.T) {
	broker := start(t, "")
	peer := DialOpenWire(t, broker.Address).Negotiate(nil)
	_, err := peer.TryConsumer(openwire.ConsumerInfo{Destination: work})
	throws(t, err, "javax.jms.IllegalStateException", "ConnectionInfo")
	throws(t, peer.TryDo(WireText("early")), "javax.jms.IllegalStateException")
	Equal(t, "whether the queue exists", broker.HasQueue("work"), false)
}

func TestLyingFrameLengthCostsOnlyItsConnection(t *testing.T) {
	broker := start(t, "")
	bystander := broker.OpenWire().Producer(work)
	for _, length := range []uint32{0, 1 << 30, 1 << 31} {
		peer := DialOpenWire(t, broker.Address).Negotiate(nil)
		Check(t, peer.TryWrite(append(binary.BigEndian.AppendUint32(nil, length), bytes.Repeat([]byte{3}, 20)...)))
		Next[*openwire.ConnectionError](peer)
		_, err := TryNext[*openwire.Response](peer)
		Fails(t, err, ErrHungUp.Error())
	}
	bystander.Send("m")
}

func TestUnreadableSendFailsItsTransaction(t *testing.T) {
	broker := start(t, "")
	peer := broker.OpenWire()
	producer, id := peer.Producer(work), begin(peer)
	peer.Post(sendIn(id, producer.Stamp(WireText("good"))))
	Check(t, peer.TryWrite(faulty(sendIn(id, producer.Stamp(WireText("bad"))), func(frame []byte) []byte { return frame[:len(frame)-5] })))
	throws(t, peer.TryDo(step(id, openwire.CommitOnePhase)), "javax.jms.TransactionRolledBackException")
	Equal(t, "the depth", broker.Queue("work").Depth, 0)
}

func TestClassThatAClientNamesIsNeverPassedOn(t *testing.T) {
	const class = "org.example.Gadget"
	broker := start(t, "")
	peer := broker.OpenWire()
	peer.Producer(work).Send("m")
	consumer := peer.Consumer(work, 1)
	poison := consumer.Ack(openwire.AckPoison, consumer.Expect("m")...)
	poison.PoisonCause = openwire.Exception{Class: class, Text: "it failed"}
	peer.Do(poison)
	letter := peer.Consumer(WireQueue("DLQ"), 1).Next()
	frame := openwire.Append(nil, letter)
	Equal(t, "whether the letter has the cause", bytes.Contains(frame, []byte("it failed")), true)
	Equal(t, "whether the letter has the class", bytes.Contains(frame, []byte(class)), false)
	throws(t, peer.TryDo(&openwire.ExceptionResponse{Exception: poison.PoisonCause}), "javax.jms.JMSException")
}
