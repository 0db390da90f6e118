package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
)

const pullGroupKind = "pull-group"

func pullGroupText(group *api.Queue) string {
	var fields table
	fields.field("Name", group.Name)
	fields.field("Kind", group.Kind)
	fields.field("State", stateOf(group))
	fields.field("Lag", fmt.Sprintf("%d (%d to pull, %d pulled and not committed)", group.Depth.Depth, group.Ready, group.InFlight)+
		textIf(group.Depth.Depth > 0, ", with any that its filter will reject"))
	fields.field("Size", sizeText(group.Bytes))
	fields.field("Oldest", textIf(group.Depth.Depth > 0, spanText(group.OldestSeconds)))
	fields.field("Rates", ratesText(group.Rates))
	fields.field("Consumers", group.Consumers)
	fields.field("Passed", cmp.Or(removedText(group.Removed), "0"))
	cursors := table{{"PARTITION", "CURSOR", "END", "LAG", "SIZE", "OLDEST", "STATE", "PULLED", "CLIENT"}}
	for _, each := range group.Cursors {
		cursors.add(each.Partition, each.Offset, each.End, each.Lag, sizeText(each.Bytes), ageText(each.Oldest), each.State,
			agoText(each.Pulled), shortened(each.ClientID, 80)+textIf(!each.Active && !each.Pulled.IsZero(), " (stopped)"))
	}
	return fields.String() + "\n" + cursors.String()
}

// agoText is empty for the zero time.
func agoText(moment time.Time) string { return textIf(!moment.IsZero(), ageText(moment)+" ago") }

func showTopic(o *operator, arguments []string) error {
	topic, err := ask[api.Topic](o, http.MethodGet, pathOf("topics", arguments[0]), nil)
	if err != nil {
		return err
	}
	var fields table
	fields.field("Name", topic.Name)
	fields.field("Published", fmt.Sprintf("%d, now %.1f/s", topic.Published, topic.InRate))
	fields.field("Sends", fmt.Sprintf("%d unrouted, %d refused, %d duplicates, %d waiting for room", topic.Unrouted, topic.Refused, topic.Duplicates, topic.BlockedSends))
	fields.field("Groups", counted(topic.Contents.Subscriptions, "subscription")+", "+counted(topic.Contents.PullGroups, "pull group"))
	kept := topic.Retention
	if kept == nil {
		fields.field("Retained", "nothing, since no policy sets retain")
		return o.print(topic, fields.String())
	}
	fields.field("Retained", counted(kept.Messages, "message")+", "+sizeText(kept.Bytes)+
		textIf(kept.Unfinished > 0, fmt.Sprintf("; pull groups have yet to finish %d", kept.Unfinished)))
	fields.field("Oldest", momentText(kept.Oldest))
	fields.field("Delayed", textIf(kept.Delayed > 0, fmt.Sprint(kept.Delayed)))
	fields.field("Policy", listText(
		"retain "+time.Duration(kept.RetainSeconds*float64(time.Second)).String(),
		textIf(kept.RetainMessages > 0, fmt.Sprint("retain_messages ", kept.RetainMessages)),
		textIf(kept.RetainBytes > 0, "retain_bytes "+sizeText(kept.RetainBytes)),
		counted(kept.PartitionCount, "partition"),
	))
	fields.field("Dropped", cmp.Or(droppedText(kept.Dropped), "0"))
	partitions := table{{"PARTITION", "FIRST", "NEXT", "MESSAGES", "SIZE", "OLDEST"}}
	for _, each := range kept.Partitions {
		partitions.add(each.Partition, each.First, each.Next, each.Next-each.First, sizeText(each.Bytes), ageText(each.Oldest))
	}
	return o.print(topic, fields.String()+textIf(len(partitions) > 1, "\n"+partitions.String()))
}

func droppedText(dropped map[string]uint64) string {
	return listText(
		countText(dropped["age"], "too old"), countText(dropped["bounds"], "over a bound"),
		countText(dropped["room"], "for want of room"), countText(dropped["purged"], "purged"),
	)
}

// retainedText is empty for a broker that has retained nothing.
func retainedText(retained *api.Retained) string {
	dropped := droppedText(retained.Dropped)
	return textIf(retained.Messages > 0 || dropped != "", counted(retained.Messages, "message")+", "+sizeText(retained.Bytes)+textIf(dropped != "", "; dropped: "+dropped))
}

// holdersText has a table of the pull groups for which topics keep messages, unless there is none.
func holdersText(status *api.Status) string {
	holders := table{{"PULL-GROUP", "HOLDS", "SIZE", "OLDEST", "CONSUMERS", "PULLED"}}
	for _, each := range status.Retained.Holders {
		holders.add(each.Name, each.Messages, sizeText(each.Bytes), spanText(each.OldestSeconds), each.Consumers, cmp.Or(agoText(each.Pulled), "not since the start"))
	}
	const advice = "What these groups have not finished cannot give way. Let them consume, or use 'towline queue delete' on one that is no longer used.\n"
	return textIf(len(holders) > 1, "\n"+holders.String()+textIf(status.Refusing != "", advice))
}

func newTopicPurge() *operator {
	var before string
	var dryRun bool
	purge := newOperator("purge TOPIC", "Delete a topic's retained messages that every pull group has finished", func(o *operator, arguments []string) error {
		var given api.RetainedSelection
		var end when
		if o.Flags().Changed("before") {
			var err error
			end, err = readWhen("before", before)
			if err != nil {
				return err
			}
			given.Before = &end.text
		}
		return purgeTopic(o, arguments[0], given, end, dryRun)
	}).destructive()
	purge.Flags().StringVar(&before, "before", "", "keep those from `WHEN` on: a time, or a duration such as 2h")
	purge.Flags().BoolVar(&dryRun, "dry-run", false, "only count the messages")
	return purge
}

func purgeTopic(o *operator, topic string, given api.RetainedSelection, end when, dryRun bool) error {
	path := pathOf("topics", topic, "purge")
	describe := func(outcome *api.RetainedOutcome) string {
		return fmt.Sprintf("%s of the topic %q", counted(outcome.Matched, "retained message"), topic) +
			textIf(given.Before != nil, ", from before "+end.describe(outcome.Before)) + "." +
			textIf(outcome.Unfinished > 0, fmt.Sprintf(" Left for pull groups that have yet to finish them: %d.", outcome.Unfinished))
	}
	if dryRun || !o.yes {
		given.DryRun = true
		plan, err := ask[api.RetainedOutcome](o, http.MethodPost, path, given)
		if err != nil {
			return err
		}
		if dryRun {
			plan.Plan = "" // only the API takes one back
			return o.say(plan, "This deletes %s Nothing was done.", describe(&plan))
		}
		if err := o.confirm("This deletes %s No rewind can bring them back. Subscriptions keep what waits in them.", describe(&plan)); err != nil {
			return err
		}
		given.DryRun, given.Plan = false, &plan.Plan
	}
	done, err := ask[api.RetainedOutcome](o, http.MethodPost, path, given)
	if err != nil {
		return err
	}
	return o.say(done, "Deleted %s", describe(&done))
}
