package admin

import (
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/queue"
)

// maxPartitionSeries bounds the topics' partitions, and the pull groups' cursors, that have series of their own.
const maxPartitionSeries = 2000

// collectRetention takes the labelled topics, and last the sum of the rest.
func (c *collector) collectRetention(topics []core.Status) {
	totals := c.broker.operator.Totals()
	for cause, count := range describeDropped(totals.Trimmed[:]) {
		c.counter("retained_dropped_total", "Retained messages that any topic has dropped, by cause.", count, "cause", cause)
	}
	room := maxPartitionSeries
	for index := range topics {
		name, kept := topics[index].Name, &topics[index].Retention
		if kept.Partitions == 0 && name != everything {
			continue
		}
		c.gauge("topic_retained_messages", "Messages that the topic retains.", kept.Messages, "topic", name)
		c.gauge("topic_retained_bytes", "Size of the messages that the topic retains.", kept.Bytes, "topic", name)
		c.gauge("topic_unfinished_messages", "Retained messages that a pull group has yet to finish.", kept.Unfinished, "topic", name)
		c.gauge("topic_oldest_retained_age_seconds", "Time since the oldest retained message became visible.", secondsSince(kept.Oldest), "topic", name)
		c.gauge("topic_delayed_messages", "Messages that the topic will retain once they are due.", kept.Delayed, "topic", name)
		if name == everything {
			continue
		}
		for cause, count := range describeDropped(kept.Dropped[:]) {
			c.counter("topic_retained_dropped_total", "Retained messages that the topic has dropped, by cause.", count, "topic", name, "cause", cause)
		}
		for number, each := range c.partitionsWithin(&room, broker.Topic, name) {
			labels := []string{"topic", name, "partition", strconv.Itoa(number)}
			c.gauge("partition_first_offset", "Offset of the partition's oldest message.", int64(each.First), labels...)
			c.gauge("partition_next_offset", "Offset that the partition's next message gets.", int64(each.Next), labels...)
		}
	}
}

func (c *collector) collectPullGroups() {
	// It fails only as the broker stops, and then has no groups.
	groups, _, _ := c.pullGroups.read(c.broker.life, c.broker.operator, broker.PullGroup)
	room := maxPartitionSeries
	for index := range groups {
		name, state := groups[index].Name, &groups[index].Queue
		c.gauge("pull_group_lag_messages", "Messages that the group has yet to finish, whether or not its filter takes them.", state.Depth(), "group", name)
		c.gauge("pull_group_lag_bytes", "Size of the messages that the group has yet to finish.", state.Bytes, "group", name)
		c.gauge("pull_group_oldest_message_age_seconds", "Time since the group's oldest unfinished message became visible.", oldestSeconds(state), "group", name)
		c.gauge("pull_group_consumers", "Clients that pull for the group.", int64(state.Consumers), "group", name)
		c.gauge("pull_group_paused", "Whether an operator has paused the group.", oneIf(state.Paused), "group", name)
		for _, reason := range []queue.Reason{queue.Acknowledged, queue.Expired, queue.Rejected, queue.Damaged, queue.Dropped, queue.Purged} {
			count := groups[index].Counters.Removed[reason]
			c.counter("pull_group_passed_total", "Messages that the group has passed, by reason.", count, "group", name, "reason", reason.String())
		}
		for number, each := range c.partitionsWithin(&room, broker.Queue, name) {
			labels := []string{"group", name, "partition", strconv.Itoa(number)}
			c.gauge("cursor_offset", "Offset below which the group has finished the partition.", int64(each.From), labels...)
			c.gauge("cursor_lag_messages", "Messages between the cursor and the partition's end.", int64(each.Next-each.From), labels...)
			c.gauge("cursor_pulled", "Whether a client pulls the partition for the group.", oneIf(each.Pulled), labels...)
		}
	}
}

// partitionsWithin returns all of a destination's partitions, or none once the room has run out.
func (c *collector) partitionsWithin(room *int, kind broker.Kind, name string) []core.PartitionStatus {
	if *room <= 0 {
		return nil
	}
	partitions := c.broker.operator.Partitions(kind, name)
	*room -= len(partitions)
	if *room < 0 {
		return nil
	}
	return partitions
}
