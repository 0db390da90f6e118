package transcode

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"testing"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

// failer is a test or a property's run.
type failer interface {
	Helper()
	Fatalf(format string, arguments ...any)
}

// sameNames translates destinations without changing their names.
type sameNames struct{}

func (sameNames) Address(d openwire.Destination) (string, message.DestinationKind) {
	return d.Name, message.Queue + message.DestinationKind(d.Kind-openwire.TypeQueue)
}

func (sameNames) Origin([]byte, message.DestinationKind, openwire.Destination) openwire.Destination {
	return openwire.Destination{}
}

func (sameNames) Destination(address []byte, kind message.DestinationKind) openwire.Destination {
	return openwire.Destination{Kind: openwire.TypeQueue + openwire.Type(max(kind, message.Queue)-message.Queue), Name: string(address)}
}

var (
	orders   = openwire.Destination{Kind: openwire.TypeQueue, Name: "orders"}
	sender   = openwire.ProducerID{Connection: "ID:host-1-2-1:1", Session: 2, Value: 3}
	dispatch = Dispatch{
		Consumer:    openwire.ConsumerID{Connection: "ID:other", Session: 1, Value: 1},
		Destination: orders,
		ID:          openwire.MessageID{Producer: openwire.ProducerID{Connection: "ID:broker", Value: 7}, Sequence: 8, BrokerSequence: 9},
	}
)

func sent(kind openwire.Type, content []byte) *openwire.Message {
	return &openwire.Message{
		Kind: kind, Producer: sender, Destination: orders, ID: openwire.MessageID{Producer: sender, Sequence: 4}, Priority: 4, Content: content,
	}
}

func textContent(text string) []byte {
	modified := openwire.AppendModified(nil, text)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(modified))), modified...)
}

// compressed compresses as a client does, with the padding that it gives bytes.
func compressed(m *openwire.Message) *openwire.Message {
	var content bytes.Buffer
	plain := m.Content
	if m.Kind == openwire.TypeBytesMessage {
		content.Write(binary.BigEndian.AppendUint32(nil, uint32(len(plain))))
		plain = append(bytes.Clone(plain), make([]byte, 1024)...)
	}
	writer := zlib.NewWriter(&content)
	_, _ = writer.Write(plain)
	_ = writer.Close()
	changed := *m
	changed.Content, changed.Compressed = content.Bytes(), true
	return &changed
}

func store(t failer, m *openwire.Message) []byte {
	t.Helper()
	in := Inbound{Names: sameNames{}}
	wire, refusal := in.Append(nil, m, 1<<20)
	if refusal != nil {
		t.Fatalf("refused: %v", refusal)
	}
	return wire
}

func deliver(t failer, head, rest []byte) *openwire.Message {
	t.Helper()
	out := Outbound{Names: sameNames{}}
	if err := out.Open(head, rest); err != nil {
		t.Fatalf("cannot open: %v", err)
	}
	frame, err := out.Append(nil, &dispatch)
	if err != nil {
		t.Fatalf("cannot convert: %v", err)
	}
	return messageIn(t, frame)
}

func messageIn(t failer, frame []byte) *openwire.Message {
	t.Helper()
	command, err := openwire.Decode(frame)
	dispatched, ok := command.(*openwire.MessageDispatch)
	if !ok {
		t.Fatalf("the frame is %T: %v", command, err)
	}
	return dispatched.Message
}

func stored(t testing.TB, head message.Head, body any) []byte {
	t.Helper()
	wire, err := head.Append(nil)
	if err == nil {
		wire, err = message.AppendBody(wire, body)
	}
	if err != nil {
		t.Fatal(err)
	}
	return wire
}
