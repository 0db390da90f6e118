package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

// roomTimeout is how long a send waits for room in a full destination that blocks.
const roomTimeout = 2 * time.Second

func sendTo(kind broker.Kind) func(*call, *api.Send) (api.Sent, error) {
	return func(c *call, given *api.Send) (api.Sent, error) {
		address, refusal := c.addressToSendTo(kind)
		if refusal != nil {
			return api.Sent{}, refusal
		}
		given.MessageID = cmp.Or(given.MessageID, "ID:"+rand.Text())
		c.note("message_id", given.MessageID[:min(len(given.MessageID), 200)])
		wire, err := encodeMessage(given, c.name, time.Now().UnixMilli())
		if err != nil {
			return api.Sent{}, err
		}
		patience, cancel := context.WithTimeout(c.ctx, roomTimeout)
		defer cancel()
		err = c.Gateway.Send(patience, c.user, address, wire)
		if errors.Is(err, gateway.ErrNoRoom) {
			err = fmt.Errorf("%w in %v", err, roomTimeout)
		}
		return api.Sent{MessageID: given.MessageID}, err
	}
}
