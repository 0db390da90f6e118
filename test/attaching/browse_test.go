package attaching

import (
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestBrowsingAConsumerGroupTakesNothingAndKeepsItsFilter(t *testing.T) {
	s := start(t, "")
	s.run("queue", "create", "T::g", "--filter", "n > 0")
	for _, number := range []string{"1", "2", "3"} {
		s.run("send", "topic://T", "m"+number, "-p", "n:int="+number)
	}
	before := s.inventory()
	Equal(t, "what is there", before, []listed{{"T::g", "jms:n > 0", 3}, {Name: "T"}})
	Equal(t, "what a browser sees", s.run("receive", "T::g", "--browse"), "m1 m2 m3")
	Equal(t, "what one with a selector sees", s.run("receive", "topic://T::g", "--browse", "-s", "n = 2"), "m2")
	unsettled := s.Connect().Receiver("T::g", copies)
	unsettled.Take(3)
	unsettled.Close()
	s.Restart()
	Equal(t, "what is there afterwards", s.inventory(), before)
	Equal(t, "what a consumer gets", s.run("receive", "T::g", "-n", "3"), "m1 m2 m3")
}

func TestABrowserCreatesNothingAtAnyAddress(t *testing.T) {
	s := start(t, "[[topic]]\nname = 'known'\n")
	before := s.inventory()
	for _, address := range []string{"new", "queue://new", "topic://new", "new::g", "known", "topic://known", "known::g", "topic://a.*", "a.#::g"} {
		Equal(t, "what there is at "+address, s.run("receive", address, "--browse"), "")
		s.Connect().Receiver(address, Browser, Selector("n = 1"))
	}
	Equal(t, "what is there while browsers are attached", s.inventory(), before)
	s.run("send", "topic://known", "unheard")
	Equal(t, "the messages that no subscription took", s.Topic("known").Unrouted, 1)
	Mentions(t, s.fails("receive", "$route::queue://new", "--browse"), "the broker's own")
}

func TestABrowserSeesAQueueOrAGroupThatIsMadeLater(t *testing.T) {
	s := start(t, "")
	onQueue, onGroup := s.Connect().Receiver("work", Browser, Selector("n = 2")), s.Connect().Receiver("news::g", Browser)
	s.run("queue", "create", "news::g")
	for _, address := range []string{"work", "topic://news"} {
		s.Connect().Sender(address).Send(Small.Message("1", Property("n", 1)), Large.Message("2", Property("n", 2)))
	}
	onQueue.Expect("2")
	onGroup.Hold("1", "2")
	for _, address := range []string{"work", "news::g"} {
		s.Connect().Receiver(address).Consume("1", "2")
	}
}

func TestABrowserIsNoConsumerOfAGroup(t *testing.T) {
	s := start(t, "[[policy]]\nmatch = 'T'\non_filter_change = 'replace'\n")
	s.Connect().Receiver("T::g", Selector("n = 1")).Close()
	s.Connect().Receiver("T::g", Browser)
	s.Connect().Receiver("T::g", Selector("n = 2"))
	Equal(t, "the consumers", s.Queue("T::g").Consumers, 1)
}

func TestASubscriberThatAsksForCopiesIsNoBrowser(t *testing.T) {
	s := start(t, "")
	subscribers := []*Receiver{
		s.as("app").Receiver("T", durable("sub")),
		s.Connect().Receiver("topic://T", copies),
		s.Connect().Receiver("T", Browser, capability("topic")),
		s.Connect().Receiver("T::g", durable("member")),
	}
	s.Connect().Sender("topic://T").Send(Small.Message("m"))
	for _, each := range subscribers {
		each.Consume("m")
	}
	s.AwaitRemoved("T::g", "acknowledged", 1)
}

func TestARefusedAttachLeavesNoTrace(t *testing.T) {
	s := start(t, "")
	holder := s.as("app").Receiver("T", durable("sub"))
	before := s.inventory()
	noLocal := func(o *amqp.ReceiverOptions) {
		o.Filters = append(o.Filters, amqp.NewLinkFilter("no-local", 0x0000468C00000003, []any{}))
	}
	_, err := s.Connect().TryReceiver("other::g", noLocal)
	Refused(t, err, amqp.ErrCondNotAllowed, "no-local")
	_, err = s.Connect().TryReceiver("other", durable("|"))
	Refused(t, err, amqp.ErrCondInvalidField, "subscription name")
	_, err = s.Connect().TryReceiver("", durable("sub"), func(o *amqp.ReceiverOptions) { o.DynamicAddress = true })
	Refused(t, err, amqp.ErrCondNotAllowed, "temporary")
	// The same client and link name would take the subscription over, if the attach could succeed.
	_, err = s.as("app").TryReceiver("$route", durable("sub"))
	Refused(t, err, amqp.ErrCondInvalidField, "the broker's own")
	Equal(t, "what is there", s.inventory(), before)
	s.Connect().Sender("topic://T").Send(Small.Message("m"))
	holder.Consume("m")
}

func TestALinkToAQueueDisplacesNoSubscriberOfItsName(t *testing.T) {
	s := start(t, "")
	holder := s.as("app").Receiver("T", durable("sub"))
	s.as("app").Receiver("queue://work", durable("sub"))
	s.Connect().Sender("topic://T").Send(Small.Message("m"))
	holder.Consume("m")
}
