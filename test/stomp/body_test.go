package stomp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestContentLengthOrMessageTypeChoosesTextOrBytes(t *testing.T) {
	broker := start(t, "")
	peer, receiver := broker.Stomp(), broker.Connect().Receiver("work")
	for _, text := range []string{"", "größe", strings.Repeat("größe", int(Large)/7)} {
		for name, each := range map[string]struct {
			frame  Frame
			isText bool
		}{
			"no length":               {send(text), true},
			"a length":                {sendBytes([]byte(text), "content-type:text/plain"), false},
			"a length, declared text": {sendBytes([]byte(text), "amq-msg-type:text"), true},
			"no length, as bytes":     {send(text, "amq-msg-type:bytes"), false},
		} {
			peer.Do(each.frame)
			got := receiver.Next()
			if each.isText {
				Equal[any](t, name, got.Value, text)
			} else {
				// Qpid JMS and Proton keep only a message's last data section.
				Equal(t, "the data sections with "+name, len(got.Data), 1)
				Equal(t, name, string(got.GetData()), text)
			}
			got.Accept()
		}
	}
}

func TestMessageHasAContentLengthOnlyWhereItNeedsOne(t *testing.T) {
	broker := start(t, "")
	sender, peer := broker.Connect().Sender("work"), subscriber(broker)
	sender.Send(amqpText("text", nil))
	lacks(t, peer.ExpectText("text"), "content-length", "amq-msg-type")

	for _, text := range []string{"a\x00b", strings.Repeat("x", int(JustLarge))} {
		sender.Send(amqpText(text, nil))
		peer.ExpectText(text, "amq-msg-type:text", fmt.Sprint("content-length:", len(text)))
	}
	large := Body("large", int(JustLarge))
	for _, sections := range [][][]byte{{{}}, {[]byte("bytes")}, {[]byte("two"), []byte("sections")}, {large, []byte("and"), large}} {
		body := slices.Concat(sections...)
		sender.Send(&amqp.Message{Data: sections})
		lacks(t, peer.ExpectText(string(body), fmt.Sprint("content-length:", len(body))), "amq-msg-type")
	}
}

func TestOtherBodiesArriveAsJSON(t *testing.T) {
	broker := start(t, "")
	sender, peer := broker.Connect().Sender("work"), subscriber(broker)
	long := strings.Repeat("x", int(Large))
	for _, each := range []struct {
		message amqp.Message
		want    string
	}{
		{amqp.Message{Value: map[string]any{"s": "a\"\n\x00ö", "n": int64(1<<53 + 1), "d": 1.5, "yes": true, "none": nil}},
			`{"s": "a\"\n\u0000ö", "n": 9007199254740993, "d": 1.5, "yes": true, "none": null}`},
		{amqp.Message{Value: map[string]any{"list": []any{int8(-1), map[string]any{"deep": "er"}}}}, `{"list": [-1, {"deep": "er"}]}`},
		{amqp.Message{Value: map[any]any{int32(7): "seven"}}, `{"7": "seven"}`},
		{amqp.Message{Value: map[string]any{}}, `{}`},
		{amqp.Message{Value: map[string]any{"long": long}}, `{"long": "` + long + `"}`},
		{amqp.Message{Value: []any{"a", uint16(2)}}, `["a", 2]`},
		{amqp.Message{Value: int32(7)}, `7`},
		{amqp.Message{Sequence: [][]any{{"a", int32(1), false}}}, `["a", 1, false]`},
		{amqp.Message{Sequence: [][]any{{}}}, `[]`},
		{amqp.Message{Sequence: [][]any{{long, true}}}, `["` + long + `", true]`},
	} {
		sender.Send(&each.message)
		got := peer.Expect("MESSAGE", "content-type:application/json")
		Equal(t, "the body", decodeJSON(t, got.Body), decodeJSON(t, []byte(each.want)))
	}
}

func TestValuesThatJSONLacksStillGiveValidJSON(t *testing.T) {
	broker := start(t, "")
	values := map[string]any{"nan": math.NaN(), "infinite": math.Inf(1), "binary": []byte{0, 0xff}, "time": time.Unix(1, 0), "uuid": amqp.UUID{1}}
	broker.Connect().Sender("work").Send(&amqp.Message{Value: values})
	got, _ := decodeJSON(t, subscriber(broker).Expect("MESSAGE", "content-type:application/json").Body).(map[string]any)
	Equal(t, "the keys", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(values)))
}

// decodeJSON keeps every digit of a number.
func decodeJSON(t *testing.T, text []byte) (value any) {
	t.Helper()
	if !json.Valid(text) {
		t.Fatalf("this is not JSON: %.200q", text)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	Check(t, decoder.Decode(&value))
	return value
}
