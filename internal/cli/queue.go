package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/admin/api"
)

func newQueueCommand() *cobra.Command {
	return newFamily("queue", "List and manage queues, and subscriptions and pull groups (named TOPIC::NAME)",
		newQueueList(),
		newOperator("show QUEUE", "Show a queue's depth, rates and counts", showQueue),
		newQueueCreate(),
		newOperator("delete QUEUE", "Delete a queue or a subscription with its messages", deleteDestination("queues")).destructive(),
		newIntervention("purge QUEUE", "Delete all the messages that wait in a queue", deletion),
		newRewind(),
		newOperator("pause QUEUE", "Stop a queue's deliveries; sends go on", changeQueue("pause", "Paused")),
		newOperator("resume QUEUE", "End a pause", changeQueue("resume", "Resumed")),
		newOperator("filter SUBSCRIPTION FILTER", "Change a subscription's filter, and keep its backlog; '' takes every message", setFilter),
	)
}

func newQueueList() *operator {
	var asked listing
	var order, topic string
	list := newOperator("list", "List queues, subscriptions and pull groups, whose depth is their lag", func(o *operator, _ []string) error {
		const heading = "NAME DEPTH READY BLOCKED DELAYED HELD IN-FLIGHT CONSUMERS IN/S OUT/S OLDEST SIZE STATE"
		return printList(o, &asked, "/queues", url.Values{"sort": {order}, "topic": {topic}}, heading, func(each api.Queue) []any {
			return []any{
				each.Name, each.Depth.Depth, each.Ready, each.Blocked, each.Delayed, each.Held, each.InFlight, each.Consumers,
				fmt.Sprintf("%.1f", each.InRate), fmt.Sprintf("%.1f", each.OutRate),
				textIf(each.Depth.Depth > 0, spanText(each.OldestSeconds)), sizeText(each.Bytes), listText(textIf(each.Kind == pullGroupKind, each.Kind), stateOf(&each)),
			}
		})
	})
	asked.addFlags(list.Command, 0, "keep those whose name has this `TEXT`")
	list.Flags().StringVar(&order, "sort", "name", "sort by `KEY`: name or depth")
	list.Flags().StringVar(&topic, "topic", "", "keep the subscriptions and pull groups of `TOPIC`")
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
	if queue.Kind == pullGroupKind {
		return o.print(queue, pullGroupText(&queue))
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
	fields.field("Recovered", textIf(queue.Recovered > 0, fmt.Sprint(queue.Recovered)))
	fields.field("Enqueued", queue.Enqueued)
	fields.field("Removed", cmp.Or(removedText(queue.Removed), "0"))
	fields.field("Sends", fmt.Sprintf("%d refused, %d duplicates, %d waiting for room", queue.Refused, queue.Duplicates, queue.BlockedSends))
	fields.field("Filter failures", textIf(queue.FilterFailures > 0, fmt.Sprint(queue.FilterFailures)))
	return o.print(queue, fields.String())
}

func newQueueCreate() *operator {
	var filter, from string
	create := newOperator("create NAME", "Create a queue, or the consumer group TOPIC::NAME, unless it exists", func(o *operator, arguments []string) error {
		given := api.NewQueue{From: from}
		if o.Flags().Changed("filter") {
			given.Filter.Filter = &filter
		}
		queue, err := ask[api.Queue](o, http.MethodPut, pathOf("queues", arguments[0]), given)
		if err != nil {
			return err
		}
		return o.say(queue, "The %s %q exists%s.", queue.Kind, queue.Name, textIf(from == "earliest", ", with "+counted(queue.Depth.Depth, "message")))
	})
	create.Flags().StringVar(&filter, "filter", "", "give a consumer group this `FILTER`")
	create.Flags().StringVar(&from, "from", "", "start a new consumer group at `WHERE`: latest (the default), or earliest for what its topic retains")
	return create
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
		return printList(o, &asked, "/topics", url.Values{}, "NAME PUBLISHED UNROUTED REFUSED IN/S RETAINED SIZE", func(each api.Topic) []any {
			var retained, size string
			if kept := each.Retention; kept != nil {
				retained, size = fmt.Sprint(kept.Messages), sizeText(kept.Bytes)
			}
			return []any{each.Name, each.Published, each.Unrouted, each.Refused, fmt.Sprintf("%.1f", each.InRate), retained, size}
		})
	})
	asked.addFlags(list.Command, 0, "keep those whose name has this `TEXT`")
	return newFamily("topic", "List and manage topics", list,
		newOperator("show TOPIC", "Show a topic's counts, and what it retains", showTopic),
		newOperator("create NAME", "Create a topic, unless it exists", func(o *operator, arguments []string) error {
			topic, err := ask[api.Topic](o, http.MethodPut, pathOf("topics", arguments[0]), nil)
			if err != nil {
				return err
			}
			return o.say(topic, "The topic %q exists.", topic.Name)
		}),
		newTopicPurge(),
		newOperator("delete TOPIC", "Delete a topic with its subscriptions, its pull groups and all their messages", deleteDestination("topics")).destructive(),
	)
}
