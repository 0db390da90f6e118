package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/store"
)

// roomTimeout is how long a send waits for room in a full destination that blocks.
const roomTimeout = 2 * time.Second

func sendTo(kind broker.Kind) func(*call, *api.Send) (api.Sent, error) {
	return func(c *call, given *api.Send) (api.Sent, error) {
		// With its prefix, the name cannot turn out to be another kind of address.
		address, refusal := broker.ParseAddress(kind.String()+"://"+c.name, kind)
		if refusal != nil {
			return api.Sent{}, refusal
		}
		given.MessageID = cmp.Or(given.MessageID, "ID:"+rand.Text())
		c.note("message_id", given.MessageID[:min(len(given.MessageID), 200)])
		now := time.Now().UnixMilli()
		wire, err := encodeMessage(given, c.name, now)
		if err != nil {
			return api.Sent{}, err
		}
		send, err := c.prepare(wire, now)
		if err != nil {
			return api.Sent{}, err
		}
		return api.Sent{MessageID: given.MessageID}, c.submit(address, send)
	}
}

// prepare reads an encoded message as one from an AMQP client is read, under the same limits.
func (c *call) prepare(wire []byte, now int64) (*engine.Send, error) {
	var view message.View
	switch err := view.Reset(wire); {
	case err != nil:
		return nil, invalid("%v", err)
	case int64(len(wire)) > c.MaxMessageSize:
		return nil, fail(http.StatusRequestEntityTooLarge, "the message is larger than the limit of %d bytes (limits.max_message_size)", c.MaxMessageSize)
	case int64(view.BodyOffset()) > c.MaxHeaderSize:
		return nil, fail(http.StatusRequestEntityTooLarge, "the headers and properties are larger than the limit of %d bytes (limits.max_header_size)", c.MaxHeaderSize)
	}
	send := &engine.Send{
		Wire: wire, Size: int64(len(wire)), Durable: view.Durable(), Priority: view.Priority(), Expires: view.Expiry(now), ClosesGroup: view.ClosesGroup(),
	}
	var dueErr, groupErr, orderingErr, keyErr error
	send.Due, dueErr = view.DueTime(now)
	send.Group, groupErr = view.GroupID()
	send.Ordering, orderingErr = view.OrderingGroup()
	send.DuplicateKey, keyErr = view.DuplicateKey()
	if err := cmp.Or(dueErr, groupErr, orderingErr, keyErr); err != nil {
		return nil, invalid("%v", err)
	}
	if send.Size <= c.LargeMessageSize {
		return send, nil
	}
	var err error
	send.Wire = wire[:view.BodyOffset()]
	if send.Blob, err = c.writeBlob(wire[view.BodyOffset():]); errors.Is(err, store.ErrFull) {
		err = fail(http.StatusInsufficientStorage, "%v", err)
	}
	return send, err
}

func (c *call) writeBlob(body []byte) (*store.Blob, error) {
	blob, err := c.Core.CreateBlob()
	if err != nil {
		return nil, err
	}
	if _, err = blob.Write(body); err == nil {
		err = blob.Finish()
	}
	if err != nil {
		blob.Abort()
		return nil, err
	}
	return blob, nil
}

// verdict is the outlet of one send.
type verdict chan *broker.Error

func (v verdict) Post(events []engine.Event) []engine.Event {
	for _, each := range events {
		if each.Kind == engine.Confirmed || each.Kind == engine.Refused {
			v <- each.Err
		}
	}
	return nil
}

func (c *call) submit(address broker.Address, send *engine.Send) error {
	answered := make(verdict, 1)
	client := &engine.Client{ClientOptions: engine.ClientOptions{
		Outlet: answered, MayCreate: func(_ broker.Kind, name string) bool { return c.user.May(auth.Create, name) },
	}}
	var producer *engine.Producer
	var refusal *broker.Error
	c.Core.WaitForRoom()
	c.Core.Do(func(e *engine.Engine) {
		if producer, refusal = e.OpenProducer(client, client, address); refusal == nil {
			e.Send(producer, send)
		}
	})
	if refusal == nil {
		patience, cancel := context.WithTimeout(c.ctx, roomTimeout)
		defer cancel()
		waiting := patience.Done()
		for done := false; !done; {
			select {
			case refusal = <-answered:
				done = true
			case <-c.Core.Failed():
				return core.ErrStopped
			case <-waiting:
				// This refuses the send only if it is still blocked. Either way an answer follows.
				c.Core.Do(func(e *engine.Engine) { e.CloseProducer(producer) })
				waiting = nil
			}
		}
		if waiting == nil && refusal != nil {
			refusal = &broker.Error{Code: broker.LimitExceeded, Text: "the destination is full (max_messages or max_bytes), and no room was made in " + roomTimeout.String()}
		}
	}
	if send.Blob != nil {
		send.Blob.Abort() // which spares one that was stored
	}
	if refusal != nil {
		return refusal
	}
	return nil
}
