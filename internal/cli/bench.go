package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/load"
)

func newBenchCommand() *cobra.Command {
	var (
		w                                            load.Workload
		nonPersistent, sendOnly, receiveOnly, asJSON bool
	)
	command := &cobra.Command{
		Use:   "bench [ADDRESS]",
		Short: "Measure any AMQP 1.0 broker's rate and latency",
		Long: `Send messages through ADDRESS (default: bench), and print the rate and the latency.

The command fails if a message is refused, lost, repeated, damaged or out of
order within its group, and if the broker stalls. It acknowledges only messages
that it sent itself.`,
		Example: `  towline bench
  towline bench --producers 32 --in-flight 1 --duration 10s
  towline bench --ordering-groups 10000 --consumers 8
  towline bench topic://prices --subscriptions 1000 --non-persistent
  towline bench /queues/orders --url amqp://guest:guest@localhost`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := command.Flags()
	flags.SortFlags = false
	addURLFlag(flags, &w.URL)
	flags.Int64VarP(&w.Count, "count", "n", 1_000_000, "how many messages, of all producers together")
	flags.DurationVar(&w.Duration, "duration", 0, "stop sending after this long; without --count, only then")
	flags.IntVar(&w.Size, "size", 1024, "the size of a body, in bytes")
	flags.BoolVar(&nonPersistent, "non-persistent", false, "send non-persistent messages")
	flags.IntVar(&w.Producers, "producers", 1, "how many connections send")
	flags.IntVar(&w.Consumers, "consumers", 1, "how many connections receive")
	flags.IntVar(&w.InFlight, "in-flight", 1000, "how many messages each producer may have unconfirmed")
	flags.IntVar(&w.Prefetch, "prefetch", 1000, "how many messages each consumer asks for ahead")
	flags.Float64Var(&w.Rate, "rate", 0, "send this many messages a second, and count latency from when each was due")
	flags.IntVar(&w.Groups, "groups", 0, "take turns among this many message groups")
	flags.IntVar(&w.OrderingGroups, "ordering-groups", 0, "take turns among this many ordering groups")
	flags.IntVar(&w.Subscriptions, "subscriptions", 0, "use a topic with this many selectors, of which one matches")
	flags.BoolVar(&sendOnly, "send-only", false, "leave the messages with the broker")
	flags.BoolVar(&receiveOnly, "receive-only", false, "take --count messages that --send-only has left")
	flags.DurationVarP(&w.Stall, "timeout", "t", 10*time.Second, "fail when nothing has happened for this long")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	command.MarkFlagsMutuallyExclusive("send-only", "receive-only")
	command.MarkFlagsMutuallyExclusive("send-only", "consumers")
	command.MarkFlagsMutuallyExclusive("receive-only", "producers")

	command.RunE = func(command *cobra.Command, arguments []string) error {
		w.URL, w.Address, w.Persistent = cmp.Or(w.URL, os.Getenv("TOWLINE_URL"), defaultURL), "bench", !nonPersistent
		if len(arguments) > 0 {
			w.Address = arguments[0]
		}
		if w.Duration > 0 && !flags.Changed("count") {
			w.Count = 0
		}
		if sendOnly {
			w.Consumers = 0
		}
		if receiveOnly {
			w.Producers = 0
		}
		if err := w.Check(); err != nil {
			return usageError("%w", err)
		}
		result, err := load.Run(command.Context(), w)
		if err != nil {
			return err
		}
		if asJSON {
			return json.NewEncoder(command.OutOrStdout()).Encode(newBenchRecord(result))
		}
		return printBench(command.OutOrStdout(), newBenchRecord(result))
	}
	return command
}

// benchRecord is the result as --json prints it.
type benchRecord struct {
	Sent         int64        `json:"sent"`
	Received     int64        `json:"received"`
	Seconds      float64      `json:"seconds"`
	Rate         float64      `json:"messages_per_second"`
	Confirmation benchLatency `json:"confirmation_ms,omitzero"`
	EndToEnd     benchLatency `json:"end_to_end_ms,omitzero"`
}

type benchLatency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
	Max  float64 `json:"max"`
}

func newBenchRecord(result load.Result) benchRecord {
	inMillis := func(l load.Latency) benchLatency {
		millis := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
		return benchLatency{millis(l.P50), millis(l.P90), millis(l.P99), millis(l.P999), millis(l.Max)}
	}
	return benchRecord{
		Sent: result.Sent, Received: result.Received, Seconds: result.Elapsed.Seconds(), Rate: result.Rate(),
		Confirmation: inMillis(result.Confirmation), EndToEnd: inMillis(result.EndToEnd),
	}
}

func printBench(out io.Writer, record benchRecord) error {
	text := fmt.Sprintf("Sent %d and received %d in %.3f s: %.0f messages a second\n", record.Sent, record.Received, record.Seconds, record.Rate)
	row := func(name string, l benchLatency) string {
		return fmt.Sprintf("%s\t%.3f\t%.3f\t%.3f\t%.3f\t%.3f\n", name, l.P50, l.P90, l.P99, l.P999, l.Max)
	}
	if record.Sent > 0 {
		text += "\nLatency in ms\tp50\tp90\tp99\tp99.9\tmax\n" + row("Confirmation", record.Confirmation)
		if record.Received > 0 {
			text += row("End to end", record.EndToEnd)
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if _, err := io.WriteString(table, text); err != nil {
		return err
	}
	return table.Flush()
}
