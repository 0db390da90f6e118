package transcode

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

func viewOf(t failer, wire []byte) *message.View {
	t.Helper()
	view := new(message.View)
	if err := view.Reset(wire); err != nil {
		t.Fatalf("the stored message is malformed: %v", err)
	}
	return view
}

func TestHeadersAreStoredAsQpidJMSSendsThem(t *testing.T) {
	m := sent(openwire.TypeBytesMessage, []byte{1})
	m.Persistent, m.Priority, m.Timestamp, m.Expiration = true, 7, 1000, 3000
	m.ReplyTo = openwire.Destination{Kind: openwire.TypeTemporaryTopic, Name: "replies"}
	m.CorrelationID, m.JMSType, m.UserID = openwire.Text("ID:AMQP_ULONG:12"), openwire.Text("a\xC0\x80"), openwire.Text("ann")
	m.GroupID, m.GroupSequence = openwire.Text("shop"), -1
	m.RedeliveryCounter, m.GroupFirstForConsumer = 3, true
	m.Properties = openwire.AppendMap(nil, map[string]any{"c": openwire.Char('x'), "list": []any{int16(1)}, "none": nil})
	var got message.Head
	viewOf(t, store(t, m)).ReadHead(&got)
	want := message.Head{
		Durable: true, Priority: 7, Class: message.BytesMessage, ToKind: message.Queue, ReplyToKind: message.TemporaryTopic,
		ID: "ID:host-1-2-1:1:2:3:4", CorrelationID: uint64(12), UserID: "ann", To: "orders", ReplyTo: "replies", Subject: "a\x00",
		ContentType: bytesContentType, Expires: 3000, Created: 1000, GroupID: "shop", GroupSequence: -1,
		Properties: []message.Property{{Name: "c", Value: amqp.Char('x')}, {Name: "list", Value: []any{int16(1)}}, {Name: "none"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEmptyBodiesAreStoredAsQpidJMSSendsThem(t *testing.T) {
	for kind, want := range map[openwire.Type]string{
		openwire.TypeBareMessage:   "",
		openwire.TypeTextMessage:   "\x00\x53\x77\x40",
		openwire.TypeBytesMessage:  "\x00\x53\x75\xA0\x00",
		openwire.TypeObjectMessage: "\x00\x53\x75\xA0\x05" + javaNull,
		openwire.TypeMapMessage:    "\x00\x53\x77\xC1\x01\x00",
		openwire.TypeStreamMessage: "\x00\x53\x76\x45",
	} {
		wire := store(t, sent(kind, nil))
		if got := viewOf(t, wire).Body(); string(got) != want || deliver(t, nil, wire).Kind != kind {
			t.Errorf("type %d is stored as %x", kind, got)
		}
	}
}

func TestARefusedMessageKeepsItsHead(t *testing.T) {
	var deep any
	for range openwire.MaxDepth + 1 {
		deep = []any{deep}
	}
	notZlib := sent(openwire.TypeMapMessage, []byte("no zlib"))
	notZlib.Compressed = true
	badHeader := sent(openwire.TypeBareMessage, nil)
	badHeader.JMSType = openwire.Text("\xFF")
	for words, m := range map[string]*openwire.Message{
		"BytesMessage, which": sent(openwire.TypeBlobMessage, nil),
		"no type has a body":  sent(openwire.TypeBareMessage, []byte{1}),
		"past the end":        sent(openwire.TypeTextMessage, []byte{0x7F, 0, 0, 0, 'a'}),
		"follow the last":     sent(openwire.TypeTextMessage, []byte{0, 0, 0, 0, 'a'}),
		"body: a string":      sent(openwire.TypeTextMessage, []byte{0, 0, 0, 1, 0xFF}),
		"unknown":             sent(openwire.TypeStreamMessage, []byte{99}),
		"too deeply":          sent(openwire.TypeMapMessage, openwire.AppendMap(nil, map[string]any{"": deep})),
		"zlib":                notZlib,
		"headers: a string":   badHeader,
		"inflates to":         compressed(sent(openwire.TypeBytesMessage, make([]byte, 1001))),
		"max_message_size":    compressed(sent(openwire.TypeObjectMessage, make([]byte, 1<<20))),
	} {
		m.Properties = openwire.AppendMap(nil, map[string]any{message.OrderingGroupProperty: "account"})
		in := Inbound{Names: sameNames{}}
		wire, refusal := in.Append(nil, m, 1000)
		group, _ := viewOf(t, wire).OrderingGroup()
		if refusal == nil || !strings.Contains(refusal.Text, words) || string(group) != "account" {
			t.Errorf("for %q, got %v in the group %q", words, refusal, group)
		}
	}
}

// FuzzInbound requires that whatever is taken is well formed, can be delivered, and is the same when it is streamed.
func FuzzInbound(f *testing.F) {
	values := openwire.AppendMap(nil, map[string]any{"a": []any{"é", int32(1), map[string]any{"b": []byte{1}}}})
	for _, m := range []*openwire.Message{
		sent(openwire.TypeTextMessage, textContent("a\x00😀")), sent(openwire.TypeBytesMessage, []byte("bytes")),
		sent(openwire.TypeMapMessage, values), sent(openwire.TypeStreamMessage, streamContent("😀", 1.5)),
	} {
		f.Add(uint8(m.Kind-openwire.TypeBareMessage), false, m.Content, values, uint8(3))
		f.Add(uint8(m.Kind-openwire.TypeBareMessage), true, compressed(m).Content, []byte{}, uint8(0))
	}
	f.Fuzz(func(t *testing.T, kind uint8, isCompressed bool, content, properties []byte, step uint8) {
		m := sent(openwire.TypeBareMessage+openwire.Type(kind%7), content)
		m.Compressed, m.Properties = isCompressed, properties
		in := Inbound{Names: sameNames{}}
		wire, refusal := in.Append(nil, m, 1<<20)
		view := viewOf(t, wire)
		if refusal != nil || len(content) == 0 {
			return
		}
		deliver(t, nil, wire)
		if _, rest, err := amqp.Decode(view.Body()); len(rest) > 0 || err != nil {
			t.Fatalf("the body %x cannot be decoded: %v", view.Body(), err)
		}
		if file := upload(m, int(step)+1); !bytes.Equal(file.data, view.Body()) {
			t.Fatalf("streamed, the body is %x and not %x: %v", file.data, view.Body(), file.refusal)
		}
	})
}
