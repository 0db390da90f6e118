package admin

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/store"
)

// totals adds to the memory what clients have borrowed of its limit, so that sends are refused when the two are equal.
func (a *attachment) totals() (core.Totals, store.Usage) {
	totals := a.operator.Totals()
	totals.Memory += a.Core.Memory().Borrowed()
	return totals, a.Core.Usage()
}

func showUser(c *call) (api.User, error) {
	return api.User{Name: c.user.Name(), Broker: c.server.name, ManagesBroker: c.user.May(auth.Manage, everything)}, nil
}

func showStatus(c *call) (api.Status, error) {
	totals, usage := c.totals()
	connections := c.Gateway.Connections()
	status := api.Status{
		Name: c.server.name, Started: timeOf(c.server.started.UnixMilli()), Rates: c.sampler.brokerRates(),
		Connections: len(connections), Memory: describeMemory(c.Core.Memory(), &usage, connections),
		DiskBytes: usage.DiskBytes, LiveBytes: usage.LiveBytes, DiskFull: usage.Full,
		IndexBytes: totals.Memory, IndexLimit: totals.MemoryLimit, DeletedMessages: totals.DeletedMessages,
		Prepared: totals.Prepared, OldestPreparedSeconds: oldestPreparedSeconds(&totals),
	}
	c.addTraffic(&status, &totals)
	if totals.Refusal != nil {
		status.Refusing = totals.Refusal.Error()
	}
	status.Retained.Dropped = describeDropped(totals.Trimmed[:])
	largest, holders := newLargestDestinations(), newLargestHolders(usage.Full)
	err := eachStatus(c.ctx, c.operator, broker.AnyKind, func(each *core.Status) {
		addDestination(&status, each)
		if c.sees(each.Name) {
			largest.Offer(describeHolder(each))
		}
		if each.Pulling.Held > 0 && c.sees(each.Name) {
			holders.Offer(describeHoldingGroup(each))
		}
	})
	status.Memory.Destinations = append([]api.DestinationMemory{}, largest.Sorted()...)
	status.Retained.Holders = append([]api.Holder{}, holders.Sorted()...)
	return status, err
}

func addDestination(status *api.Status, each *core.Status) {
	if each.Kind == broker.PullGroup {
		// Its lag is no part of the depth, which the counts of messages in and out must equal.
		status.PullGroups++
		status.Retained.Lag += each.Queue.Depth()
		return
	}
	status.Retained.Messages += each.Retention.Messages
	status.Retained.Bytes += each.Retention.Bytes
	addDepth(&status.Depth, &each.Queue)
	status.OldestSeconds = max(status.OldestSeconds, oldestSeconds(&each.Queue))
	switch each.Kind {
	case broker.Topic:
		status.Topics++
	case broker.Queue:
		status.Queues++
	case broker.Subscription:
		status.Subscriptions++
	default:
		return
	}
	status.Consumers += each.Queue.Consumers
}

func (c *call) addTraffic(status *api.Status, totals *core.Totals) {
	traffic := c.operator.Traffic()
	messages := traffic.Messages()
	status.Recovered, status.Enqueued, status.Removed = messages.Recovered, messages.Enqueued, describeRemoved(&messages)
	status.Unrouted, status.Duplicates = traffic.Topics.Unrouted, traffic.Topics.Duplicates+messages.Duplicates
	status.WithoutTopic, status.DroppedReplies = totals.WithoutTopic, totals.DroppedReplies
	status.SkippedCopies, status.RoutedRepeats = totals.SkippedCopies, totals.RoutedRepeats
}

func showHistory(c *call) (api.History, error) { return c.sampler.brokerHistory(), nil }

func showQueueHistory(c *call) (api.History, error) {
	status, err := c.operator.Status(broker.Queue, c.name)
	if err != nil {
		return api.History{}, err
	}
	return c.sampler.queueHistory(&status), nil
}

func listConnections(c *call) (api.Page[api.Connection], error) {
	asked, err := c.paging(maxPage)
	if err != nil {
		return api.Page[api.Connection]{}, err
	}
	chosen := newPager[gateway.ConnectionStatus](asked, byRank)
	for _, each := range c.Gateway.Connections() {
		if asked.finds(each.ClientID, each.User, each.Address) {
			chosen.add(key{rank: each.ID}, each)
		}
	}
	return describePage(chosen, describeConnection), nil
}

func describeConnection(status *gateway.ConnectionStatus) api.Connection {
	return api.Connection{
		ID: strconv.FormatUint(status.ID, 10), ClientID: status.ClientID, User: status.User, Address: status.Address,
		Protocol: status.Protocol, Transport: status.Transport(), Sessions: status.Sessions, Links: status.Links, Opened: status.Since.UTC(),
	}
}

func closeConnection(c *call) (api.Empty, error) {
	id := c.request.PathValue("id")
	if number, err := strconv.ParseUint(id, 10, 64); err != nil || !c.Gateway.CloseConnection(number) {
		return api.Empty{}, fail(http.StatusNotFound, "there is no connection %.50q", id)
	}
	return api.Empty{}, nil
}

func showRouting(c *call) (api.Routing, error) {
	status, err := c.operator.Routing(c.ctx)
	if err != nil {
		return api.Routing{}, err
	}
	routing := api.Routing{ID: status.ID.String(), Name: c.server.name, Routes: []api.Route{}, Network: []api.Node{}}
	for _, each := range status.Routes {
		described := describeRoute(&each)
		described.Removed = describeRemoved(cmp.Or(status.Traffic.Lanes[each.Name], new(core.Counters)))
		routing.Routes = append(routing.Routes, described)
	}
	for _, each := range status.Network {
		node := api.Node{ID: each.ID.String(), Name: each.Name, Targets: []string{}, Queues: each.Queues}
		for _, target := range each.Targets {
			node.Targets = append(node.Targets, target.String())
		}
		routing.Network = append(routing.Network, node)
	}
	return routing, nil
}

func describeRoute(status *core.RouteStatus) api.Route {
	described := api.Route{
		Target: status.Name, Configured: status.Configured, Connected: status.Connected, Cause: status.Cause, Since: timeOf(status.Since),
		Broker: status.Broker, Messages: status.Messages, Bytes: status.Bytes, MaxBacklog: status.MaxBacklog, Skipped: status.Skipped,
		Backlogs: []api.Backlog{},
	}
	if status.ID != (core.BrokerID{}) {
		described.BrokerID = status.ID.String()
	}
	for _, lane := range status.Lanes {
		backlog := api.Backlog{
			Queue: lane.Queue, Address: lane.Address.Kind.String() + "://" + lane.Address.Name,
			Messages: lane.Messages, Bytes: lane.Bytes, Cause: lane.Cause,
		}
		if lane.Cause != "" {
			backlog.Since = timeOf(lane.Since)
		}
		described.Backlogs = append(described.Backlogs, backlog)
	}
	return described
}
