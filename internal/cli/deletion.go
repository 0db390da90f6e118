package cli

import (
	"fmt"
	"net/http"

	"github.com/towline-mq/towline/internal/admin/api"
)

// deleteDestination takes the API's collection: queues or topics.
func deleteDestination(collection string) func(*operator, []string) error {
	return func(o *operator, arguments []string) error {
		path := pathOf(collection, arguments[0])
		shown, err := ask[api.Destination](o, http.MethodGet, path, nil)
		if err != nil {
			return err
		}
		contents, loss := &shown.Contents, lossText(&shown)
		detached := textIf(contents.Consumers > 0, ", and detaches "+counted(contents.Consumers, "consumer"))
		if shown.Kind == pullGroupKind {
			detached = textIf(contents.Consumers > 0, ". It has "+counted(contents.Consumers, "running consumer")+", whose next commit makes it again")
		}
		if err := o.confirm("This deletes %s%s.", loss, detached); err != nil {
			return err
		}
		var limit api.Deletion
		if !o.yes {
			limit.Plan = &contents.Plan
		}
		if _, err := ask[api.Empty](o, http.MethodDelete, path, limit); err != nil {
			return err
		}
		return o.say(api.Empty{}, "Deleted %s.", loss)
	}
}

// lossText says all that goes with a destination.
func lossText(shown *api.Destination) string {
	contents := &shown.Contents
	if shown.Kind == pullGroupKind {
		return fmt.Sprintf("the %s %q with its offsets, so that its topic need not keep the %s that it has yet to finish", shown.Kind, shown.Name, counted(contents.Messages, "message"))
	}
	retained := listText(
		textIf(contents.PullGroups > 0, counted(contents.PullGroups, "pull group")),
		textIf(contents.Retained > 0, counted(contents.Retained, "retained message")),
		textIf(contents.Delayed > 0, counted(contents.Delayed, "delayed message")),
	)
	return fmt.Sprintf("the %s %q with ", shown.Kind, shown.Name) +
		textIf(shown.Kind == "topic", counted(contents.Subscriptions, "subscription")+" and ") +
		counted(contents.Messages, "message") +
		textIf(contents.InFlight > 0, fmt.Sprintf(" (%d in flight)", contents.InFlight)) +
		textIf(contents.Staged > 0, " and "+counted(contents.Staged, "send")+" in open transactions") +
		textIf(retained != "", ", and also "+retained)
}
