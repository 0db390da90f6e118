package harness

import (
	"encoding/binary"

	"github.com/towline-mq/towline/internal/openwire"
)

// WireQueue names a queue as an OpenWire client does.
func WireQueue(name string) openwire.Destination {
	return openwire.Destination{Kind: openwire.TypeQueue, Name: name}
}

// WireTopic does so for a topic.
func WireTopic(name string) openwire.Destination {
	return openwire.Destination{Kind: openwire.TypeTopic, Name: name}
}

// WireText returns a persistent TextMessage.
func WireText(text string) *openwire.Message {
	modified := openwire.AppendModified(nil, text)
	content := append(binary.BigEndian.AppendUint32(nil, uint32(len(modified))), modified...)
	return &openwire.Message{Kind: openwire.TypeTextMessage, Content: content, Persistent: true, Priority: 4}
}

// TextOf returns the body of a TextMessage.
func TextOf(message *openwire.Message) (string, error) {
	text, err := openwire.AppendUTF8(nil, message.Content[min(4, len(message.Content)):])
	return string(text), err
}

// WireProducer is a producer in the session 1.
type WireProducer struct {
	Info openwire.ProducerInfo
	peer *OpenWirePeer
}

// TryProducer fills in the producer's id, unless it has one.
func (p *OpenWirePeer) TryProducer(info openwire.ProducerInfo) (WireProducer, error) {
	if info.Producer.Value == 0 {
		info.Producer = openwire.ProducerID{Connection: p.ID, Session: 1, Value: p.NextNumber()}
	}
	return WireProducer{info, p}, p.TryDo(&info)
}

// Producer opens one for a destination.
func (p *OpenWirePeer) Producer(to openwire.Destination) WireProducer {
	p.t.Helper()
	opened, err := p.TryProducer(openwire.ProducerInfo{Destination: to})
	Check(p.t, err)
	return opened
}

// Stamp gives a message the producer's destination, and a new id.
func (w WireProducer) Stamp(message *openwire.Message) *openwire.Message {
	message.Producer = w.Info.Producer
	message.Destination = w.Info.Destination
	message.ID = openwire.MessageID{Producer: w.Info.Producer, Sequence: w.peer.NextNumber()}
	return message
}

// Send sends each text, and waits for its response.
func (w WireProducer) Send(texts ...string) {
	w.peer.t.Helper()
	for _, text := range texts {
		w.peer.Do(w.Stamp(WireText(text)))
	}
}

// WireConsumer is a consumer.
type WireConsumer struct {
	Info openwire.ConsumerInfo
	peer *OpenWirePeer
}

// TryConsumer fills in an id in the session 1, unless the consumer has one.
func (p *OpenWirePeer) TryConsumer(info openwire.ConsumerInfo) (WireConsumer, error) {
	if info.Consumer.Value == 0 {
		info.Consumer = openwire.ConsumerID{Connection: p.ID, Session: 1, Value: p.NextNumber()}
	}
	return WireConsumer{info, p}, p.TryDo(&info)
}

// Consumer opens one for a destination.
func (p *OpenWirePeer) Consumer(from openwire.Destination, prefetch int32) WireConsumer {
	p.t.Helper()
	opened, err := p.TryConsumer(openwire.ConsumerInfo{Destination: from, Prefetch: prefetch})
	Check(p.t, err)
	return opened
}

// Next waits for a dispatch.
func (w WireConsumer) Next() *openwire.MessageDispatch {
	w.peer.t.Helper()
	dispatch, err := w.peer.TryDispatch(w.Info.Consumer)
	Check(w.peer.t, err)
	return dispatch
}

// Expect requires the next messages to be these texts, and returns them.
func (w WireConsumer) Expect(texts ...string) (messages []*openwire.Message) {
	w.peer.t.Helper()
	for _, want := range texts {
		message := w.Next().Message
		if message == nil {
			w.peer.t.Fatalf("a null came in place of %q", want)
		}
		got, err := TextOf(message)
		Check(w.peer.t, err)
		Equal(w.peer.t, "the text", got, want)
		messages = append(messages, message)
	}
	return messages
}

// Ack returns the acknowledgement of a range of messages.
func (w WireConsumer) Ack(kind openwire.AckType, messages ...*openwire.Message) *openwire.MessageAck {
	return &openwire.MessageAck{
		Destination: w.Info.Destination, Consumer: w.Info.Consumer, AckType: kind,
		First: messages[0].ID, Last: messages[len(messages)-1].ID, Count: int32(len(messages)),
	}
}

// TryClose takes the broker's sequence of the last message that the application has had, or -1.
func (w WireConsumer) TryClose(lastDelivered int64) error {
	return w.peer.TryDo(&openwire.RemoveInfo{Object: w.Info.Consumer, LastDelivered: lastDelivered})
}
