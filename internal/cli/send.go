package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/client"
)

// sendWindow is how many messages may await their confirmation.
const sendWindow = 1000

// sendCommand is the flags of towline send.
type sendCommand struct {
	dialer            dialer
	options           client.Options
	template          client.Message
	id, correlationID string
	priority          int
	input             sendInput
	timeout           time.Duration
	json              bool
}

func newSendCommand() *cobra.Command {
	var send sendCommand
	command := &cobra.Command{
		Use:   "send ADDRESS [TEXT...]",
		Short: "Send messages to a queue or a topic",
		Long: `Send messages to a queue or a topic, and wait until the broker has stored them.

ADDRESS is a queue's name, or topic://NAME. Each TEXT is a text message, and each
--file a message of bytes. With neither, standard input is one message of bytes.
Files and standard input are streamed, so they may have any size.`,
		Example: `  towline send orders 'first' 'second'
  towline send topic://prices.eu 9.99 -p currency=EUR -p cents:int=999
  towline send backups --file disk.img
  seq 1000 | towline send jobs --lines --ordering-group batch-7`,
		Args: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) == 0 || arguments[0] == "" {
				return errors.New("name the queue or topic to send to")
			}
			return nil
		},
		RunE: send.run,
	}
	flags, message := command.Flags(), &send.template
	flags.SortFlags = false
	send.dialer.addFlags(flags)
	flags.StringArrayVarP(&send.input.files, "file", "f", nil, "send the contents of `FILE`, or of standard input for -; repeatable")
	flags.BoolVar(&send.input.text, "text", false, "send files and standard input as text, which must be UTF-8")
	flags.BoolVar(&send.input.lines, "lines", false, "send each line of files and standard input as a text message")
	flags.IntVarP(&send.input.rounds, "count", "n", 1, "send the messages `N` times")
	message.Properties = addPropertyFlag(flags)
	flags.BoolVar(&message.NonPersistent, "non-persistent", false, "let a restart of the broker lose the messages")
	flags.IntVar(&send.priority, "priority", 4, "from 0 to 9; higher goes first")
	flags.DurationVar(&message.TimeToLive, "ttl", 0, "expire each message after this long, such as 30s or 2h")
	flags.DurationVar(&message.Delay, "delay", 0, "deliver no sooner than after this long")
	flags.StringVar(&message.Group, "group", "", "the message group (JMSXGroupID): one consumer gets all of `NAME`")
	flags.Int32Var(&message.GroupSequence, "group-sequence", 0, "the `NUMBER` within the message group (JMSXGroupSeq); -1 closes the group")
	flags.StringVar(&send.options.OrderingGroup, "ordering-group", "", "the ordering group: messages of `NAME` are processed one at a time, in order")
	flags.BoolVar(&send.options.Ordered, "ordered", false, "use an ordering group with a generated name")
	flags.StringVar(&message.DuplicateKey, "duplicate-key", "", "the broker drops a later message with the same `KEY`; for a single message")
	flags.StringVar(&send.id, "id", "", "the message `ID`")
	flags.StringVar(&send.correlationID, "correlation-id", "", "the `ID` of the message that this one answers")
	flags.StringVar(&message.ReplyTo, "reply-to", "", "the `ADDRESS` for replies")
	flags.StringVar(&message.Subject, "subject", "", "the subject (JMSType)")
	flags.StringVar(&message.ContentType, "content-type", "", "the body's media `TYPE`")
	flags.DurationVarP(&send.timeout, "timeout", "t", 0, "give up if not everything is confirmed after this long (default never)")
	flags.BoolVar(&send.json, "json", false, "print the result as JSON")
	return command
}

func (s *sendCommand) check() error {
	input := &s.input
	switch {
	case s.priority < 0 || s.priority > 9:
		return usageError("--priority must be from 0 to 9")
	case input.rounds < 1:
		return usageError("--count must be at least 1")
	case s.template.TimeToLive < 0 || s.template.Delay < 0 || s.timeout < 0:
		return usageError("--ttl, --delay and --timeout must not be negative")
	case s.template.GroupSequence != 0 && s.template.Group == "":
		return usageError("--group-sequence needs --group")
	case input.lines && len(input.files) == 0:
		return usageError("--lines splits files and standard input, not arguments")
	case input.rounds > 1 && slices.Contains(input.files, "-"):
		return usageError("--count cannot repeat standard input; use --file")
	case s.template.DuplicateKey != "" && (input.lines || input.rounds > 1 || len(input.texts)+len(input.files) > 1):
		return usageError("--duplicate-key is for a single message: the broker would drop all but the first")
	}
	return input.checkFiles()
}

func (s *sendCommand) run(command *cobra.Command, arguments []string) error {
	s.input.prepare(command, arguments[1:])
	if err := s.check(); err != nil {
		return err
	}
	s.template.Priority = &s.priority
	if s.id != "" {
		s.template.ID = s.id
	}
	if s.correlationID != "" {
		s.template.CorrelationID = s.correlationID
	}
	ctx := command.Context()
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("timed out after %s", s.timeout))
		defer cancel()
	}
	connection, err := s.dialer.connect(ctx, &s.options)
	if err != nil {
		return err
	}
	// Each message has had its own answer by now, so a failure to close loses nothing.
	defer func() { _ = disconnect(ctx, connection) }()
	sender, err := connection.NewSender(ctx, arguments[0])
	if err != nil {
		return err
	}
	result, err := s.sendAll(ctx, sender)
	if s.json {
		err = errors.Join(err, json.NewEncoder(command.OutOrStdout()).Encode(result))
	} else if err == nil && isTerminal(command.ErrOrStderr()) {
		command.PrintErrf("Sent %s to %s.\n", countOf(result.Confirmed), printable(result.Address))
	}
	if err != nil && result.Sent > 1 {
		return fmt.Errorf("%w (%d of %d sent messages confirmed)", err, result.Confirmed, result.Sent)
	}
	return err
}

// sendResult is what --json prints.
type sendResult struct {
	Address       string `json:"address"`
	Sent          int    `json:"sent"`
	Confirmed     int    `json:"confirmed"`
	OrderingGroup string `json:"ordering_group,omitempty"`
}

// sendAll pipelines the input's messages. The first refusal stops the input,
// but what is already in flight is still counted.
func (s *sendCommand) sendAll(ctx context.Context, sender *client.Sender) (sendResult, error) {
	result := sendResult{Address: sender.Address(), OrderingGroup: sender.OrderingGroup()}
	sending, stop := context.WithCancel(ctx)
	defer stop()
	pending := make(chan *client.Confirmation, sendWindow)
	var inputErr, firstErr error
	go func() {
		defer close(pending)
		inputErr = s.input.each(sending, func(body any) error {
			message := s.template
			message.Body = body
			confirmation, err := sender.SendAsync(sending, &message)
			if err == nil {
				pending <- confirmation
			}
			return err
		})
	}()
	for confirmation := range pending {
		result.Sent++
		if err := confirmation.Wait(ctx); err == nil {
			result.Confirmed++
		} else if firstErr == nil {
			firstErr = fmt.Errorf("message %d: %w", result.Sent, err)
			stop()
		}
	}
	if firstErr == nil {
		firstErr = inputErr
	}
	return result, firstErr
}
