package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/client"
)

// receivePrefetch also bounds how many messages share one sync of the output.
const receivePrefetch = 256

var errQuiet = errors.New("no message came in time")

// receiveCommand is the flags of towline receive, and its progress.
type receiveCommand struct {
	dialer   dialer
	options  client.Options
	receiver client.ReceiverOptions
	path     string
	timeout  time.Duration
	json     bool

	output   *output
	written  []*client.Delivery // in the output, but not yet safely
	received int
}

func newReceiveCommand() *cobra.Command {
	var receive receiveCommand
	command := &cobra.Command{
		Use:   "receive ADDRESS",
		Short: "Receive messages from a queue or a topic",
		Long: `Receive messages from a queue or a topic, and write their bodies to standard
output or to files. Bodies are streamed, so they may have any size. A message is
acknowledged only once it is safely written.

ADDRESS is a queue's name, topic://NAME, or topic://NAME::GROUP for a consumer
group. The exit status is 3 if --timeout ends the wait before --count is reached.`,
		Example: `  towline receive orders
  towline receive orders --count 0 --timeout 2s --json
  towline receive topic://prices.# -n 0 --selector "currency = 'EUR'"
  towline receive backups --output disk.img
  towline receive DLQ --browse --json`,
		Args: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) != 1 || arguments[0] == "" {
				return errors.New("name one queue or topic to receive from")
			}
			return nil
		},
		RunE: receive.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	receive.dialer.addFlags(flags)
	flags.IntVarP(&receive.receiver.Limit, "count", "n", 1, "stop after `N` messages; 0 is no limit, as with --browse")
	flags.DurationVarP(&receive.timeout, "timeout", "t", 0, "stop when no message has come for this long, such as 5s (default never)")
	flags.StringVarP(&receive.receiver.Selector, "selector", "s", "", "take only messages that match this `EXPRESSION`")
	flags.StringVarP(&receive.path, "output", "o", "", "write the body to the file `PATH`, or each body to a new file in the directory PATH/")
	flags.BoolVar(&receive.json, "json", false, "print each message, with its headers, as a line of JSON")
	flags.BoolVar(&receive.receiver.Browse, "browse", false, "show a queue's or a consumer group's messages without taking them")
	flags.StringVar(&receive.receiver.Subscription, "subscription", "", "use the durable subscription `NAME`; needs --client-id")
	flags.StringVar(&receive.options.ClientID, "client-id", "", "the connection's client `ID`")
	command.MarkFlagsMutuallyExclusive("browse", "subscription")
	return command
}

func (r *receiveCommand) run(command *cobra.Command, arguments []string) error {
	if r.receiver.Browse && !command.Flags().Changed("count") {
		r.receiver.Limit = 0
	}
	switch {
	case r.receiver.Limit < 0 || r.timeout < 0:
		return usageError("--count and --timeout must not be negative")
	case r.receiver.Subscription != "" && r.options.ClientID == "":
		return usageError("--subscription needs --client-id; a consumer group, topic://NAME::GROUP, needs neither")
	}
	var err error
	if r.output, err = newOutput(command, r.path, r.receiver.Limit == 1, r.json); err != nil {
		return err
	}
	ctx := command.Context()
	connection, err := r.dialer.connect(ctx, &r.options)
	if err != nil {
		return err
	}
	r.receiver.Prefetch, r.receiver.AsIs = receivePrefetch, true
	receiver, err := connection.NewReceiver(ctx, arguments[0], &r.receiver)
	if err == nil {
		err = r.receiveAll(ctx, receiver)
		// Messages that were written whole before a failure are still acknowledged.
		if acknowledgeErr := r.acknowledge(); acknowledgeErr != nil && (err == nil || errors.Is(err, errQuiet)) {
			err = acknowledgeErr
		}
	}
	// Even after an interrupt: the broker's answer is what says that the acknowledgements are stored.
	if closeErr := disconnect(context.WithoutCancel(ctx), connection); closeErr != nil && r.received > 0 && !r.receiver.Browse {
		return fmt.Errorf("after %s, of which the last may come again: %w", countOf(r.received), closeErr)
	}
	if errors.Is(err, errQuiet) {
		return &exitError{status: exitTimeout, error: fmt.Errorf("received %d of %s: none came for %s", r.received, countOf(r.receiver.Limit), r.timeout)}
	}
	return err
}

func (r *receiveCommand) receiveAll(ctx context.Context, receiver *client.Receiver) error {
	for {
		delivery, err := r.receiveOne(ctx, receiver)
		switch {
		case delivery == nil && errors.Is(err, io.EOF):
			return nil
		case delivery == nil && r.receiver.Limit == 0 && (errors.Is(err, errQuiet) || ctx.Err() != nil):
			return nil // with no count to reach, these are the ordinary ends
		case errors.Is(err, client.ErrFailedOver) && !r.receiver.Browse && (delivery == nil || r.output.files != nil):
			continue // nothing of it was kept, and it comes again
		case err != nil:
			return err
		}
		r.received++
		r.written = append(r.written, delivery)
		if receiver.Buffered() == 0 || len(r.written) == receivePrefetch {
			if err := r.acknowledge(); err != nil {
				return err
			}
		}
	}
}

// receiveOne waits for a message and writes it. The timeout covers only the
// wait, so that it never cuts off a body that is moving.
func (r *receiveCommand) receiveOne(ctx context.Context, receiver *client.Receiver) (*client.Delivery, error) {
	stopTimer := func() bool { return true }
	if r.timeout > 0 {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		stopTimer = time.AfterFunc(r.timeout, func() { cancel(errQuiet) }).Stop
	}
	delivery, err := receiver.ReceiveStream(ctx)
	stopTimer()
	if err != nil {
		return nil, err
	}
	return delivery, r.output.write(delivery)
}

func (r *receiveCommand) acknowledge() error {
	written := r.written
	r.written = nil
	if len(written) == 0 {
		return nil
	}
	if err := r.output.sync(); err != nil || r.receiver.Browse {
		return err
	}
	repeats := 0
	for _, delivery := range written {
		if err := delivery.Accept(); errors.Is(err, client.ErrFailedOver) {
			repeats++
		} else if err != nil {
			return err
		}
	}
	if repeats > 0 {
		_, _ = fmt.Fprintf(r.output.stderr, "towline: %v, so %s will come again\n", client.ErrFailedOver, countOf(repeats))
	}
	return nil
}
