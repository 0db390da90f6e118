package transcode

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

func TestABodyWithoutAClassGetsTheNearestType(t *testing.T) {
	type shown struct {
		kind    openwire.Type
		content []byte
	}
	text := func(text string) shown { return shown{openwire.TypeTextMessage, textContent(text)} }
	for _, each := range []struct {
		contentType string
		body        any
		want        shown
	}{
		{"", "a\x00😀", text("a\x00😀")},
		{"", "", text("")},
		{"", nil, shown{openwire.TypeTextMessage, nil}},
		{"", []byte{1}, shown{openwire.TypeBytesMessage, []byte{1}}},
		{"", amqp.Encoded("\xA0\x01\x01"), shown{openwire.TypeBytesMessage, []byte{1}}},
		{"", amqp.Encoded("\xA1\x01\xFF"), shown{openwire.TypeBytesMessage, []byte{0xFF}}},
		{"application/json; charset=UTF-8", []byte("{}"), text("{}")},
		{"text/plain", []byte{0xFF}, shown{openwire.TypeBytesMessage, []byte{0xFF}}},
		{"text/plain;charset=utf-16", []byte("ab"), shown{openwire.TypeBytesMessage, []byte("ab")}},
		{objectContentType, []byte{1}, shown{openwire.TypeObjectMessage, []byte{1}}},
		{"", map[string]any{"n": uint8(200)}, shown{openwire.TypeMapMessage, openwire.AppendMap(nil, map[string]any{"n": int16(200)})}},
		{"", []any{amqp.Symbol("😀"), amqp.Char('😀')}, shown{openwire.TypeStreamMessage, streamContent("😀", "😀")}},
		{"", amqp.Array{Kind: amqp.KindInt, Items: []any{int32(1)}}, shown{openwire.TypeStreamMessage, streamContent(int32(1))}},
		{"", []any{[]any{"😀"}}, text(`[["😀"]]`)},
		{"", amqp.Map{{Key: int32(1), Value: true}}, text(`{"1":true}`)},
		{"", amqp.Encoded("\xC1\x07\x02\xA1\x01k\xA1\x01\xFF"), text(`{"k":"\ufffd"}`)},
		{"", 1.5, text("1.5")},
	} {
		m := deliver(t, nil, stored(t, message.Head{ContentType: each.contentType}, each.body))
		if got := (shown{m.Kind, m.Content}); !reflect.DeepEqual(got, each.want) {
			t.Errorf("%#v as %q arrives as type %d, %q", each.body, each.contentType, got.kind, got.content)
		}
	}
}

func TestSeveralSectionsAreJoined(t *testing.T) {
	data, _ := message.AppendBody(stored(t, message.Head{Class: message.TextMessage}, []byte("\xF0\x9F")), []byte("\x98\x80"))
	sequences, _ := message.AppendBody(stored(t, message.Head{}, []any{true}), []any{"a"})
	if got := deliver(t, nil, data).Content; !bytes.Equal(got, textContent("😀")) {
		t.Errorf("the data is %q", got)
	}
	if got := deliver(t, nil, sequences).Content; !bytes.Equal(got, streamContent(true, "a")) {
		t.Errorf("the sequences are %q", got)
	}
}

func TestAPropertyGetsTheNearestTypeThatHoldsIt(t *testing.T) {
	for _, each := range [][2]any{
		{uint8(255), int16(255)}, {uint16(65535), int32(65535)}, {uint32(math.MaxUint32), int64(math.MaxUint32)}, {uint64(7), int64(7)},
		{uint64(math.MaxUint64), "18446744073709551615"}, {amqp.Timestamp(12), int64(12)}, {amqp.Symbol("s"), "s"},
		{amqp.UUID{15: 1}, "00000000-0000-0000-0000-000000000001"}, {amqp.Char('😀'), "😀"}, {amqp.Char('é'), openwire.Char('é')},
		{amqp.Decimal32{0x32, 0x80, 0, 5}, "5"}, {[]byte{1}, []byte{1}}, {amqp.Described{Descriptor: uint64(1), Value: "v"}, "v"},
		{map[string]any{"k": []any{uint8(1)}}, map[string]any{"k": []any{int16(1)}}}, {amqp.Map{{Key: true, Value: nil}}, `{"true":null}`},
		{amqp.Encoded("\xA1\x02a\xFF"), "a\uFFFD"},
	} {
		m := deliver(t, nil, stored(t, message.Head{Properties: []message.Property{{Name: "p", Value: each[0]}}}, ""))
		if got, err := openwire.DecodeMap(m.Properties); !reflect.DeepEqual(got["p"], each[1]) {
			t.Errorf("%#v arrives as %#v, %v", each[0], got["p"], err)
		}
	}
}

func TestIDsAreSpelledAsQpidJMSDoes(t *testing.T) {
	for _, each := range []struct {
		id                     any
		messageID, correlation string
	}{
		{nil, "ID:broker:0:7:8", ""},
		{"ID:a", "ID:a", "ID:a"},
		{"a", "ID:AMQP_NO_PREFIX:a", "a"},
		{uint64(5), "ID:AMQP_ULONG:5", "ID:AMQP_ULONG:5"},
		{[]byte{0xAB}, "ID:AMQP_BINARY:AB", "ID:AMQP_BINARY:AB"},
	} {
		m := deliver(t, nil, stored(t, message.Head{ID: each.id, CorrelationID: each.id}, ""))
		if string(m.TextView) != each.messageID || string(m.CorrelationID) != each.correlation {
			t.Errorf("%#v arrives as %q and %q", each.id, m.TextView, m.CorrelationID)
		}
	}
}

func TestPropertiesThatAreFieldsBecomeFields(t *testing.T) {
	before := time.Now().UnixMilli()
	head := message.Head{TTL: 5000, ContentType: "text/csv", Properties: []message.Property{
		{Name: message.GroupIDProperty, Value: "shop"}, {Name: message.GroupSequenceProperty, Value: "3"},
	}}
	m := deliver(t, nil, stored(t, head, "a,b"))
	properties, _ := openwire.DecodeMap(m.Properties)
	if string(m.GroupID) != "shop" || m.GroupSequence != 3 || m.Expiration < before+5000 || !reflect.DeepEqual(properties, map[string]any{"content-type": "text/csv"}) {
		t.Errorf("it arrives as %+v with %v", m, properties)
	}
	viewOf(t, store(t, m)).ReadHead(&head)
	if head.ContentType != "text/csv" {
		t.Errorf("sent on, it has the content type %q", head.ContentType)
	}
}

func TestWhatAClientCannotTakeIsAnError(t *testing.T) {
	small := Client{maxFrameSize: 1000}
	for _, each := range []struct {
		wire []byte
		to   Client
		want error
	}{
		{stored(t, message.Head{}, make([]byte, 1000)), small, ErrUnfit},
		{stored(t, message.Head{}, make([]any, 1000)), small, ErrUnfit},
		{stored(t, message.Head{Subject: strings.Repeat("\x00", 40_000)}, ""), Client{}, ErrUnfit},
		{stored(t, message.Head{}, amqp.Encoded("\xC1\x03\x02\x40\x01")), Client{}, message.ErrMalformed},
	} {
		out := Outbound{Names: sameNames{}, Client: each.to}
		_ = out.Open(nil, each.wire)
		if frame, err := out.Append([]byte("before"), &dispatch); string(frame) != "before" || !errors.Is(err, each.want) {
			t.Errorf("%.40x gives %.40q, %v", each.wire, frame, err)
		}
	}
}

func TestKeysAreWrittenAsEachVersionReadsThem(t *testing.T) {
	const standard, modified = "\x00\x04😀", "\x00\x06\xED\xA0\xBD\xED\xB8\x80"
	entries := map[string]any{"😀": true}
	wire := stored(t, message.Head{Properties: []message.Property{{Name: "😀", Value: entries}}}, entries)
	for version, key := range map[string]string{
		"": modified, "5.15.16": modified, "5.19.7": modified, "6.1.8": modified, "6.2.6": modified,
		"5.19.8": standard, "6.2.7": standard, "6.3.0-SNAPSHOT": standard,
	} {
		out := Outbound{Names: sameNames{}, Client: ClientOf(&openwire.WireFormatInfo{Options: map[string]any{openwire.OptionProviderVersion: version}})}
		_ = out.Open(nil, wire)
		if frame, err := out.Append(nil, &dispatch); bytes.Count(frame, []byte(key)) != 3 {
			t.Errorf("for %q the frame is %q, %v", version, frame, err)
		}
	}
}

// blob is a message.BlobReader that gives little at a time.
type blob struct{ io.Reader }

func (blob) Close() error { return nil }

func (b blob) Skip(count int64) error {
	_, err := io.CopyN(io.Discard, b, count)
	return err
}

// download makes a message's frame as the gateway has it made for a large one.
func download(view *message.View, wire []byte, work int64) ([]byte, error) {
	open := func() (message.BlobReader, error) { return blob{iotest.HalfReader(bytes.NewReader(view.Body()))}, nil }
	body := Client{}.Convert(view, message.Sections{Blob: message.Blob{Size: int64(len(view.Body())), Open: open}})
	defer body.Close()
	for done := false; !done; {
		var err error
		done, err = body.Measure(work)
		if err != nil {
			return nil, err
		}
	}
	out := Outbound{Names: sameNames{}}
	if err := out.Open(wire[:view.BodyOffset()], nil); err != nil {
		return nil, err
	}
	start, end, err := out.AppendStart(nil, &dispatch, body)
	content, readError := io.ReadAll(body)
	return append(append(start, content...), end...), errors.Join(err, readError)
}

func TestAStreamedDeliveryIsTheSameAsAWholeOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wire := store(t, anyMessage.Draw(t, "message"))
		frame, err := download(viewOf(t, wire), wire, rapid.Int64Range(1, 10_000).Draw(t, "work"))
		if err != nil || !reflect.DeepEqual(messageIn(t, frame), deliver(t, nil, wire)) {
			t.Fatalf("got %.200x, %v", frame, err)
		}
	})
}

// FuzzOutbound requires that any stored message is refused as malformed, or makes a frame that the broker would take back.
func FuzzOutbound(f *testing.F) {
	head := message.Head{ID: uint64(1), ReplyTo: "r", Properties: []message.Property{{Name: "p", Value: []any{amqp.UUID{}}}}}
	for _, body := range []any{"é", []byte{1}, []any{"😀", 1.5}, map[string]any{"k": amqp.Array{Kind: amqp.KindInt, Items: []any{int32(1)}}}, nil} {
		f.Add(stored(f, head, body))
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		out := Outbound{Names: sameNames{}}
		if out.Open(nil, wire) != nil {
			return
		}
		frame, err := out.Append(nil, &dispatch)
		if errors.Is(err, message.ErrMalformed) || errors.Is(err, ErrUnfit) {
			return
		}
		m := messageIn(t, frame)
		store(t, m)
		streamed, err := download(viewOf(t, wire), wire, 100)
		if err != nil || !bytes.Equal(messageIn(t, streamed).Content, m.Content) {
			t.Fatalf("streamed, it is %x and not %x: %v", streamed, frame, err)
		}
	})
}
