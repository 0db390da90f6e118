package security

import (
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

const destinations = `
queue = [{name = "orders.eu"}, {name = "payroll"}]
topic = [{name = "news.eu"}, {name = "secrets"}]
`

func TestSendingNeedsThePermissionOnEveryKindOfProducer(t *testing.T) {
	t.Parallel()
	s := start(t, destinations, root(), user("ann", `send = ["orders.#", "news.*"]`))
	ann := s.as("ann")
	ann.Sender("orders.eu").Send(Small.Message("named"))
	ann.Sender("topic://news.eu").Send(Small.Message("news"))
	// What does not exist is refused in the same words.
	for _, address := range []string{"payroll", "queue://payroll", "/queues/payroll", "topic://secrets", "absent", "news"} {
		Refused(t, second(ann.TrySender(address, nil)), unauthorized, `"ann" has no send permission`)
	}
	relay := ann.Sender("")
	for _, size := range []Size{Small, JustLarge} {
		for _, address := range []string{"payroll", "queue://payroll", "payroll"} {
			Refused(t, relay.TrySend(size.Message("refused", To(address))), unauthorized, `send permission for "payroll"`)
		}
		relay.Send(size.Message("relayed", To("orders.eu")))
	}
	// A named producer's message goes to the producer's address, whatever it says.
	ann.Sender("orders.eu").Send(Small.Message("misaddressed", To("payroll")))
	s.as("root").Receiver("orders.eu").Consume("named", "relayed", "relayed", "misaddressed")
	s.as("root").Receiver("payroll").ExpectNothing()
}

func TestARefusedSendCreatesNothingAndFencesItsOrderingGroup(t *testing.T) {
	t.Parallel()
	const room = "[limits]\nmax_destinations = 5"
	s := start(t, destinations, room, root(), user("ann", `create = "#"`))
	relay := s.as("ann").Sender("")
	Refused(t, relay.TrySend(Small.Message("a", To("absent"))), unauthorized)
	s.as("root").Sender("the-fifth").Send(Small.Message("a"))

	Refused(t, relay.TrySend(Small.Message("first", To("payroll"), Ordering("g"))), unauthorized)
	s.reload(destinations, room, root(), user("ann", `send = "#"`))
	Refused(t, relay.TrySend(Small.Message("second", To("payroll"), Ordering("g"))), amqp.ErrCondPreconditionFailed)
}

func TestARefusedSendFailsItsTransaction(t *testing.T) {
	t.Parallel()
	s := start(t, destinations, root(), user("ann", `send = "orders.#"`))
	ann, err := s.dial("amqp", login("ann"))
	Check(t, err)
	relay, err := ann.NewSender(Context(t), "")
	Check(t, err)
	transaction, err := ann.Begin(Context(t))
	Check(t, err)
	Check(t, transaction.Send(Context(t), relay, &client.Message{To: "orders.eu"}))
	_ = transaction.Send(Context(t), relay, &client.Message{To: "payroll"})
	if err := transaction.Commit(Context(t)); err == nil {
		t.Fatal("the commit succeeded")
	} else {
		Mentions(t, err.Error(), "no send permission")
	}
	s.as("root").Receiver("orders.eu").ExpectNothing()
	s.as("root").Receiver("payroll").ExpectNothing()
}

func TestAWildcardMustLieInsideAGrant(t *testing.T) {
	t.Parallel()
	s := start(t, destinations, root(), user("ann", `consume = ["news.*", "orders.#"]`))
	ann := s.as("ann")
	for _, address := range []string{"orders.eu", "topic://news.eu", "topic://news.*", "topic://orders.>", "news.eu::group", "news.*::group"} {
		ann.Receiver(address).Close()
	}
	for _, address := range []string{"payroll", "secrets", "#", "topic://news.#", "topic://news.>", "*.eu", "secrets::news.eu", "#::group"} {
		Refused(t, second(ann.TryReceiver(address)), unauthorized, "no consume permission")
	}
	Refused(t, second(ann.TryReceiver("orders.eu", Browser)), unauthorized, "no browse permission")
}

func TestBrowsingTakesNothingAndSubscribesToNothing(t *testing.T) {
	t.Parallel()
	s := start(t, destinations, root(), user("ann", `browse = "#"`))
	s.as("root").Sender("payroll").Send(Small.Message("a"))
	ann := s.as("ann")
	ann.Receiver("payroll", Browser).Expect("a")
	Refused(t, second(ann.TryReceiver("payroll")), unauthorized, "no consume permission")
	s.as("root").Receiver("payroll").Consume("a")

	s.as("root").Receiver("secrets::group").Close()
	// Without pre-settlement, asking a topic for copies subscribes to it.
	subscriber := func(options *amqp.ReceiverOptions) { options.RequestedSenderSettleMode = nil }
	var browsers []*Receiver
	for _, address := range []string{"secrets", "topic://secrets", "#"} {
		Refused(t, second(ann.TryReceiver(address, Browser, subscriber)), unauthorized, "no consume permission")
		browsers = append(browsers, ann.Receiver(address, Browser))
	}
	s.as("root").Sender("topic://secrets").Send(Small.Message("b"))
	ann.Receiver("secrets::group", Browser).Expect("b")
	for _, browser := range browsers {
		browser.ExpectNothing()
	}
	s.as("root").Receiver("secrets::group").Consume("b")
}

func TestASubscriptionsNameGivesNoRightToIt(t *testing.T) {
	t.Parallel()
	s := start(t, destinations, root(), user("ann", `consume = "news.*"`))
	durable := func(options *amqp.ReceiverOptions) {
		options.Name, options.SourceDurability, options.SourceExpiryPolicy = "audit", amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
	}
	owner, ann := s.asClient("root", "shared-id"), s.asClient("ann", "shared-id")
	held := owner.Receiver("topic://secrets", durable)
	Refused(t, second(ann.TryReceiver("topic://news.eu", durable)), unauthorized, `subscription "audit"`)
	s.as("root").Sender("topic://secrets").Send(Small.Message("a"))
	held.Expect("a")

	owner.Crash()
	Refused(t, second(ann.TryReceiver("topic://news.eu", durable)), unauthorized, `subscription "audit"`)
	s.asClient("root", "shared-id").Receiver("topic://secrets", durable).Consume("a")
}

func TestCreatingNeedsItsOwnPermission(t *testing.T) {
	t.Parallel()
	s := start(t, user("ann", `send = "#"`, `consume = "#"`, `create = "ann.#"`))
	ann := s.as("ann")
	ann.Sender("ann.queue").Send(Small.Message("a"))
	ann.Receiver("topic://ann.topic")
	Refused(t, second(ann.TrySender("other", nil)), unauthorized, "may not create")
	Refused(t, second(ann.TryReceiver("other")), unauthorized, "may not create")
	Refused(t, second(ann.TryReceiver("other::group")), unauthorized, "may not create")
	Refused(t, ann.Sender("").TrySend(Small.Message("b", To("other"))), unauthorized, "may not create")
}

func TestTemporaryDestinationsHavePermissionsToo(t *testing.T) {
	t.Parallel()
	s := start(t, root(), user("asker", `create = "$temp.*"`), user("replier", `send = "$temp.*"`))
	dynamic := func(options *amqp.ReceiverOptions) { options.DynamicAddress = true }
	replies := s.as("asker").Receiver("", dynamic)
	address, replier := replies.Link.Address(), s.as("replier")
	replier.Sender(address).Send(Small.Message("reply"))
	replies.Consume("reply")

	Refused(t, second(replier.TryReceiver("", dynamic)), unauthorized, `create permission for "$temp.*"`)
	Refused(t, second(replier.TrySender("", &amqp.SenderOptions{DynamicAddress: true})), unauthorized, "no create permission")
	Refused(t, second(s.as("asker").TrySender(address, nil)), unauthorized, "no send permission")
	Refused(t, second(s.as("root").TryReceiver(address)), amqp.ErrCondNotAllowed, "only the connection that made")
}

func TestOnlyTheRoutePermissionAttachesARoutesLinks(t *testing.T) {
	t.Parallel()
	s := start(t, destinations, root(), user("edge", `route = "orders.#"`))
	capability := []string{"towline:route"}
	lane := &amqp.SenderOptions{DesiredCapabilities: capability}
	adverts := func(options *amqp.ReceiverOptions) { options.DesiredCapabilities = capability }
	edge := s.as("edge")
	Check(t, second(edge.TrySender("queue://orders.eu", lane)))
	Check(t, second(edge.TryReceiver("$route", adverts, NoCredit)))
	Refused(t, second(edge.TrySender("queue://payroll", lane)), unauthorized, `route permission for "payroll"`)
	Refused(t, second(edge.TrySender("queue://orders.eu", nil)), unauthorized, "no send permission")
	Refused(t, second(s.as("root").TrySender("queue://orders.eu", lane)), unauthorized, "no route permission")
	Refused(t, second(s.as("root").TryReceiver("$route", adverts)), unauthorized, "no route permission")
}

func TestEachCapRefusesByNameAndFreesItsPlace(t *testing.T) {
	t.Parallel()
	const full = amqp.ErrCondResourceLimitExceeded
	s := start(t, "[limits]\nmax_connections = 2\nmax_sessions = 2\nmax_links = 3\nmax_destinations = 2")
	peer, other := s.Connect(), s.Connect()
	if _, err := s.dial("ws", client.Options{}); err == nil {
		t.Fatal("a third connection was let in")
	} else {
		Mentions(t, err.Error(), "2 connections", "limits.max_connections", string(full))
	}
	other.Close()
	Eventually(t, func() error { return second(s.dial("amqp", client.Options{})) })

	spare, err := peer.Conn.NewSession(Context(t), nil)
	Check(t, err)
	surplus, err := peer.Conn.NewSession(Context(t), nil)
	if err == nil {
		_, err = surplus.NewSender(Context(t), "a", nil)
	}
	Refused(t, err, full, "limits.max_sessions")
	Check(t, spare.Close(Context(t)))
	peer.Session, err = peer.Conn.NewSession(Context(t), nil)
	Check(t, err)

	first := peer.Sender("a")
	peer.Sender("b")
	relay := peer.Sender("")
	Refused(t, relay.TrySend(Small.Message("c", To("c"))), full, "limits.max_destinations")
	Refused(t, second(peer.TrySender("a", nil)), full, "3 links")
	first.Close()
	peer.Sender("a").Send(Small.Message("a"))
}
