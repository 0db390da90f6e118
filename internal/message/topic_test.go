package message

import (
	"bytes"
	"testing"
)

func TestATopicIsStoredWithAMessageAndNeverDelivered(t *testing.T) {
	for name, head := range map[string]Head{"no header": {Priority: DefaultPriority}, "another address": {Durable: true, To: "elsewhere"}} {
		sent, err := head.Append(nil)
		sent = AppendContent(sent, TextBody, []byte("body"))
		var view View
		for _, topic := range []string{"", "first", "second"} {
			wire := sent
			if topic != "" {
				wire = view.AppendWithTopic(nil, topic)
			}
			if err != nil || view.Reset(wire) != nil {
				t.Fatalf("%s: %x is malformed", name, wire)
			}
			if got := string(view.Topic()); (topic == "" && got != head.To) || (topic != "" && got != topic) {
				t.Errorf("%s: the topic is %q after setting %q", name, got, topic)
			}
			if delivered, rest := view.AppendHead(nil, Changes{}); !bytes.Equal(append(delivered, rest...), sent) {
				t.Errorf("%s: %x is delivered as %x %x", name, sent, delivered, rest)
			}
		}
	}
}
