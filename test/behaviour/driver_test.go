package behaviour

import (
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

// protocols are those for which every scenario runs. A protocol joins with a driver and an entry here.
var protocols = []protocol{amqpProtocol, stompProtocol, openWireProtocol}

// protocol is a driver: a client of one protocol, behind the interfaces of this file.
type protocol struct {
	name string
	// lacks says why the protocol cannot express a feature. A scenario that needs one is skipped with that reason.
	lacks map[feature]string
	// dial may choose among clients by what the scenario needs. The connection ends with the test.
	dial func(t testing.TB, broker *Broker, as login, needs []feature) (connection, error)
}

// feature is something that a scenario needs, and that a protocol may lack.
type feature string

const (
	browsers             feature = "browsers"
	contentTypes         feature = "content types"
	durableSubscriptions feature = "durable subscriptions"
	earlyDetaches        feature = "consumers that end as they begin"
	temporaryQueues      feature = "temporary queues"
	transactions         feature = "transactions"
	failingRollbacks     feature = "rollbacks that count as failures"
	typedProperties      feature = "typed properties"
)

// login is who connects. Each part may be empty.
type login struct{ user, password, clientID string }

// connection is used by one goroutine at a time. Each call waits for the broker's answer, for up to Patience, and
// its error has the broker's reason. A refusal may end the connection, so a scenario does not use it afterwards.
type connection interface {
	// send returns once the message is confirmed. In a transaction, a refusal may come from commit instead.
	send(to destination, m message) error
	// subscribe returns once the broker can deliver.
	subscribe(from destination, options subscribeOptions) (subscription, error)
	temporaryQueue() (destination, subscription, error)

	// begin starts a transaction, which takes the connection's sends and acknowledgements until it ends.
	begin() error
	commit() error
	rollback() error

	// close returns once acknowledgements are stored, and unacknowledged messages are back. Durable subscriptions stay.
	close() error
	// drop ends the connection as the death of its process does.
	drop()
}

type subscribeOptions struct {
	selector string
	// prefetch is the most unacknowledged messages that the subscription holds.
	prefetch int
	// durable names a durable subscription of the connection's client id.
	durable string
	browse  bool
	// priority is given in the protocol's own way, and not in the address.
	priority int
}

type subscription interface {
	// receive returns io.EOF after a browser's last message.
	receive() (delivery, error)
	// unsubscribe also deletes a durable subscription.
	unsubscribe() error
}

// delivery is a received message. Settling it need not wait for the broker.
type delivery struct {
	message
	redelivered bool
	acknowledge func() error
	// fail gives the message back as a counted failure.
	fail func() error
}

type destinationKind int

const (
	// nativeKind has a name in a driver's own spelling, as a temporary queue or a received reply address has.
	nativeKind destinationKind = iota
	queueKind
	topicKind
)

// destination is absent if it has no name. A topic's name may be a pattern, or TOPIC::GROUP for a consumer group.
type destination struct {
	kind destinationKind
	name string
}

func queue(name string) destination { return destination{queueKind, name} }
func topic(name string) destination { return destination{topicKind, name} }

// spell writes a destination with a protocol's prefixes.
func (d destination) spell(queuePrefix, topicPrefix string) string {
	switch d.kind {
	case queueKind:
		return queuePrefix + d.name
	case topicKind:
		return topicPrefix + d.name
	default:
		return d.name
	}
}

type message struct {
	// label is JMSType. Scenarios tell their messages apart by it.
	label string
	// body is a string for text, or a []byte.
	body any
	// properties are strings, unless the scenario needs typedProperties. It is nil if there are none.
	properties map[string]any

	persistent    bool
	priority      int
	expires       time.Time
	correlationID string
	replyTo       destination
	contentType   string
	group         string

	// These two are not set on receipt.
	delay       time.Duration
	closesGroup bool
}
