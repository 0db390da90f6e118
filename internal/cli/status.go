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

func depthText(depth api.Depth) string {
	return fmt.Sprintf("%d (%d ready, %d blocked, %d delayed, %d held, %d in flight)",
		depth.Depth, depth.Ready, depth.Blocked, depth.Delayed, depth.Held, depth.InFlight)
}

func ratesText(rates api.Rates) string {
	return fmt.Sprintf("%.1f/s in, %.1f/s out", rates.InRate, rates.OutRate)
}

// countText is empty for 0.
func countText(count uint64, what string) string {
	return textIf(count > 0, fmt.Sprint(count, " ", what))
}

// listText joins the parts that are not empty.
func listText(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func removedText(removed map[string]uint64) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(removed)) {
		parts = append(parts, countText(removed[reason], reason))
	}
	return listText(parts...)
}

// notKeptText counts the messages that were confirmed and entered no queue.
func notKeptText(status *api.Status) string {
	return listText(
		countText(status.Unrouted-min(status.WithoutTopic, status.Unrouted), "without a subscription"),
		countText(status.WithoutTopic, "without a topic"),
		countText(status.DroppedReplies, "for a temporary destination that had gone"),
		countText(status.Duplicates+status.RoutedRepeats, "repeated"),
		countText(status.SkippedCopies, "left to another path at a route's cap"),
	)
}

func newStatusCommand() *cobra.Command {
	return newOperator("status", "Show the state of a broker", func(o *operator, _ []string) error {
		status, err := ask[api.Status](o, http.MethodGet, "/status", nil)
		if err != nil {
			return err
		}
		var fields table
		fields.field("Broker", status.Name)
		fields.field("State", cmp.Or(textIf(status.Refusing != "", "refusing sends: "+status.Refusing), "ready"))
		fields.field("Started", momentText(status.Started))
		fields.field("Destinations", counted(status.Queues, "queue")+", "+counted(status.Topics, "topic")+", "+counted(status.Subscriptions, "subscription")+
			textIf(status.PullGroups > 0, ", "+counted(status.PullGroups, "pull group")))
		fields.field("Clients", counted(status.Connections, "connection")+", "+counted(status.Consumers, "consumer"))
		fields.field("Messages", depthText(status.Depth))
		fields.field("Oldest", textIf(status.Depth.Depth > 0, spanText(status.OldestSeconds)))
		fields.field("Retained", retainedText(&status.Retained))
		fields.field("Lag", textIf(status.PullGroups > 0, counted(status.Retained.Lag, "message")+" in pull groups"))
		fields.field("In doubt", inDoubtText(&status))
		fields.field("Rates", ratesText(status.Rates))
		fields.field("In", fmt.Sprintf("%d enqueued", status.Enqueued)+textIf(status.Recovered > 0, fmt.Sprintf(", %d recovered at the start", status.Recovered)))
		fields.field("Out", cmp.Or(listText(removedText(status.Removed), countText(status.DeletedMessages, "deleted with their queue")), "0"))
		fields.field("Not kept", notKeptText(&status))
		fields.field("Disk", sizeText(status.DiskBytes)+", with "+sizeText(status.LiveBytes)+" of messages")
		fields.field("Memory", textIf(status.Memory.Limit > 0, sizeText(status.Memory.Bytes)+" of "+sizeText(status.Memory.Limit)))
		fields.field("Indexes", sizeText(status.IndexBytes)+" of "+sizeText(status.IndexLimit))
		return o.print(status, fields.String()+holdersText(&status)+memoryText(&status.Memory))
	}).Command
}

// memoryText has a table each for the kinds, the clients and the destinations, unless it would be empty.
func memoryText(memory *api.Memory) (text string) {
	uses := table{{"MEMORY", "SIZE", "HOLDS"}}
	for _, each := range memory.Uses {
		uses.add(each.Kind, sizeText(each.Bytes), each.Description)
	}
	clients := table{{"CONNECTION", "SIZE", "MOSTLY", "CLIENT", "USER", "ADDRESS"}}
	for _, each := range memory.Clients {
		var mostly string
		if len(each.Uses) > 0 {
			mostly = each.Uses[0].Kind
		}
		clients.add(each.Connection, sizeText(each.Bytes), mostly, shortened(each.ClientID, 80), each.User, each.Address)
	}
	destinations := table{{"DESTINATION", "SIZE", "KIND", "MESSAGES"}}
	for _, each := range memory.Destinations {
		destinations.add(each.Name, sizeText(each.Bytes), each.Kind, each.Messages)
	}
	for _, each := range []table{uses, clients, destinations} {
		text += textIf(len(each) > 1, "\n"+each.String())
	}
	return text
}

func newWhyCommand() *cobra.Command {
	why := newOperator("why QUEUE [MESSAGE]", "Say why a message waits, what blocks it, and what to do", func(o *operator, arguments []string) error {
		path := pathOf("queues", arguments[0], "why")
		if len(arguments) > 1 {
			path += "?" + url.Values{"message": {arguments[1]}}.Encode()
		}
		why, err := ask[api.Explanation](o, http.MethodGet, path, nil)
		if err != nil {
			return err
		}
		var fields table
		fields.field("Message", why.Message)
		fields.field("Cause", why.Cause+": "+why.Summary)
		fields.field("Blocked by", textIf(why.Blocker != "", "message "+why.Blocker))
		fields.field("Group", why.Group)
		if consumer := why.Consumer; consumer != nil {
			fields.field("Consumer", fmt.Sprintf("%s of the client %q, with %d unsettled and a credit of %d",
				consumer.ID, consumer.ClientID, consumer.Unsettled, consumer.Credit))
		}
		fields.field("Since", momentText(why.Since))
		fields.field("Until", momentText(why.Until))
		fields.field("Remedy", why.Remedy)
		fields.field("Next", nextStep(arguments[0], &why))
		return o.print(why, fields.String())
	})
	why.Long = why.Short + `.

MESSAGE is an id from 'towline message list', or a JMSMessageID. The default is the
oldest message that waits. A subscription or a pull group is named TOPIC::NAME.`
	return why.Command
}

// nextStep returns the command that carries out a remedy, or that leads to it.
func nextStep(queue string, why *api.Explanation) string {
	switch queue = shellWord(queue); why.Cause {
	case "paused":
		return "towline queue resume " + queue
	case "group-held":
		return "towline group retry " + queue + " " + shellWord(why.Group) + " " + shellWord(why.Blocker)
	case "predecessor-waiting":
		return "towline why " + queue + " " + shellWord(why.Blocker)
	case "no-matching-selector", "no-credit":
		return "towline consumer list " + queue
	case "not-pulled", "behind", "rewind-pending":
		return "towline queue show " + queue
	case "uncommitted":
		return "towline message show " + queue + " " + shellWord(cmp.Or(why.Blocker, why.Message))
	case "prepared-transaction":
		return "towline transaction list --search " + shellWord(why.Transaction)
	case "no-host-known", "route-down", "remote-queue-full":
		return "towline route list"
	}
	if why.Consumer != nil && why.Cause != "dispatching" {
		return "towline connection list --search " + shellWord(why.Consumer.ClientID)
	}
	return ""
}

// shellWord quotes users' text, so that a suggested command is safe to paste.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:/-"
	if text != "" && !strings.ContainsFunc(text, func(character rune) bool { return !strings.ContainsRune(plain, character) }) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func newConsumerCommand() *cobra.Command {
	var asked listing
	list := newOperator("list [QUEUE]", "List the consumers of one queue, or of all", func(o *operator, arguments []string) error {
		path := "/consumers"
		if len(arguments) > 0 {
			path = pathOf("queues", arguments[0], "consumers")
		}
		return printList(o, &asked, path, url.Values{}, "QUEUE ID CLIENT CREDIT UNSETTLED DELIVERED GROUPS PROGRESSED SELECTOR", func(each api.Consumer) []any {
			return []any{
				each.Queue, each.ID + traitsOf(&each), each.ClientID, each.Credit, each.Unsettled, each.Delivered,
				each.Groups, ageText(each.Progressed), shortened(each.Selector, 80),
			}
		})
	})
	asked.addFlags(list.Command, 0, "keep those whose queue or client id has this `TEXT`")
	return newFamily("consumer", "List consumers", list)
}

func newConnectionCommand() *cobra.Command {
	var asked listing
	list := newOperator("list", "List the clients' connections", func(o *operator, _ []string) error {
		return printList(o, &asked, "/connections", url.Values{}, "ID CLIENT USER ADDRESS TRANSPORT SESSIONS LINKS AGE", func(each api.Connection) []any {
			return []any{each.ID, each.ClientID, each.User, each.Address, each.Transport, each.Sessions, each.Links, ageText(each.Opened)}
		})
	})
	asked.addFlags(list.Command, 0, "keep those whose client id, user or address has this `TEXT`")
	return newFamily("connection", "List and close connections", list,
		newOperator("close ID", "Close a connection; its unsettled messages return to their queues", func(o *operator, arguments []string) error {
			done, err := ask[api.Empty](o, http.MethodDelete, pathOf("connections", arguments[0]), nil)
			if err != nil {
				return err
			}
			return o.say(done, "Closed connection %s.", arguments[0])
		}))
}

func newRouteCommand() *cobra.Command {
	return newFamily("route", "Show the routes to other brokers",
		newOperator("list", "List the routes, their backlogs, and the brokers downstream", func(o *operator, _ []string) error {
			routing, err := ask[api.Routing](o, http.MethodGet, "/routes", nil)
			if err != nil {
				return err
			}
			return o.print(routing, routingText(&routing))
		}))
}

func routingText(routing *api.Routing) string {
	routes := table{{"TARGET", "BROKER", "STATE", "FOR", "MESSAGES", "SIZE", "CAUSE"}}
	backlogs := table{{"BACKLOG", "MESSAGES", "SIZE", "CAUSE"}}
	departures := table{{"TARGET", "REMOVED"}}
	for _, each := range routing.Routes {
		if gone := listText(removedText(each.Removed), countText(each.Skipped, "left to another path")); gone != "" {
			departures.add(each.Target, gone)
		}
		state := cmp.Or(textIf(!each.Configured, "removed"), textIf(each.Connected, "up"), "down")
		routes.add(each.Target, each.Broker, state, ageText(each.Since), each.Messages, sizeText(each.Bytes), each.Cause)
		for _, backlog := range each.Backlogs {
			backlogs.add(backlog.Queue, backlog.Messages, sizeText(backlog.Bytes), backlog.Cause)
		}
	}
	network, names := table{{"DOWNSTREAM", "QUEUES", "TARGETS"}}, map[string]string{routing.ID: routing.Name}
	for _, each := range routing.Network {
		names[each.ID] = each.Name
	}
	for _, each := range routing.Network {
		var targets []string
		for _, id := range each.Targets {
			targets = append(targets, cmp.Or(names[id], id))
		}
		network.add(each.Name, each.Queues, strings.Join(targets, ", "))
	}
	text := routes.String()
	for _, each := range []table{backlogs, departures, network} {
		text += textIf(len(each) > 1, "\n"+each.String())
	}
	return text
}

// traitsOf returns what sets a consumer apart, in brackets, or nothing.
func traitsOf(consumer *api.Consumer) string {
	traits := textIf(consumer.Browser, ", browser") + textIf(consumer.Exclusive, ", exclusive") + textIf(consumer.Standby, ", standby") +
		textIf(consumer.Priority != 0, fmt.Sprintf(", priority %d", consumer.Priority))
	return textIf(traits != "", " ("+strings.TrimPrefix(traits, ", ")+")")
}
