package transcode

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

var anyText = rapid.Custom(func(t *rapid.T) string {
	text := rapid.StringOf(rapid.SampledFrom([]rune("az \x00é€😀"))).Draw(t, "text")
	return strings.Repeat(text[:len(string([]rune(text)[:min(5, len([]rune(text)))]))], rapid.SampledFrom([]int{1, 1, 1, 30, 1500}).Draw(t, "times"))
})

func anyValue(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int8().AsAny(), rapid.Int16().AsAny(), rapid.Int32().AsAny(), rapid.Int64().AsAny(),
		rapid.Float32().AsAny(), rapid.Float64().AsAny(), rapid.Make[openwire.Char]().AsAny(), anyText.AsAny(),
		rapid.SliceOfN(rapid.Byte(), 1, 300).AsAny(),
	}
	if depth > 0 {
		choices = append(choices, anyMap(depth-1).AsAny(), rapid.SliceOfN(anyValue(depth-1), 0, 4).AsAny())
	}
	return rapid.OneOf(choices...)
}

func anyMap(depth int) *rapid.Generator[map[string]any] {
	return rapid.MapOfN(anyText, anyValue(depth), 0, 4)
}

// streamContent writes strings as a client does in a stream, but with the tag that the broker gives a long one.
func streamContent(items ...any) (content []byte) {
	for _, item := range items {
		text, isText := item.(string)
		size := openwire.ModifiedSize([]byte(text))
		switch {
		case !isText:
			content = openwire.AppendValue(content, item)
		case len(text) > message.MaxPiece:
			content = openwire.AppendModified(openwire.AppendToken(content, openwire.TagBigString, uint64(size)), text)
		default:
			content = openwire.AppendModified(openwire.AppendStringToken(content, size), text)
		}
	}
	return content
}

var anyMessage = rapid.Custom(func(t *rapid.T) *openwire.Message {
	m := sent(openwire.Type(rapid.IntRange(int(openwire.TypeBareMessage), int(openwire.TypeTextMessage)).Draw(t, "type")), nil)
	switch m.Kind {
	case openwire.TypeTextMessage:
		m.Content = textContent(anyText.Draw(t, "text"))
	case openwire.TypeBytesMessage, openwire.TypeObjectMessage:
		m.Content = []byte("\xAC" + anyText.Draw(t, "bytes"))
	case openwire.TypeMapMessage:
		m.Content = openwire.AppendMap(nil, anyMap(2).Draw(t, "map"))
	case openwire.TypeStreamMessage:
		m.Content = streamContent(rapid.SliceOfN(anyValue(0), 0, 8).Draw(t, "stream")...)
	}
	if properties := anyMap(2).Draw(t, "properties"); len(properties) > 0 {
		m.Properties = openwire.AppendMap(nil, properties)
	}
	for _, header := range []*openwire.Text{&m.CorrelationID, &m.JMSType, &m.UserID} {
		if text := anyText.Draw(t, "header"); text != "" {
			*header = openwire.AppendModified(nil, text)
		}
	}
	if rapid.Bool().Draw(t, "grouped") {
		m.GroupID = openwire.AppendModified(nil, "group 😀")
		m.GroupSequence = rapid.Int32().Draw(t, "sequence")
		m.ReplyTo = openwire.Destination{Kind: openwire.TypeQueue + openwire.Type(rapid.IntRange(0, 3).Draw(t, "kind")), Name: "replies 😀"}
	}
	m.Persistent = rapid.Bool().Draw(t, "persistent")
	m.Priority = rapid.Int8Range(0, 9).Draw(t, "priority")
	m.Timestamp = rapid.Int64Min(0).Draw(t, "timestamp")
	m.Expiration = rapid.Int64Min(0).Draw(t, "expiration")
	return m
})

func TestAMessageComesBackAsItWasSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := anyMessage.Draw(t, "message")
		wire := store(t, m)
		if m.Content != nil && rapid.Bool().Draw(t, "compressed") {
			wire = store(t, compressed(m))
		}
		want := *m
		want.Producer, want.ID, want.TextView = dispatch.ID.Producer, dispatch.ID, openwire.Text("ID:host-1-2-1:1:2:3:4")
		if got := deliver(t, nil, wire); !reflect.DeepEqual(*got, want) {
			t.Fatalf("got  %.300v\nwant %.300v", *got, want)
		}
	})
}

func TestAHeadMayComeInTwoParts(t *testing.T) {
	m := sent(openwire.TypeTextMessage, textContent("hello"))
	m.GroupID = openwire.Text("a")
	m.Properties = openwire.AppendMap(nil, map[string]any{"colour": "red"})
	var view message.View
	if err := view.Reset(store(t, m)); err != nil {
		t.Fatal(err)
	}
	for _, changes := range []message.Changes{{AddDeliveries: 2}, {FirstForConsumer: true}} {
		head, rest := view.AppendHead(nil, changes)
		got := deliver(t, head, rest)
		if !bytes.Equal(got.Content, m.Content) || !bytes.Equal(got.Properties, m.Properties) || got.GroupFirstForConsumer != changes.FirstForConsumer {
			t.Errorf("with %+v it arrives as %+v", changes, got)
		}
	}
}

func TestTheUsualMessagesAllocateNothing(t *testing.T) {
	in, out := Inbound{Names: sameNames{}}, Outbound{Names: sameNames{}}
	var wire, frame []byte
	for _, m := range []*openwire.Message{sent(openwire.TypeTextMessage, textContent("héllo 😀")), sent(openwire.TypeBytesMessage, make([]byte, 1000))} {
		m.CorrelationID = openwire.Text("request 1")
		m.Properties = openwire.AppendMap(nil, map[string]any{"colour": "red", "size": int32(4), "rush": true})
		allocations := testing.AllocsPerRun(10, func() {
			wire, _ = in.Append(wire[:0], m, 0)
			_ = out.Open(nil, wire)
			frame, _ = out.Append(frame[:0], &dispatch)
			in.Release()
			out.Release()
		})
		if got := messageIn(t, frame); allocations > 0 || !bytes.Equal(got.Content, m.Content) {
			t.Errorf("type %d takes %v allocations, and arrives as %q", m.Kind, allocations, got.Content)
		}
	}
}
