package client_test

import (
	"testing"

	"github.com/towline-mq/towline/client"
)

func TestAReceivedMessageIsSentOnUnderAKeyOfItsOwn(t *testing.T) {
	h := start(t, "")
	sender, receiver := h.sender("orders"), h.receiver("orders", nil)
	h.check(sender.Send(h.ctx, &client.Message{Body: "m", OrderingGroup: "g"}))
	keys := map[string]bool{}
	for range 3 {
		delivery := h.next(receiver, "m")
		h.check(sender.Send(h.ctx, &delivery.Message))
		h.check(delivery.Accept())
		keys[delivery.DuplicateKey] = true
	}
	if len(keys) != 3 || keys[""] {
		t.Errorf("three sends had the keys %v", keys)
	}
}
