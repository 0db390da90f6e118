package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/admin/api"
)

func newQueueCommand() *cobra.Command {
	return newFamily("queue", "List and manage queues and subscriptions (named TOPIC::NAME)",
		newQueueList(),
		newOperator("show QUEUE", "Show a queue's depth, rates and counts", showQueue),
		newQueueCreate(),
		newOperator("delete QUEUE", "Delete a queue or a subscription with its messages", deleteQueue).destructive(),
		newIntervention("purge QUEUE", "Delete all the messages that wait in a queue", deletion),
		newOperator("pause QUEUE", "Stop a queue's deliveries; sends go on", changeQueue("pause", "Paused")),
		newOperator("resume QUEUE", "End a pause", changeQueue("resume", "Resumed")),
		newOperator("filter SUBSCRIPTION FILTER", "Change a subscription's filter, and keep its backlog; '' takes every message", setFilter),
	)
}

func newQueueList() *operator {
	var asked listing
	var order, topic string
	list := newOperator("list", "List queues and subscriptions", func(o *operator, _ []string) error {
		const heading = "NAME DEPTH READY BLOCKED DELAYED HELD IN-FLIGHT CONSUMERS IN/S OUT/S OLDEST SIZE STATE"
		return printList(o, &asked, "/queues", url.Values{"sort": {order}, "topic": {topic}}, heading, func(each api.Queue) []any {
			return []any{
				each.Name, each.Depth.Depth, each.Ready, each.Blocked, each.Delayed, each.Held, each.InFlight, each.Consumers,
				fmt.Sprintf("%.1f", each.InRate), fmt.Sprintf("%.1f", each.OutRate),
				textIf(each.Depth.Depth > 0, spanText(each.OldestSeconds)), sizeText(each.Bytes), stateOf(&each),
			}
		})
	})
	asked.addFlags(list.Command, 0, "keep those whose name has this `TEXT`")
	list.Flags().StringVar(&order, "sort", "name", "sort by `KEY`: name or depth")
	list.Flags().StringVar(&topic, "topic", "", "keep the subscriptions to `TOPIC`")
	return list
}

func stateOf(queue *api.Queue) string {
	return cmp.Or(textIf(queue.Paused, "paused"), textIf(queue.BlockedSends > 0, "full"), textIf(!queue.Durable, "temporary"))
}

func showQueue(o *operator, arguments []string) error {
	queue, err := ask[api.Queue](o, http.MethodGet, pathOf("queues", arguments[0]), nil)
	if err != nil {
		return err
	}
	var removed []string
	for _, reason := range slices.Sorted(maps.Keys(queue.Removed)) {
		if count := queue.Removed[reason]; count > 0 {
			removed = append(removed, fmt.Sprint(count, " ", reason))
		}
	}
	var fields table
	fields.field("Name", queue.Name)
	fields.field("Kind", queue.Kind)
	fields.field("State", stateOf(&queue))
	fields.field("Filter", queue.Filter)
	fields.field("Messages", depthText(queue.Depth))
	fields.field("Size", sizeText(queue.Bytes))
	fields.field("Oldest", textIf(queue.Depth.Depth > 0, spanText(queue.OldestSeconds)))
	fields.field("Rates", ratesText(queue.Rates))
	fields.field("Consumers", queue.Consumers)
	fields.field("Groups", fmt.Sprintf("%d message, %d ordering, %d could run now", queue.Groups, queue.OrderingGroups, queue.RunnableGroups))
	fields.field("Enqueued", queue.Enqueued)
	fields.field("Removed", cmp.Or(strings.Join(removed, ", "), "0"))
	fields.field("Sends", fmt.Sprintf("%d refused, %d duplicates, %d waiting for room", queue.Refused, queue.Duplicates, queue.BlockedSends))
	fields.field("Filter failures", textIf(queue.FilterFailures > 0, fmt.Sprint(queue.FilterFailures)))
	return o.print(queue, fields.String())
}

func newQueueCreate() *operator {
	var filter string
	create := newOperator("create NAME", "Create a queue, or the consumer group TOPIC::NAME, unless it exists", func(o *operator, arguments []string) error {
		var given api.Filter
		if o.Flags().Changed("filter") {
			given.Filter = &filter
		}
		queue, err := ask[api.Queue](o, http.MethodPut, pathOf("queues", arguments[0]), given)
		if err != nil {
			return err
		}
		return o.say(queue, "The %s %q exists.", queue.Kind, queue.Name)
	})
	create.Flags().StringVar(&filter, "filter", "", "give a consumer group this `FILTER`")
	return create
}

func deleteQueue(o *operator, arguments []string) error {
	path := pathOf("queues", arguments[0])
	queue, err := ask[api.Queue](o, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	loss := fmt.Sprintf("the %s %q with %s", queue.Kind, queue.Name, counted(queue.Depth.Depth, "message"))
	if err := o.confirm("This deletes %s%s.", loss, textIf(queue.Consumers > 0, ", and detaches "+counted(queue.Consumers, "consumer"))); err != nil {
		return err
	}
	if _, err := ask[api.Empty](o, http.MethodDelete, path, nil); err != nil {
		return err
	}
	return o.say(api.Empty{}, "Deleted %s.", loss)
}

func changeQueue(action, done string) func(*operator, []string) error {
	return func(o *operator, arguments []string) error {
		queue, err := ask[api.Queue](o, http.MethodPost, pathOf("queues", arguments[0], action), nil)
		if err != nil {
			return err
		}
		return o.say(queue, "%s the %s %q.", done, queue.Kind, queue.Name)
	}
}

func setFilter(o *operator, arguments []string) error {
	queue, err := ask[api.Queue](o, http.MethodPut, pathOf("queues", arguments[0], "filter"), api.Filter{Filter: &arguments[1]})
	if err != nil {
		return err
	}
	return o.say(queue, "The subscription %q keeps its %s, and now takes %s.",
		queue.Name, counted(queue.Depth.Depth, "message"), cmp.Or(queue.Filter, "every message"))
}

func newTopicCommand() *cobra.Command {
	var asked listing
	list := newOperator("list", "List topics", func(o *operator, _ []string) error {
		return printList(o, &asked, "/topics", url.Values{}, "NAME PUBLISHED UNROUTED REFUSED IN/S", func(each api.Topic) []any {
			return []any{each.Name, each.Published, each.Unrouted, each.Refused, fmt.Sprintf("%.1f", each.InRate)}
		})
	})
	asked.addFlags(list.Command, 0, "keep those whose name has this `TEXT`")
	return newFamily("topic", "List and manage topics", list,
		newOperator("create NAME", "Create a topic, unless it exists", func(o *operator, arguments []string) error {
			topic, err := ask[api.Topic](o, http.MethodPut, pathOf("topics", arguments[0]), nil)
			if err != nil {
				return err
			}
			return o.say(topic, "The topic %q exists.", topic.Name)
		}),
		newOperator("delete TOPIC", "Delete a topic with its subscriptions and their messages", deleteTopic).destructive(),
	)
}

func deleteTopic(o *operator, arguments []string) error {
	path := pathOf("topics", arguments[0])
	if _, err := ask[api.Topic](o, http.MethodGet, path, nil); err != nil {
		return err
	}
	subscriptions, _, err := gather[api.Queue](o, "/queues", url.Values{"topic": {arguments[0]}}, 0)
	if err != nil {
		return err
	}
	var messages int64
	for _, each := range subscriptions {
		messages += each.Depth.Depth
	}
	loss := fmt.Sprintf("the topic %q with %s and %s", arguments[0], counted(len(subscriptions), "subscription"), counted(messages, "message"))
	if err := o.confirm("This deletes %s.", loss); err != nil {
		return err
	}
	if _, err := ask[api.Empty](o, http.MethodDelete, path, nil); err != nil {
		return err
	}
	return o.say(api.Empty{}, "Deleted %s.", loss)
}

func newGroupCommand() *cobra.Command {
	var asked listing
	var held bool
	list := newOperator("list QUEUE", "List a queue's ordering groups, then its message groups", func(o *operator, arguments []string) error {
		var groups []api.Group
		for _, kind := range []string{"ordering", "message"} {
			found, _, err := gather[api.Group](o, pathOf("queues", arguments[0], "groups"), url.Values{"kind": {kind}, "search": {asked.search}}, 0)
			if err != nil {
				return err
			}
			groups = append(groups, slices.DeleteFunc(found, func(each api.Group) bool { return held && !each.Held })...)
		}
		return printItems(o, groups, "NAME KIND WAITING IN-FLIGHT HEAD OWNER STATE", func(each api.Group) []any {
			return []any{each.Name, each.Kind, each.Waiting, each.InFlight, each.Head, cmp.Or(each.Owner, new(api.Consumer)).ClientID, textIf(each.Held, "held")}
		})
	})
	list.Flags().StringVar(&asked.search, "search", "", "keep those whose name starts with this `TEXT`")
	list.Flags().BoolVar(&held, "held", false, "keep those that wait for an operator")
	return newFamily("group", "List groups, and let held ones go on", list,
		newOperator("retry QUEUE GROUP", "Let a held ordering group try its first message again", resumeGroup("retry")),
		newOperator("skip QUEUE GROUP", "Dead-letter a held ordering group's first message, and let the rest go on", resumeGroup("skip")).destructive(),
	)
}

func resumeGroup(action string) func(*operator, []string) error {
	return func(o *operator, arguments []string) error {
		queue, group := arguments[0], arguments[1]
		if action == "skip" {
			if err := o.confirm("This takes the first message of the group %q out of %q, to the dead-letter queue if there is one.", group, queue); err != nil {
				return err
			}
		}
		if _, err := ask[api.Empty](o, http.MethodPost, pathOf("queues", queue, "groups", group, action), nil); err != nil {
			return err
		}
		return o.say(api.Empty{}, "The group %q goes on.", group)
	}
}
