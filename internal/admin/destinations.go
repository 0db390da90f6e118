package admin

import (
	"cmp"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/queue"
)

func addDepth(sum *api.Depth, state *queue.Status) {
	sum.Depth += state.Depth()
	sum.Ready += state.Ready
	sum.Blocked += state.Blocked
	sum.Delayed += state.Delayed
	sum.Held += state.Held
	sum.InFlight += state.InFlight
}

func oldestSeconds(state *queue.Status) int64 {
	if state.Oldest == 0 {
		return 0
	}
	return max(time.Now().Unix()-state.Oldest/1000, 0)
}

func describeDestination(status *engine.Status) api.Destination {
	return api.Destination{
		ID: idText(status.ID), Name: status.Name, Kind: status.Kind.String(), Durable: status.Durable,
		Duplicates: status.Counters.Duplicates, Refused: status.Counters.Refused, BlockedSends: status.BlockedSends,
	}
}

func (c *call) describeTopic(status *engine.Status) api.Topic {
	return api.Topic{
		Destination: describeDestination(status), Published: status.Counters.Published, Unrouted: status.Counters.Unrouted,
		InRate: c.sampler.rates(broker.Topic, status.Name).InRate,
	}
}

func (c *call) describeQueue(e *engine.Engine, status *engine.Status) api.Queue {
	counters, state := &status.Counters, &status.Queue
	described := api.Queue{
		Destination: describeDestination(status), Filter: status.Filter, Paused: state.Paused, DeadLetters: hasDeadLetters(e, status),
		Rates: c.sampler.rates(broker.Queue, status.Name), Bytes: state.Bytes, OldestSeconds: oldestSeconds(state),
		Consumers: state.Consumers, Groups: state.Groups, OrderingGroups: state.OrderingGroups, RunnableGroups: state.RunnableGroups,
		Recovered: counters.Recovered, Enqueued: counters.Enqueued, Removed: describeRemoved(counters), FilterFailures: counters.FilterFailures,
	}
	addDepth(&described.Depth, state)
	if status.Kind == broker.Subscription {
		described.Topic = status.Topic
	}
	return described
}

func describeRemoved(counters *engine.Counters) map[string]uint64 {
	removed := make(map[string]uint64, queue.ReasonCount)
	for reason, count := range counters.Removed {
		removed[queue.Reason(reason).String()] = count
	}
	return removed
}

// describeContents takes a destination that exists.
func describeContents(e *engine.Engine, kind broker.Kind, name string) api.Contents {
	contents, _ := e.Contents(kind, name)
	return api.Contents{
		Messages: contents.Messages, InFlight: contents.InFlight, Staged: contents.Staged,
		Consumers: contents.Consumers, Subscriptions: contents.Subscriptions, Plan: encodeContents(&contents),
	}
}

func isDeadLetter(message *queue.Message) bool {
	return message.Origin != nil && message.Origin.Reason != queue.Moved
}

func hasDeadLetters(e *engine.Engine, status *engine.Status) bool {
	if status.Kind != broker.Queue {
		return false
	}
	oldest, _ := e.Inspect(status.Name, 0, 1)
	defer release(oldest)
	return (len(oldest) > 0 && isDeadLetter(&oldest[0].Message)) || e.TakesLetters(status.Name) || status.Name == e.Routing.ErrorQueue
}

func (c *call) statusOf(kind broker.Kind, name string) (status engine.Status, err error) {
	err = c.do(func(e *engine.Engine) (missing *broker.Error) {
		status, missing = e.Status(kind, name)
		return missing
	})
	return status, err
}

func showQueue(c *call) (described api.Queue, err error) {
	err = c.do(func(e *engine.Engine) *broker.Error {
		status, missing := e.Status(broker.Queue, c.name)
		if missing == nil {
			described = c.describeQueue(e, &status)
			described.Contents = describeContents(e, broker.Queue, c.name)
		}
		return missing
	})
	return described, err
}

func showTopic(c *call) (described api.Topic, err error) {
	err = c.do(func(e *engine.Engine) *broker.Error {
		status, missing := e.Status(broker.Topic, c.name)
		if missing == nil {
			described = c.describeTopic(&status)
			described.Contents = describeContents(e, broker.Topic, c.name)
		}
		return missing
	})
	return described, err
}

// listQueues chooses the page in a first, cheap pass, and describes only that.
func listQueues(c *call) (api.Page[api.Queue], error) {
	asked, pagingErr := c.paging(maxPage)
	kind, kindErr := c.choice("kind", "queue", "subscription", "relay", "outbox")
	order, orderErr := c.choice("sort", "name", "depth")
	dead, deadErr := c.choice("dead_letters", "true", "false")
	if err := cmp.Or(pagingErr, kindErr, orderErr, deadErr); err != nil {
		return api.Page[api.Queue]{}, err
	}
	topic, candidates := c.query.Get("topic"), c.visibleNames(broker.Queue, asked)
	all := make([]keyed[string], 0, len(candidates))
	visit(c.Core, broker.Queue, candidates, func(e *engine.Engine, status *engine.Status) {
		switch {
		case kind != "" && status.Kind.String() != kind:
		case topic != "" && (status.Kind != broker.Subscription || status.Topic != topic):
		case dead != "" && hasDeadLetters(e, status) != (dead == "true"):
		case order == "depth":
			all = append(all, keyed[string]{numberKey(uint64(math.MaxInt64-status.Queue.Depth())) + status.Name, status.Name})
		default:
			all = append(all, keyed[string]{status.Name, status.Name})
		}
	})
	names := pageOf(asked, all)
	page := api.Page[api.Queue]{Items: make([]api.Queue, 0, len(names.Items)), Next: names.Next, Total: names.Total}
	visit(c.Core, broker.Queue, names.Items, func(e *engine.Engine, status *engine.Status) {
		page.Items = append(page.Items, c.describeQueue(e, status))
	})
	return page, nil
}

func listTopics(c *call) (api.Page[api.Topic], error) {
	asked, err := c.paging(maxPage)
	if err != nil {
		return api.Page[api.Topic]{}, err
	}
	var all []keyed[api.Topic]
	visit(c.Core, broker.Topic, c.visibleNames(broker.Topic, asked), func(_ *engine.Engine, status *engine.Status) {
		all = append(all, keyed[api.Topic]{status.Name, c.describeTopic(status)})
	})
	return pageOf(asked, all), nil
}

// dialectAt returns the dialect of filters without a prefix at a queue or a subscription.
func (c *call) dialectAt(name string) string {
	address, _, _ := strings.Cut(name, "::")
	return c.Core.DialectOf(broker.Address{Name: address})
}

func (c *call) compile(text string) (*filter.Filter, error) {
	return filter.Compile(text, c.dialectAt(c.name))
}

// declare refuses a name that a client would read as another address.
func (c *call) declare(kind broker.Kind) error {
	if address, refusal := broker.ParseAddress(c.name, kind); refusal == nil && address.Group == "" && address.Name != c.name {
		return invalid("give the name without its prefix, as %q", address.Name)
	}
	return c.store(func(e *engine.Engine) *broker.Error { return e.Declare(kind, c.name) })
}

func createTopic(c *call) (api.Topic, error) {
	if err := c.declare(broker.Topic); err != nil {
		return api.Topic{}, err
	}
	return showTopic(c)
}

func createQueue(c *call, given *api.Filter) (api.Queue, error) {
	var err error
	switch {
	case strings.Contains(c.name, "::"):
		err = c.declareGroup(given.Filter)
	case given.Filter != nil:
		err = invalid("a queue has no filter: only a subscription, named TOPIC::NAME, has")
	default:
		err = c.declare(broker.Queue)
	}
	if err != nil {
		return api.Queue{}, err
	}
	return showQueue(c)
}

func (c *call) declareGroup(text *string) (err error) {
	address, refusal := broker.ParseAddress(c.name, broker.Topic)
	if refusal != nil {
		return refusal
	}
	if name := address.Name + "::" + address.Group; name != c.name {
		return invalid("give the name without its prefix, as %q", name)
	}
	var selector *filter.Filter
	if text != nil {
		if selector, err = c.compile(*text); err != nil {
			return err
		}
		c.noteFilter(selector)
	}
	if err := c.store(func(e *engine.Engine) *broker.Error { return e.DeclareGroup(address, selector) }); err != nil {
		return err
	}
	status, err := c.statusOf(broker.Queue, c.name)
	if err == nil && text != nil && status.Filter != selector.String() {
		return fail(http.StatusConflict, "the subscription exists with another filter, %.200q; change that instead", status.Filter)
	}
	return err
}

func setFilter(c *call, given *api.FilterChange) (api.Queue, error) {
	if given.Filter.Filter == nil {
		return api.Queue{}, invalid(`the field "filter" is missing; an empty one takes every message`)
	}
	selector, err := c.compile(*given.Filter.Filter)
	if err != nil {
		return api.Queue{}, err
	}
	c.noteFilter(selector)
	return c.change(&given.Target, func(e *engine.Engine) *broker.Error { return e.Refilter(c.name, selector) })
}

func (c *call) noteFilter(selector *filter.Filter) {
	const limit = 1000
	text := selector.String()
	c.note("filter", text[:min(len(text), limit)])
}

func pauseQueue(paused bool) func(*call, *api.Target) (api.Queue, error) {
	return func(c *call, given *api.Target) (api.Queue, error) {
		return c.change(given, func(e *engine.Engine) *broker.Error { return e.Pause(c.name, paused) })
	}
}

// change runs a command on the queue, unless target names another.
func (c *call) change(target *api.Target, command func(*engine.Engine) *broker.Error) (_ api.Queue, err error) {
	var id uint64
	if target.QueueID != nil {
		if id, err = parseID("queue_id", *target.QueueID); err != nil {
			return api.Queue{}, err
		}
	}
	err = c.store(func(e *engine.Engine) *broker.Error {
		if id != 0 {
			if refusal := e.Expect(broker.Queue, c.name, id); refusal != nil {
				return refusal
			}
		}
		return command(e)
	})
	if err != nil {
		return api.Queue{}, err
	}
	return showQueue(c)
}

func deleteDestination(kind broker.Kind) func(*call, *api.Deletion) (api.Empty, error) {
	return func(c *call, given *api.Deletion) (api.Empty, error) {
		if given.Plan == nil {
			return api.Empty{}, c.store(func(e *engine.Engine) *broker.Error { return e.Delete(kind, c.name) })
		}
		shown, err := decodeContents(*given.Plan)
		if err != nil {
			return api.Empty{}, err
		}
		return api.Empty{}, c.store(func(e *engine.Engine) *broker.Error { return e.DeleteShown(kind, c.name, shown) })
	}
}
