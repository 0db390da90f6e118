package admin

import (
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/queue"
)

func serveMetrics(c *call, w http.ResponseWriter) error {
	metrics := c.server.memberMetrics
	if c.attachment != nil {
		metrics = c.metrics
	} else if metrics == nil {
		return c.server.unavailable()
	}
	paced, stop := c.pace(w)
	defer stop()
	metrics().ServeHTTP(paced, c.request)
	return nil
}

func (s *Server) newMetrics(broker *attachment) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		&collector{broker: broker, cluster: s.cluster, descriptions: map[string]*prometheus.Desc{}},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn), ErrorHandling: promhttp.ContinueOnError,
	})
}

// collector reads the core at each scrape.
type collector struct {
	// Either may be nil.
	broker  *attachment
	cluster Cluster

	mutex                      sync.Mutex
	queues, topics, pullGroups ledger
	descriptions               map[string]*prometheus.Desc
	out                        chan<- prometheus.Metric
}

// Describe sends nothing, which lets Collect say what there is.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.out = out
	if c.cluster != nil {
		c.collectCluster()
	}
	if c.broker == nil {
		return
	}
	c.collectBroker()
	c.collectRoutes()
	queues, traffic, err := c.queues.read(c.broker.life, c.broker.operator, broker.Queue)
	if err != nil {
		return
	}
	c.collectTraffic(&traffic)
	for _, each := range queues {
		c.collectQueue(&each)
	}
	topics, _, _ := c.topics.read(c.broker.life, c.broker.operator, broker.Topic)
	for _, each := range topics {
		c.collectTopic(&each)
	}
	c.collectRetention(topics)
	c.collectPullGroups()
}

// emit takes labels as pairs of a name and a value.
func (c *collector) emit(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	var names, values []string
	for index := 0; index < len(labels); index += 2 {
		names, values = append(names, labels[index]), append(values, labels[index+1])
	}
	if c.descriptions[name] == nil {
		c.descriptions[name] = prometheus.NewDesc("towline_"+name, help, names, nil)
	}
	metric, err := prometheus.NewConstMetric(c.descriptions[name], kind, value, values...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(c.descriptions[name], err)
	}
	c.out <- metric
}

func (c *collector) gauge(name, help string, value int64, labels ...string) {
	c.emit(prometheus.GaugeValue, name, help, float64(value), labels)
}

func (c *collector) counter(name, help string, value uint64, labels ...string) {
	c.emit(prometheus.CounterValue, name, help, float64(value), labels)
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func (c *collector) collectBroker() {
	totals, usage := c.broker.totals()
	c.gauge("connections", "Open connections of clients.", int64(len(c.broker.Gateway.Connections())))
	c.gauge("refusing", "Whether sends are refused, for lack of disk or memory.", oneIf(totals.Refusal != nil))
	c.gauge("disk_full", "Whether the disk or its limit is full.", oneIf(usage.Full))
	c.gauge("disk_bytes", "Size of the data directory.", usage.DiskBytes)
	c.gauge("live_bytes", "Size of the stored messages.", usage.LiveBytes)
	c.gauge("cache_bytes", "Memory of cached message bodies.", usage.CacheBytes)
	c.gauge("index_bytes", "Memory of the indexes, and of all else that counts against sends.", totals.Memory)
	c.gauge("index_limit_bytes", "The value of towline_index_bytes at which sends are refused.", totals.MemoryLimit)
	c.gauge("prepared_transactions", "Transactions that are prepared, and wait for their manager's decision.", int64(totals.Prepared))
	c.gauge("oldest_prepared_transaction_age_seconds", "Time since the oldest of them was prepared.", oldestPreparedSeconds(&totals))
	memory := c.broker.Core.Memory()
	c.gauge("memory_limit_bytes", "The setting limits.memory.", memory.Limit)
	for _, each := range memoryUses(memory, &usage) {
		c.gauge("memory_bytes", "Memory in use, by kind.", each.Bytes, "kind", each.Kind)
	}
	c.counter("deleted_messages_total", "Messages that went with their queue or subscription.", totals.DeletedMessages)
	c.counter("routed_repeats_total", "Messages that came from other brokers a second time, and were dropped.", totals.RoutedRepeats)
	c.counter("dropped_replies_total", "Messages for temporary destinations that had gone.", totals.DroppedReplies)
	c.counter("scheduled_copies_total", "Messages that schedules have sent.", totals.ScheduledCopies)
	c.counter("late_firings_total", "Times that a schedule fired only after its next time had passed too.", totals.LateFirings)
	c.counter("without_topic_total", "Messages for topics that do not exist here, which no subscription or route took.", totals.WithoutTopic)
}

func (c *collector) collectTraffic(traffic *core.Traffic) {
	c.gauge("schedules", "Messages that repeat or follow a cron expression.", int64(traffic.Timetables.In()-traffic.Timetables.Out()))
	messages := traffic.Messages()
	c.collectRemoved("removed_total", "Messages that have left any queue, by reason.", &messages)
	const name, help = "route_removed_total", "Messages that have left the target's backlogs, by reason."
	for target, counters := range traffic.Lanes {
		c.collectRemoved(name, help, counters, "target", target)
	}
	if len(traffic.Lanes) > 0 || traffic.Relays.In() > 0 {
		// A message that has passed on to a lane is counted when it leaves that.
		unassigned := traffic.Relays
		unassigned.Removed[queue.Forwarded] = 0
		c.collectRemoved(name, help, &unassigned, "target", everything)
	}
}

func (c *collector) collectRemoved(name, help string, counters *core.Counters, labels ...string) {
	for reason, count := range counters.Removed {
		c.counter(name, help, count, append(labels, "reason", queue.Reason(reason).String())...)
	}
}

func (c *collector) collectRoutes() {
	// It fails only as the broker stops, and then has no routes.
	routing, _ := c.broker.operator.Routing(c.broker.life)
	for _, each := range routing.Routes {
		c.gauge("route_up", "Whether the target is connected.", oneIf(each.Connected), "target", each.Name)
		c.gauge("route_backlog_messages", "Messages that wait for the target.", each.Messages, "target", each.Name)
		c.gauge("route_backlog_bytes", "Size of the messages that wait for the target.", each.Bytes, "target", each.Name)
		c.gauge("route_backlog_limit_bytes", "Cap on the target's backlog.", each.MaxBacklog, "target", each.Name)
		c.gauge("route_stalled_destinations", "Destinations for which the target takes nothing now.", int64(each.Stalled), "target", each.Name)
		c.counter("route_skipped_total", "Copies that were left out at the cap because they travel another path.", each.Skipped, "target", each.Name)
	}
}

func (c *collector) collectQueue(status *core.Status) {
	name, state, counters := status.Name, &status.Queue, &status.Counters
	for label, count := range map[string]int64{
		"ready": state.Ready, "blocked": state.Blocked, "delayed": state.Delayed, "held": state.Held, "in-flight": state.InFlight,
	} {
		c.gauge("queue_messages", "Messages in the queue, by state.", count, "queue", name, "state", label)
	}
	c.gauge("queue_bytes", "Size of the queue's messages.", state.Bytes, "queue", name)
	c.gauge("queue_oldest_message_age_seconds", "Time since the oldest message arrived.", oldestSeconds(state), "queue", name)
	c.gauge("queue_consumers", "Attached consumers.", int64(state.Consumers), "queue", name)
	c.gauge("queue_runnable_groups", "Groups that wait only for a consumer.", state.RunnableGroups, "queue", name)
	c.gauge("queue_paused", "Whether an operator has paused the queue.", oneIf(state.Paused), "queue", name)
	c.gauge("queue_blocked_sends", "Sends that wait for room.", int64(status.BlockedSends), "queue", name)
	c.counter("queue_recovered_total", "Messages that the queue had when the broker started.", counters.Recovered, "queue", name)
	c.counter("queue_enqueued_total", "Messages that have entered the queue.", counters.Enqueued, "queue", name)
	c.counter("queue_refused_total", "Sends that were refused.", counters.Refused, "queue", name)
	c.counter("queue_duplicates_total", "Sends that were dropped as repeats.", counters.Duplicates, "queue", name)
	c.counter("queue_filter_failures_total", "Messages that a filter could not be evaluated on.", counters.FilterFailures, "queue", name)
	c.collectRemoved("queue_removed_total", "Messages that have left the queue, by reason.", counters, "queue", name)
}

func (c *collector) collectTopic(status *core.Status) {
	name, counters := status.Name, &status.Counters
	c.gauge("topic_blocked_sends", "Sends that wait for room in a subscription.", int64(status.BlockedSends), "topic", name)
	c.counter("topic_published_total", "Sends that were stored.", counters.Published, "topic", name)
	c.counter("topic_unrouted_total", "Sends that no subscription took.", counters.Unrouted, "topic", name)
	c.counter("topic_refused_total", "Sends that were refused.", counters.Refused, "topic", name)
	c.counter("topic_duplicates_total", "Sends that were dropped as repeats.", counters.Duplicates, "topic", name)
}
