package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/admin/api"
)

func newMessageCommand() *cobra.Command {
	body := newOperator("body QUEUE ID", "Write a message's whole body to standard output", writeBody)
	_ = body.Flags().MarkHidden("json")
	return newFamily("message", "Browse, delete, move and retry messages", newMessageList(), body,
		newOperator("show QUEUE ID", "Show a message's headers, properties and the start of its body", showMessage),
		newIntervention("delete QUEUE [ID...]", "Delete messages", deletion),
		newIntervention("move QUEUE [ID...]", "Move messages to the back of another queue, in order", action{"move", "moves", "Moved"}),
		newIntervention("retry QUEUE [ID...]", "Return dead letters to where each came from, in order", action{"retry", "retries", "Retried"}),
	)
}

func originText(origin *api.Origin) string {
	if origin == nil {
		return ""
	}
	return origin.Queue + " (" + origin.Reason + ")"
}

// causeText is what the consumer or the route said of a dead letter.
func causeText(origin *api.Origin) string {
	if origin == nil {
		return ""
	}
	return origin.Condition + textIf(origin.Condition != "" && origin.Description != "", ": ") + origin.Description + origin.Detail
}

func bodyText(message *api.Message) string {
	if message.Damage != "" {
		return "unreadable: " + message.Damage
	}
	return textIf(message.Body.Hex, "0x") + message.Body.Preview + textIf(message.Body.Truncated, "...")
}

func showMessage(o *operator, arguments []string) error {
	message, err := ask[api.Message](o, http.MethodGet, messagesPath(arguments[0], arguments[1]), nil)
	if err != nil {
		return err
	}
	var fields table
	fields.field("Id", message.ID)
	fields.field("State", message.State)
	if place := message.Place; place != nil {
		fields.field("Place", fmt.Sprintf("offset %d of partition %d", place.Offset, place.Partition))
	}
	fields.field("Size", sizeText(message.Size))
	fields.field("Arrived", momentText(message.Arrived))
	fields.field("Sent", momentText(message.Timestamp))
	fields.field("Due", momentText(message.Due))
	fields.field("Expires", momentText(message.Expires))
	fields.field("Priority", message.Priority)
	fields.field("Persistent", message.Persistent)
	fields.field("Deliveries", fmt.Sprintf("%d, of which %d failed", message.Deliveries, message.Failures))
	fields.field("Message id", message.MessageID)
	fields.field("Correlation id", message.CorrelationID)
	fields.field("Reply to", message.ReplyTo)
	fields.field("Subject", message.Subject)
	fields.field("Content type", message.ContentType)
	fields.field("Group", message.Group)
	fields.field("Ordering group", message.OrderingGroup)
	fields.field("Origin", originText(message.Origin))
	if origin := message.Origin; origin != nil {
		fields.field("Condition", origin.Condition)
		fields.field("Description", origin.Description)
		fields.field("Route error", origin.Detail)
	}
	for _, each := range message.Properties {
		fields.field("Property", each.Name+":"+each.Type+"="+each.Value)
	}
	fields.field("Body", message.Body.Kind)
	text := fields.String()
	// The indent keeps a body from passing for more fields.
	for line := range strings.Lines(bodyText(&message)) {
		text += "  " + cell(strings.TrimRight(line, "\r\n")) + "\n"
	}
	return o.print(message, text)
}

func writeBody(o *operator, arguments []string) error {
	if o.json {
		return usageError("a body is written as it is; 'towline message show' prints JSON")
	}
	body, err := o.request(http.MethodGet, messagesPath(arguments[0], arguments[1], "body"), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if isTerminal(o.OutOrStdout()) {
		err = copyText(o.OutOrStdout(), body, make([]byte, 32<<10), printable)
	} else {
		_, err = io.Copy(o.OutOrStdout(), body)
	}
	if err != nil {
		return fmt.Errorf("the body is incomplete: %w", err)
	}
	return nil
}

// action is something done to chosen messages: its route, and its verb before and after.
type action struct{ route, present, past string }

var deletion = action{"purge", "deletes", "Deleted"}

type intervention struct {
	action
	*operator
	move   api.Move
	filter string
	all    bool
}

// newIntervention makes a command that applies to all of a queue, unless use has ids.
func newIntervention(use, short string, chosen action) *operator {
	work := &intervention{action: chosen, all: true}
	work.operator = newOperator(use, short, func(_ *operator, arguments []string) error { return work.run(arguments[0], arguments[1:]) }).destructive()
	flags := work.Flags()
	flags.BoolVar(&work.move.DryRun, "dry-run", false, "only count the messages")
	if strings.Contains(use, "ID") {
		work.Long = short + ".\n\nChoose them by id or JMSMessageID, with --filter, or with --all. Those in flight stay."
		flags.StringVar(&work.filter, "filter", "", "choose the messages that match `FILTER`")
		flags.BoolVar(&work.all, "all", false, "choose all the messages")
	}
	if chosen.route == "move" {
		flags.StringVar(&work.move.To, "to", "", "move them to `QUEUE`")
		_ = work.MarkFlagRequired("to")
		_ = work.RegisterFlagCompletionFunc("to", func(command *cobra.Command, _ []string, start string) ([]string, cobra.ShellCompDirective) {
			return work.complete(command.Context(), "QUEUE", start)
		})
	}
	return work.operator
}

func (w *intervention) run(queue string, ids []string) error {
	if w.move.IDs = ids; w.Flags().Changed("filter") {
		w.move.Filter = &w.filter
	}
	if chosen := w.move.Filter != nil || len(ids) > 0; chosen == w.all {
		return usageError("choose the messages either by id or --filter, or with --all")
	}
	if topic, isTopic := strings.CutPrefix(queue, topicPrefix); isTopic {
		return usageError("a topic's retained messages cannot be deleted singly, moved or retried; 'towline topic purge %s' deletes the oldest, "+
			"and 'towline queue rewind' gives them to a group again", shellWord(topic))
	}
	where := fmt.Sprintf(" from %q", queue) + textIf(w.move.To != "", fmt.Sprintf(" to %q", w.move.To))
	if w.move.DryRun || !w.yes {
		plan, err := w.submit(queue, true)
		if err != nil {
			return err
		}
		if w.move.DryRun {
			plan.Plan = "" // only the API takes one back
			return w.say(plan, "This %s %s%s.%s Nothing was done.", w.present, counted(plan.Matched, "message"), where, leftText(&plan))
		}
		rest := textIf(plan.Unplanned > 0, fmt.Sprintf(" Left for another run, as too scattered for one question: %d.", plan.Unplanned))
		if err := w.confirm("This %s %s%s.%s%s", w.present, counted(plan.Matched-plan.Unplanned, "message"), where, leftText(&plan), rest); err != nil {
			return err
		}
		// What arrives or returns while the question is on the screen was not agreed to.
		w.move.Plan = &plan.Plan
	}
	done, err := w.submit(queue, false)
	if err != nil {
		return err
	}
	if err := w.say(done, "%s %s%s.%s", w.past, counted(done.Matched, "message"), where, leftText(&done)); err != nil || done.Left == 0 {
		return err
	}
	return fmt.Errorf("%s could not be retried", counted(done.Left, "message"))
}

func (w *intervention) submit(queue string, dryRun bool) (api.Outcome, error) {
	move := w.move
	move.DryRun = dryRun
	var body any = move.Selection
	if w.route == "move" {
		body = move
	}
	return ask[api.Outcome](w.operator, http.MethodPost, pathOf("queues", queue, w.route), body)
}

func leftText(outcome *api.Outcome) string {
	return textIf(outcome.Passed, " Only this pull group passes them: its topic goes on retaining them, and a rewind gives them again.") +
		textIf(outcome.InFlight > 0, fmt.Sprintf(" Left in flight: %d.", outcome.InFlight)) +
		textIf(outcome.Left > 0, fmt.Sprintf(" Left with no way back: %d (%s).", outcome.Left, outcome.LeftReason))
}
