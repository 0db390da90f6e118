package simulation

import (
	"fmt"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
)

// Applications and an operator disagree about the selectors of this topic's subscriptions.
var (
	newsTopic = broker.Address{Kind: broker.Topic, Name: "news"}
	newsGroup = broker.Address{Kind: broker.Topic, Name: "news", Group: "readers"}
)

// colors stand for selectors, and "" for none.
var colors = []string{"", "red", "blue"}

// selector varies the spacing, which must not matter.
func (w *world) selector(color string) *filter.Filter {
	if color == "" {
		return nil
	}
	compiled, err := filter.Compile(fmt.Sprintf(pick(w.random, "color = '%s'", "color='%s'"), color), "jms")
	w.must(err)
	return compiled
}

// subscription is a consumer group, or else a JMS durable subscription. Nobody
// takes its messages, so its backlog shows each filter that it has had.
type subscription struct {
	belief[subscriptionState]
	name    string
	isGroup bool
	// consumer is attached for as long as its client is connected.
	consumer *engine.Consumer
	client   *client
}

type subscriptionState struct {
	exists, byOperator bool
	// requested is the application's last selector, once an operator has set the filter.
	filter, requested string
	backlog           backlog
}

func newSubscriptions() []*subscription {
	return []*subscription{{name: "news::readers", isGroup: true}, {name: "news::archive|client:client"}}
}

// attachment is what an application asks for. The command line asks for the subscription as it is.
type attachment struct {
	color string
	asIs  bool
}

type verdict string

const (
	refused verdict = "refused"
	joined  verdict = "joined"
	afresh  verdict = "started afresh"
)

// rule says what an attach does to a subscription.
func (w *world) rule(s *subscription, state subscriptionState, wish attachment) (subscriptionState, verdict) {
	busy := s.client != nil && !s.client.gone && s.client.node == w.latest
	last := state.filter
	if state.byOperator {
		last = state.requested
	}
	switch {
	case !state.exists:
		return subscriptionState{exists: true, filter: wish.color}, afresh
	case busy && !s.isGroup:
		return state, refused
	case wish.asIs && (wish.color == "" || wish.color == state.filter):
		return state, joined
	case wish.color == last && !s.isGroup:
		return state, joined
	case wish.color == state.filter && !s.isGroup:
		state.requested = wish.color
		return state, joined
	case !s.isGroup && !wish.asIs:
		return subscriptionState{exists: true, filter: wish.color}, afresh
	case !s.isGroup:
		return state, refused
	case wish.color == state.filter, wish.color == "" && state.byOperator:
		return state, joined
	case w.rules.ReplaceFilter && !busy:
		return subscriptionState{exists: true, filter: wish.color, backlog: state.backlog}, joined
	default:
		return state, refused
	}
}

func (w *world) optionsFor(s *subscription, wish attachment) engine.ConsumerOptions {
	options := engine.ConsumerOptions{Link: ignoredLink{}, Address: newsGroup, Selector: w.selector(wish.color)}
	if !s.isGroup {
		// A JMS durable subscriber asks for copies, and is no browser.
		options.Address, options.Browse = newsTopic, true
		options.Subscription = engine.SubscriptionOptions{Name: "archive", Durable: true}
	}
	options.Subscription.AsIs = wish.asIs
	return options
}

// useSubscriptions does one thing to the topic, from a client of a ready hub.
func (c *client) useSubscriptions() {
	s := pick(c.random, c.subscriptions...)
	switch roll := c.random.IntN(20); {
	case roll < 6:
		c.publishNews()
	case roll < 14:
		c.subscribe(s, attachment{pick(c.random, colors...), c.random.IntN(4) == 0})
	case roll < 17:
		c.refilter(s, pick(c.random, colors...))
	case roll < 19:
		s.detach()
	default:
		c.recreate(s)
	}
	c.node.step()
	for _, each := range c.subscriptions {
		c.node.judgeFilter(each)
	}
}

func (c *client) publishNews() {
	m := c.sendPlain(newsTopic)
	if m == nil {
		return
	}
	for _, s := range c.subscriptions {
		// The candidates agree on the filter, which judgeFilter has seen.
		if state := s.states()[0]; state.exists && (state.filter == "" || state.filter == m.color) {
			c.tally.of(s.name).Enqueued++
			s.change(&c.history, func(state *subscriptionState) { state.backlog.add(m) })
		}
	}
}

func (c *client) subscribe(s *subscription, wish attachment) {
	n := c.node
	c.trace("%s: an attach to %s with %+v", n.name, s.name, wish)
	before := n.imprint()
	consumer, err := n.engine.OpenConsumer(c.connection, c.optionsFor(s, wish))
	status, _ := n.engine.Status(broker.Queue, s.name)
	got := joined
	if err != nil {
		got = refused
	} else if status.ID != before.Destinations[s.name].ID {
		got = afresh
	}
	explained := s.narrow(func(state subscriptionState) bool {
		_, want := c.rule(s, state, wish)
		return want == got
	})
	if !explained {
		c.violate("an attach to %s with %+v %s (%v), and it was one of %+v", s.name, wish, got, err, s.candidates)
	}
	switch {
	case got == refused:
		c.count("refused selector")
		n.judgeUnchanged(before, "a refused attach to "+s.name)
		return
	case got == afresh && s.states()[0].exists:
		c.count("subscription afresh")
		c.forgetSubscription(s)
	case got == joined && status.Filter != before.Destinations[s.name].Filter:
		c.count("replaced filter")
	}
	s.change(&c.history, func(state *subscriptionState) { *state, _ = c.rule(s, *state, wish) })
	s.detach()
	s.consumer, s.client = consumer, c
	if c.random.IntN(4) > 0 {
		s.detach()
	}
}

func (s *subscription) detach() {
	if c := s.client; c != nil && !c.gone && c.node == c.latest {
		c.allow(c.node.engine.CloseConsumer(s.consumer, false))
	}
	s.consumer, s.client = nil, nil
}

func (c *client) refilter(s *subscription, color string) {
	if !s.states()[0].exists {
		return
	}
	c.count("refilter")
	c.trace("%s: the filter of %s becomes %q", c.node.name, s.name, color)
	c.allow(c.node.engine.Refilter(s.name, c.selector(color)))
	s.change(&c.history, func(state *subscriptionState) {
		if !state.byOperator && !s.isGroup {
			state.requested = state.filter
		}
		state.filter, state.byOperator = color, true
	})
}

// recreate has an operator delete a subscription, and declare it again if it is a group.
func (c *client) recreate(s *subscription) {
	c.trace("%s: an operator deletes %s", c.node.name, s.name)
	if s.states()[0].exists {
		c.allow(c.node.engine.Delete(broker.Queue, s.name))
		c.forgetSubscription(s)
	}
	if s.isGroup {
		color := pick(c.random, colors...)
		c.allow(c.node.engine.DeclareGroup(newsGroup, c.selector(color)))
		s.change(&c.history, func(state *subscriptionState) {
			*state = subscriptionState{exists: true, byOperator: true, filter: color}
		})
	}
}

func (c *client) forgetSubscription(s *subscription) {
	c.tally.noteDeletion(s.name, s.states()[0].backlog.length())
	s.change(&c.history, func(state *subscriptionState) { *state = subscriptionState{} })
	s.consumer, s.client = nil, nil
}

func (n *node) judgeFilter(s *subscription) {
	status, err := n.engine.Status(broker.Queue, s.name)
	explained := s.narrow(func(state subscriptionState) bool {
		return state.exists == (err == nil) && (state.filter == "") == (status.Filter == "") && strings.Contains(status.Filter, state.filter)
	})
	if !explained {
		n.violate("%s has the filter %q (%v), and should be one of %+v", s.name, status.Filter, err, s.candidates)
	}
}

// judgeSubscription is for a hub that has applied all changes. What it would
// refuse shows who set the filter, and the application's last selector.
func (n *node) judgeSubscription(s *subscription) {
	n.judgeFilter(s)
	application := &engine.Client{ClientOptions: engine.ClientOptions{ID: "client"}}
	for _, color := range colors {
		for _, wish := range []attachment{{color, false}, {color, true}} {
			err := n.engine.CheckConsumer(application, n.optionsFor(s, wish))
			explained := s.narrow(func(state subscriptionState) bool {
				_, want := n.rule(s, state, wish)
				return (want == refused) == (err != nil)
			})
			if !explained {
				n.violate("an attach to %s with %+v would get %v, and it should be one of %+v", s.name, wish, err, s.candidates)
			}
		}
	}
	got, whole := n.backlogOf(s.name)
	if whole && !s.narrow(func(state subscriptionState) bool { return state.backlog == got }) {
		n.violate("%s has the messages %q, and should be one of %+v", s.name, got, s.candidates)
	}
}
