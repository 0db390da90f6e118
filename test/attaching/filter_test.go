package attaching

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAPassingSelectorLeavesAGroupsFilterAlone(t *testing.T) {
	s := start(t, "")
	s.Connect().Receiver("T::g").Close()
	s.run("send", "topic://T", "one", "-p", "id=1")
	refusal := s.fails("receive", "T::g", "-s", "id='2'")
	Mentions(t, refusal, "the filter none", `"jms:id='2'"`, `towline queue filter T::g "jms:id='2'"`)
	s.run("send", "topic://T", "three", "-p", "id=3")
	Equal(t, "what the group has", s.run("receive", "T::g", "-n", "2"), "one three")
}

func TestWhoMayJoinAGroupThatHasAFilter(t *testing.T) {
	s := start(t, "")
	s.Connect().Receiver("T::apps", Selector("n > 1")).Close()
	s.run("queue", "create", "T::created", "--filter", "n > 1")
	s.Connect().Receiver("T::changed", Selector("n = 0")).Close()
	s.run("queue", "filter", "T::changed", "n > 1")
	// The first start reads the journal, and the second a checkpoint.
	for _, restart := range []func(){s.Restart, func() { s.Stop(); s.Start() }} {
		restart()
		peer := s.Connect()
		for _, group := range []string{"T::apps", "T::created", "T::changed"} {
			peer.Receiver(group, Selector("n>1")).Close()
			_, err := peer.TryReceiver(group, Selector("n = 0"))
			Refused(t, err, amqp.ErrCondResourceLocked, "n > 1", "n = 0", "towline queue filter "+group)
		}
		_, err := peer.TryReceiver("T::apps")
		Refused(t, err, amqp.ErrCondResourceLocked, "selector is none", `confirm the group's: towline queue filter T::apps "jms:n > 1"`)
		peer.Sender("topic://T").Send(Small.Message("out", Property("n", 1)), Small.Message("in", Property("n", 2)))
		for _, group := range []string{"T::created", "T::changed"} {
			member := peer.Receiver(group)
			member.Consume("in")
			member.Close()
		}
		Mentions(t, s.run("receive", "T::apps", "--json"), `"subject":"in"`)
		Equal(t, "the groups", s.inventory()[:3], []listed{{"T::apps", "jms:n > 1", 0}, {"T::changed", "jms:n > 1", 0}, {"T::created", "jms:n > 1", 0}})
	}
}

func TestTheCommandInARefusalRunsNoneOfAClientsText(t *testing.T) {
	s := start(t, "")
	s.Connect().Receiver("T::a b").Close()
	_, err := s.Connect().TryReceiver("T::a b", Selector("x = '$(rm y)'"))
	Refused(t, err, amqp.ErrCondResourceLocked, `towline queue filter "T::a b" 'jms:x = '\''$(rm y)'\'''`)
}

const subscription = "T::sub|client:app"

// visit connects the application with a selector, and leaves without unsubscribing.
func (s shell) visit(selector string) listed {
	s.t.Helper()
	peer := s.as("app")
	peer.Receiver("T", durable("sub"), Selector(selector), NoCredit)
	peer.Close()
	return s.inventory()[0]
}

func TestADurableSubscriptionStartsAfreshOnlyForANewSelector(t *testing.T) {
	s := start(t, "")
	s.visit("n = 1")
	s.run("send", "topic://T", "m", "-n", "100", "-p", "n:int=1")
	Equal(t, "after other spacing", s.visit("n=1"), listed{subscription, "jms:n = 1", 100})
	s.run("queue", "filter", subscription, "n < 5")
	s.Restart()
	Equal(t, "after the same application", s.visit("n = 1"), listed{subscription, "jms:n < 5", 100})
	Equal(t, "after it took up the operator's filter", s.visit("n<5"), listed{subscription, "jms:n < 5", 100})
	s.run("queue", "filter", subscription, "")
	s.Stop()
	s.Start()
	Equal(t, "after another change by the operator", s.visit("n < 5"), listed{subscription, "", 100})
	Equal(t, "after a new selector", s.visit("n = 1"), listed{subscription, "jms:n = 1", 0})
}

func TestAnotherDefaultDialectCostsADurableSubscriptionNothing(t *testing.T) {
	s := start(t, "")
	s.visit("n = 1")
	s.run("send", "topic://T", "m", "-p", "n:int=1")
	s.RestartWith("[[policy]]\nmatch = 'T'\nfilter_dialect = 'sql92'\n")
	Equal(t, "the subscription", s.visit("n = 1"), listed{subscription, "sql92:n = 1", 1})
}

func TestTheCommandLineNeverStartsADurableSubscriptionAfresh(t *testing.T) {
	s := start(t, "")
	s.visit("n = 1")
	s.run("send", "topic://T", "first", "second", "third", "-p", "n:int=1")
	receive := []string{"receive", "--subscription", "sub", "--client-id", "app"}
	Mentions(t, s.fails(append(receive, "topic://T", "-s", "n = 2")...), "n = 1", "would delete its messages")
	Mentions(t, s.fails(append(receive, "topic://typo")...), "would delete its messages")
	Equal(t, "what it takes with no selector", s.run(append(receive, "topic://T")...), "first")
	s.run("queue", "filter", subscription, "n < 5")
	Equal(t, "what it takes with the operator's", s.run(append(receive, "topic://T", "-s", "n < 5")...), "second")
	Equal(t, "what the application finds", s.visit("n = 1"), listed{subscription, "jms:n < 5", 1})
}

func TestAnUpgradeCostsADurableSubscriptionNothing(t *testing.T) {
	earlier := os.Getenv("TOWLINE_EARLIER_BINARY")
	if earlier == "" {
		t.Skip("TOWLINE_EARLIER_BINARY is not set")
	}
	t.Parallel()
	// A kill leaves the operator's change in the journal. A stop leaves a checkpoint, which does not say whose filter it is.
	for filter, end := range map[string]func(*Broker){"jms:n < 5": (*Broker).Kill, "jms:n = 1": (*Broker).Stop} {
		s := shell{New(t, filepath.Join(t.TempDir(), "data"), ""), t}
		old := s.Command()
		old.Path = earlier
		s.Launch(old)
		s.visit("n = 1")
		s.run("send", "topic://T", "m", "-n", "100", "-p", "n:int=1")
		s.run("queue", "filter", subscription, "n < 5")
		end(s.Broker)
		s.Start()
		Equal(t, "after the same application", s.visit("n = 1"), listed{subscription, filter, 100})
		Equal(t, "after a new selector", s.visit("n = 2"), listed{subscription, "jms:n = 2", 0})
	}
}
