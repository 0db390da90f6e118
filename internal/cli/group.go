package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/admin/api"
)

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
		newOperator("retry QUEUE GROUP [HEAD]", "Let a held ordering group try its first message again; with HEAD, only if that is its id", resumeGroup("retry")),
		newOperator("skip QUEUE GROUP [HEAD]", "Dead-letter a held ordering group's first message, and let the rest go on; with HEAD, only if that is its id", resumeGroup("skip")).destructive(),
	)
}

func resumeGroup(action string) func(*operator, []string) error {
	return func(o *operator, arguments []string) (err error) {
		queue, group := arguments[0], arguments[1]
		var shown api.Head
		if len(arguments) > 2 {
			shown.Head = &arguments[2]
		}
		if action == "skip" && !o.yes {
			if shown.Head, err = confirmSkip(o, queue, group, shown.Head); err != nil {
				return err
			}
		}
		if _, err := ask[api.Empty](o, http.MethodPost, pathOf("queues", queue, "groups", group, action), shown); err != nil {
			return err
		}
		return o.say(api.Empty{}, "The group %q goes on.", group)
	}
}

// confirmSkip returns the head that it has asked about: the given one, or with nil the group's present one.
func confirmSkip(o *operator, queue, group string, head *string) (*string, error) {
	if head == nil {
		found, _, err := gather[api.Group](o, pathOf("queues", queue, "groups"), url.Values{"kind": {"ordering"}, "search": {group}}, 1)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 || found[0].Name != group || !found[0].Held {
			return nil, fmt.Errorf("%q has no held ordering group %q", queue, group)
		}
		head = &found[0].Head
	}
	return head, o.confirm("This takes message %s, the first of the group %q, out of %q, to the dead-letter queue if there is one.", *head, group, queue)
}
