package admin

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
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

func oldestSeconds(state *queue.Status) int64 { return secondsSince(state.Oldest) }

// secondsSince takes epoch milliseconds, where 0 is none.
func secondsSince(milliseconds int64) int64 {
	if milliseconds == 0 {
		return 0
	}
	return max(time.Now().Unix()-milliseconds/1000, 0)
}

func describeDestination(status *core.Status) api.Destination {
	return api.Destination{
		ID: idText(status.ID), Name: status.Name, Kind: status.Kind.String(), Durable: status.Durable,
		Duplicates: status.Counters.Duplicates, Refused: status.Counters.Refused, BlockedSends: status.BlockedSends,
	}
}

// describeTopic takes nil partitions for a list.
func describeTopic(status *core.Status, partitions []core.PartitionStatus) api.Topic {
	return api.Topic{
		Destination: describeDestination(status), Published: status.Counters.Published, Unrouted: status.Counters.Unrouted,
		InRate: describeRates(status.Rates).InRate, Retention: describeRetention(&status.Retention, partitions),
	}
}

func describeQueue(summary *core.Summary) api.Queue {
	counters, state := &summary.Counters, &summary.Queue
	described := api.Queue{
		Destination: describeDestination(&summary.Status), Filter: summary.Filter, Paused: state.Paused, DeadLetters: summary.DeadLetters,
		Rates: describeRates(summary.Rates), Bytes: state.Bytes, OldestSeconds: oldestSeconds(state),
		Consumers: state.Consumers, Groups: state.Groups, OrderingGroups: state.OrderingGroups, RunnableGroups: state.RunnableGroups,
		Recovered: counters.Recovered, Enqueued: counters.Enqueued, Removed: describeRemoved(counters), FilterFailures: counters.FilterFailures,
	}
	addDepth(&described.Depth, state)
	if isGroup(summary.Kind) {
		described.Topic = summary.Topic
	} else if summary.Kind == broker.Queue {
		described.Topic = broker.VirtualTopicOf(summary.Name)
	}
	return described
}

func isGroup(kind broker.Kind) bool { return kind == broker.Subscription || kind == broker.PullGroup }

func describeRemoved(counters *core.Counters) map[string]uint64 {
	removed := make(map[string]uint64, queue.ReasonCount)
	for reason, count := range counters.Removed {
		removed[queue.Reason(reason).String()] = count
	}
	return removed
}

func describeContents(contents *core.Contents) api.Contents {
	return api.Contents{
		Messages: contents.Messages, InFlight: contents.InFlight, Staged: contents.Staged,
		Consumers: contents.Consumers, Subscriptions: contents.Subscriptions, Plan: encodeContents(contents),
		Retained: contents.Retained, Delayed: contents.Delayed, PullGroups: contents.PullGroups,
	}
}

func showQueue(c *call) (api.Queue, error) {
	detail, err := c.operator.Detail(c.ctx, broker.Queue, c.name)
	if err != nil {
		return api.Queue{}, err
	}
	described := describeQueue(&detail.Summary)
	described.Cursors = describeCursors(detail.Partitions)
	described.Contents = describeContents(&detail.Contents)
	return described, nil
}

func showTopic(c *call) (api.Topic, error) {
	detail, err := c.operator.Detail(c.ctx, broker.Topic, c.name)
	if err != nil {
		return api.Topic{}, err
	}
	described := describeTopic(&detail.Status, detail.Partitions)
	described.Contents = describeContents(&detail.Contents)
	return described, nil
}

// listQueues chooses the page in a first, cheap pass, and describes only that.
func listQueues(c *call) (api.Page[api.Queue], error) {
	asked, pagingErr := c.paging(maxPage)
	kind, kindErr := c.choice("kind", "queue", "subscription", "pull-group", "relay", "outbox", "timetable")
	order, orderErr := c.choice("sort", "name", "depth")
	dead, deadErr := c.choice("dead_letters", "true", "false")
	if err := cmp.Or(pagingErr, kindErr, orderErr, deadErr); err != nil {
		return api.Page[api.Queue]{}, err
	}
	format, topic := byName, c.query.Get("topic")
	if order == "depth" {
		format = byRank
	}
	chosen := newPager[string](asked, format)
	unwanted := func(status core.Status) bool {
		otherTopic := topic != "" && (!isGroup(status.Kind) || status.Topic != topic)
		return (kind != "" && status.Kind.String() != kind) || otherTopic || !c.lists(status.Name, asked)
	}
	err := eachSlice(c.ctx, c.operator, broker.Queue, func(slice []core.Status) {
		slice = slices.DeleteFunc(slice, unwanted)
		if dead != "" {
			slice = c.keepByDeadLetters(slice, dead == "true")
		}
		for index := range slice {
			chosen.add(keyOfQueue(&slice[index], format), slice[index].Name)
		}
	})
	names := namesOf(chosen)
	page := api.Page[api.Queue]{Items: make([]api.Queue, 0, len(names.Items)), Next: names.Next, Total: names.Total}
	for _, summary := range c.operator.Summaries(names.Items) {
		page.Items = append(page.Items, describeQueue(&summary))
	}
	return page, err
}

func keyOfQueue(status *core.Status, format keyFormat) key {
	if format == byRank {
		return key{rank: uint64(math.MaxInt64 - status.Queue.Depth()), name: status.Name}
	}
	return key{name: status.Name}
}

// keepByDeadLetters keeps those of the queues that are for dead letters, or those that are not.
func (c *call) keepByDeadLetters(queues []core.Status, wanted bool) []core.Status {
	verdicts, kept := c.operator.ForDeadLetters(queues), queues[:0]
	for index, verdict := range verdicts {
		if verdict == wanted {
			kept = append(kept, queues[index])
		}
	}
	return kept
}

func listTopics(c *call) (api.Page[api.Topic], error) {
	asked, err := c.paging(maxPage)
	if err != nil {
		return api.Page[api.Topic]{}, err
	}
	chosen := newPager[string](asked, byName)
	err = eachStatus(c.ctx, c.operator, broker.Topic, func(status *core.Status) {
		if c.lists(status.Name, asked) {
			chosen.add(key{name: status.Name}, status.Name)
		}
	})
	names := namesOf(chosen)
	page := api.Page[api.Topic]{Items: make([]api.Topic, 0, len(names.Items)), Next: names.Next, Total: names.Total}
	for _, status := range c.operator.AppendStatuses(nil, broker.Topic, names.Items) {
		page.Items = append(page.Items, describeTopic(&status, nil))
	}
	return page, err
}

// dialectAt returns the dialect of filters without a prefix at a queue or a subscription.
func (c *call) dialectAt(name string) string {
	address, _, _ := strings.Cut(name, "::")
	return c.Core.DialectOf(broker.Address{Name: address})
}

func (c *call) compile(text string) (*filter.Filter, error) {
	return filter.Compile(text, c.dialectAt(c.name))
}

func createTopic(c *call) (api.Topic, error) {
	if err := c.declare(broker.Topic); err != nil {
		return api.Topic{}, err
	}
	return showTopic(c)
}

func createQueue(c *call, given *api.NewQueue) (api.Queue, error) {
	var err error
	switch {
	case given.From != "" && given.From != "earliest" && given.From != "latest":
		err = invalid("from is %.50q, and must be earliest or latest; for a time, create the group and then rewind it", given.From)
	case strings.Contains(c.name, "::"):
		err = c.declareGroup(given.Filter.Filter, given.From == "earliest")
	case given.From != "":
		err = invalid("a queue starts empty: only a subscription, named TOPIC::NAME, can start from a topic's earliest message")
	case given.Filter.Filter != nil:
		err = invalid("a queue has no filter: only a subscription, named TOPIC::NAME, has")
	default:
		err = c.declare(broker.Queue)
	}
	if err != nil {
		return api.Queue{}, err
	}
	return showQueue(c)
}

func (c *call) declareGroup(text *string, fromEarliest bool) (err error) {
	address, refusal := broker.ParseAddress(c.name, broker.Topic)
	if refusal != nil {
		return refusal
	}
	if name := address.Name + "::" + address.Group; name != c.name {
		return invalid("give the name without its prefix, as %q", name)
	}
	var selector *filter.Filter
	if text != nil {
		selector, err = c.compile(*text)
		if err != nil {
			return err
		}
		c.noteFilter(selector)
	}
	declare := c.operator.DeclareGroup
	if fromEarliest {
		declare = c.operator.DeclareGroupFromEarliest
	}
	if err := declare(c.ctx, address, selector); err != nil {
		return err
	}
	status, err := c.operator.Status(broker.Queue, c.name)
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
	return c.change(&given.Target, func(target core.QueueRef) error { return c.operator.Refilter(c.ctx, target, selector) })
}

func (c *call) noteFilter(selector *filter.Filter) {
	const limit = 1000
	text := selector.String()
	c.note("filter", text[:min(len(text), limit)])
}

func pauseQueue(paused bool) func(*call, *api.Target) (api.Queue, error) {
	return func(c *call, given *api.Target) (api.Queue, error) {
		return c.change(given, func(target core.QueueRef) error { return c.operator.Pause(c.ctx, target, paused) })
	}
}

// change runs a command on the queue that the request means, and shows the result.
func (c *call) change(given *api.Target, command func(core.QueueRef) error) (api.Queue, error) {
	target := core.QueueRef{Name: c.name}
	if given.QueueID != nil {
		id, err := parseID("queue_id", *given.QueueID)
		if err != nil {
			return api.Queue{}, err
		}
		target.ID = id
	}
	if err := command(target); err != nil {
		return api.Queue{}, err
	}
	return showQueue(c)
}

func deleteDestination(kind broker.Kind) func(*call, *api.Deletion) (api.Empty, error) {
	return func(c *call, given *api.Deletion) (api.Empty, error) {
		if given.Plan == nil {
			return api.Empty{}, c.operator.Delete(c.ctx, kind, c.name)
		}
		shown, err := decodeContents(*given.Plan)
		if err != nil {
			return api.Empty{}, err
		}
		return api.Empty{}, c.operator.DeleteShown(c.ctx, kind, c.name, shown)
	}
}
