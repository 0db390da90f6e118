package message

import (
	"reflect"
	"testing"

	goamqp "github.com/Azure/go-amqp"
)

func TestAReplysAddressIsSetAndNothingElseChanges(t *testing.T) {
	for name, sent := range map[string]*goamqp.Message{
		"a bare body": {Value: "text"},
		"every section": {
			Header: &goamqp.MessageHeader{Durable: true}, DeliveryAnnotations: goamqp.Annotations{"x-opt-a": "1"},
			Annotations: goamqp.Annotations{"x-opt-b": "2", replyAddressName: "stale"}, Properties: &goamqp.MessageProperties{To: new("own")},
			ApplicationProperties: map[string]any{"c": "3"}, Data: [][]byte{{4}},
		},
	} {
		wire, err := sent.MarshalBinary()
		var view View
		if err != nil || view.Reset(wire) != nil {
			t.Fatal(name, err)
		}
		addressed := view.AppendAddressed(nil, "$temp.x")
		if err := view.Reset(addressed); err != nil || string(view.ReplyAddress()) != "$temp.x" {
			t.Fatalf("%s: the address is %q: %v", name, view.ReplyAddress(), err)
		}
		var got, want goamqp.Message
		if got.UnmarshalBinary(addressed) != nil || want.UnmarshalBinary(wire) != nil {
			t.Fatalf("%s: %x is malformed", name, addressed)
		}
		if want.Annotations == nil {
			want.Annotations = goamqp.Annotations{}
		}
		want.Annotations[replyAddressName] = "$temp.x"
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
