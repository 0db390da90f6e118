package gateway

import (
	"cmp"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
)

// received is a message that has ended, well or badly.
type received struct {
	id          amqp.DeliveryID
	settled     bool
	transaction *transaction
	fault       *broker.Error
	size        int64
	// wire is all of the message, or the head of one with an upload. It lies in buffer, or in the reader's.
	wire   []byte
	buffer *buffer
	upload *upload
	// route is the route header of a message from another broker. It may lie in the reader's buffer.
	route []byte
}

// describe fills in what the engine needs of send.Wire, and returns the first reason to refuse it. It goes
// on past a fault, since a refusal fences the ordering group at the message's destination.
func (c *connection) describe(send *engine.Send, anonymous bool) (fault *broker.Error) {
	view, now := &c.view, c.now.UnixMilli()
	if err := view.Reset(send.Wire); err != nil {
		fault = refuse(broker.Malformed, "%v", err)
		if head, complete, _ := message.HeadLength(send.Wire); !complete || view.Reset(send.Wire[:head]) != nil {
			return fault
		}
	}
	if send.Size > c.options.MaxMessageSize {
		fault = c.errMessageSize()
	} else if int64(view.BodyOffset()) > c.options.MaxHeaderSize {
		fault = c.errHeaderSize()
	}
	send.Durable, send.Priority, send.Expires, send.ClosesGroup = view.Durable(), view.Priority(), view.Expiry(now), view.ClosesGroup()
	var dueError, groupError, orderingError, keyError error
	send.Due, dueError = view.DueTime(now)
	send.Group, groupError = view.GroupID()
	send.Ordering, orderingError = view.OrderingGroup()
	send.DuplicateKey, keyError = view.DuplicateKey()
	if fault == nil && (dueError != nil || groupError != nil || orderingError != nil || keyError != nil) {
		fault = refuse(broker.Invalid, "%v", cmp.Or(dueError, groupError, orderingError, keyError))
	}
	if anonymous && len(view.To()) > 0 {
		var badAddress *broker.Error
		send.To, badAddress = c.addressIn(view)
		send.Denied = badAddress != nil && badAddress.Code == broker.Unauthorized
		fault = cmp.Or(fault, badAddress)
	}
	return fault
}

// relayAddress is where an anonymous producer has sent, with any reason why its user may not.
type relayAddress struct {
	broker.Address
	denial *broker.Error
}

// addressIn keeps the addresses that it has parsed, so that relaying allocates nothing.
func (c *connection) addressIn(view *message.View) (broker.Address, *broker.Error) {
	const maxAddresses = 256
	address, found := c.addresses[string(view.To())]
	if !found {
		text := string(view.To())
		var refusal *broker.Error
		if address.Address, refusal = broker.ParseAddress(text, broker.AnyKind); refusal != nil {
			return broker.Address{}, refusal
		}
		address.denial = c.check(permit{action: auth.Send, name: address.Name})
		if c.addresses == nil || len(c.addresses) >= maxAddresses {
			c.addresses = map[string]relayAddress{}
		}
		c.addresses[text] = address
	}
	if address.Kind == broker.AnyKind {
		switch view.DestinationKind() {
		case message.Queue, message.TemporaryQueue:
			address.Kind = broker.Queue
		case message.Topic, message.TemporaryTopic:
			address.Kind = broker.Topic
		default:
		}
	}
	return address.Address, address.denial
}

func (c *connection) errMessageSize() *broker.Error {
	return refuse(broker.TooLarge, "the message is larger than the limit of %d bytes (limits.max_message_size)", c.options.MaxMessageSize)
}

func (c *connection) errHeaderSize() *broker.Error {
	return refuse(broker.TooLarge,
		"the sections before the message's body are larger than the limit of %d bytes (limits.max_header_size)", c.options.MaxHeaderSize)
}
