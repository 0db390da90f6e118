package client

import (
	"testing"
	"time"
)

func TestEncodingAMessageAllocatesNothing(t *testing.T) {
	sent := &Message{Body: []byte("a"), ID: "ID:1", Subject: "order", Group: "g", TimeToLive: time.Minute, Properties: map[string]any{"a": "b", "n": 1000}}
	var encoder headEncoder
	buffer, now := make([]byte, 0, 1024), time.Now()
	count := testing.AllocsPerRun(10, func() {
		encoded, err := encoder.appendHeaders(buffer, sent, now)
		if err == nil {
			_, err = appendBody(encoded, sent.Body)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	if count != 0 {
		t.Errorf("%v allocations", count)
	}
}
