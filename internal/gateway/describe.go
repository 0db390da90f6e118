package gateway

import (
	"cmp"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
)

// describe fills in what the core needs of send.Wire, and returns the first reason to refuse it. It goes
// on past a fault, since a refusal fences the ordering group at the message's destination.
func (in *intake) describe(send *core.Send, anonymous bool) (fault *broker.Error) {
	view, options := &in.view, in.client.options
	if err := view.Reset(send.Wire); err != nil {
		fault = broker.Refuse(broker.Malformed, "%v", err)
		if head, complete, _ := message.HeadLength(send.Wire); !complete || view.Reset(send.Wire[:head]) != nil {
			return fault
		}
	}
	if send.Size > options.MaxMessageSize {
		fault = options.errMessageSize()
	} else if int64(view.BodyOffset()) > options.MaxHeaderSize {
		fault = options.errHeaderSize()
	}
	if err := readHead(view, send, in.client.reader.now.UnixMilli()); err != nil && fault == nil {
		fault = broker.Refuse(broker.Invalid, "%v", err)
	}
	if !anonymous {
		return fault
	}
	var badAddress *broker.Error
	if send.To.Name != "" {
		badAddress = in.client.check(auth.SendTo(send.To))
	} else if len(view.To()) > 0 {
		send.To, badAddress = in.addressIn(view)
	}
	send.Denied = badAddress != nil && badAddress.Code == broker.Unauthorized
	return cmp.Or(fault, badAddress)
}

// readHead fills in all that it can, and returns the first error.
func readHead(view *message.View, send *core.Send, now int64) error {
	send.Durable = view.Durable()
	send.Priority = view.Priority()
	send.Partition = view.Partition()
	timing, dueError := view.Timing(now)
	send.Due, send.Expires, send.Scheduled = timing.Due, timing.Expires, timing.Scheduled
	send.ClosesGroup = view.ClosesGroup()
	var groupError, orderingError, keyError error
	send.Group, groupError = view.GroupID()
	send.Ordering, orderingError = view.OrderingGroup()
	send.DuplicateKey, keyError = view.DuplicateKey()
	if dueError == nil && groupError == nil && orderingError == nil && keyError == nil {
		return nil
	}
	return cmp.Or(dueError, groupError, orderingError, keyError)
}

// checkedAddress is where an anonymous producer has sent, with any reason why its user may not.
type checkedAddress struct {
	broker.Address
	denial *broker.Error
}

// addressIn keeps the addresses that it has parsed, so that an anonymous producer allocates nothing.
func (in *intake) addressIn(view *message.View) (broker.Address, *broker.Error) {
	const maxAddresses = 256
	address, found := in.addresses[string(view.To())]
	if !found {
		text := string(view.To())
		parsed, refusal := broker.ParseAddress(text, broker.AnyKind)
		if refusal != nil {
			return broker.Address{}, refusal
		}
		address = checkedAddress{parsed, in.client.check(auth.SendTo(parsed))}
		size := addressSize + len(text)
		if in.addresses == nil || len(in.addresses) >= maxAddresses || !in.client.HasRoom(size) {
			in.forgetAddresses()
			in.addresses = map[string]checkedAddress{}
		}
		in.addressesSize += size
		in.addresses[text] = address
	}
	if address.Kind == broker.AnyKind {
		switch view.AskedKind() {
		case message.Queue, message.TemporaryQueue:
			address.Kind = broker.Queue
		case message.Topic, message.TemporaryTopic:
			address.Kind = broker.Topic
		default:
		}
	}
	return address.Address, address.denial
}

func (in *intake) forgetAddresses() {
	in.addresses = nil
	in.addressesSize = 0
}

func (o *Options) errMessageSize() *broker.Error {
	return broker.Refuse(broker.TooLarge, "the message is larger than the limit of %d bytes (limits.max_message_size)", o.MaxMessageSize)
}

func (o *Options) errHeaderSize() *broker.Error {
	return broker.Refuse(broker.TooLarge,
		"the message's headers and properties are larger than the limit of %d bytes (limits.max_header_size)", o.MaxHeaderSize)
}

// checkHead refuses a large message for its head, before any of its body is written.
func (p *Producer) checkHead(head []byte) *broker.Error {
	return p.client.intake.describe(&core.Send{To: p.assembly.to, Wire: head}, p.checksEach)
}
