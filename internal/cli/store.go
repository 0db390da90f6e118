package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/offline"
)

func newStoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "store",
		Short: "Verify or salvage the data directory of a stopped broker",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newVerifyCommand(), newSalvageCommand())
	return command
}

// addDataFlag returns a function that gives the directory. There is no default,
// since these commands must not pick one by chance.
func addDataFlag(command *cobra.Command, usage string) func() (string, error) {
	directory := command.Flags().String("data", "", usage+" (default $TOWLINE_DATA)")
	_ = command.MarkFlagDirname("data")
	return func() (string, error) {
		if !command.Flags().Changed("data") {
			*directory = os.Getenv("TOWLINE_DATA")
		}
		if *directory == "" {
			return "", usageError("name the data directory with --data")
		}
		return *directory, nil
	}
}

func newVerifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify --data DIR",
		Short: "Check a data directory for damage",
		Long: `Check the checkpoint, the journal and the body of every message, and name the
file and offset of each damage. The broker must be stopped. Nothing is changed.

The exit status is 1 if there is any damage.`,
		Example: "  towline store verify --data /var/lib/towline",
		Args:    cobra.NoArgs,
	}
	data := addDataFlag(command, "the data `DIR`")
	asJSON := command.Flags().Bool("json", false, "print the report as JSON")
	command.RunE = func(command *cobra.Command, _ []string) error {
		directory, err := data()
		if err != nil {
			return err
		}
		report, err := offline.Tools{}.Verify(command.Context(), directory)
		if err != nil {
			return err
		}
		if err := printStoreReport(command.OutOrStdout(), report, *asJSON, "Sound"); err != nil || len(report.Damage) == 0 {
			return err
		}
		return fmt.Errorf("%s is damaged; restore a backup, or build a new store from what is left with 'towline store salvage'", directory)
	}
	return command
}

func newSalvageCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "salvage --data DIR --output NEWDIR",
		Short: "Build a new store from what is left of a damaged one",
		Long: `Copy all that is sound to a new data directory, and report what is lost. The
broker must be stopped. The damaged directory is not changed.

The exit status is 0 if the new store was built, whatever was lost.`,
		Example: `  towline store salvage --data /var/lib/towline --output /var/lib/towline.new
  towline store salvage --data data --output data.new --json > lost.json`,
		Args: cobra.NoArgs,
	}
	data := addDataFlag(command, "the damaged data `DIR`")
	output := command.Flags().String("output", "", "build the new store in `NEWDIR`, which must be missing or empty")
	_ = command.MarkFlagDirname("output")
	asJSON := command.Flags().Bool("json", false, "print the report as JSON")
	command.RunE = func(command *cobra.Command, _ []string) error {
		directory, err := data()
		if err != nil {
			return err
		}
		if *output == "" {
			return usageError("name the new directory with --output")
		}
		report, err := offline.Tools{}.Salvage(command.Context(), directory, *output)
		if err != nil {
			return err
		}
		if err := printStoreReport(command.OutOrStdout(), report, *asJSON, "Kept in "+*output); err != nil {
			return errors.Join(fmt.Errorf("%s is built, but the report is lost; 'towline store verify' gives it again", *output), err)
		}
		return nil
	}
	return command
}

func printStoreReport(target io.Writer, report *offline.Report, asJSON bool, soundLabel string) error {
	if asJSON {
		encoder := json.NewEncoder(target)
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	}
	out := bufio.NewWriter(target)
	say := func(format string, values ...any) {
		_, _ = fmt.Fprintln(out, printable(fmt.Sprintf(format, values...)))
	}
	for _, each := range report.Damage {
		say("Damaged: %s", describeDamage(each))
	}
	for _, each := range report.Lost {
		say("Lost: message %d of %q (%d bytes, arrived %s), at offset %d of %s",
			each.ID, each.Queue, each.Size, each.Arrived.Format(time.RFC3339), each.Offset, each.File)
	}
	for _, each := range report.Transactions {
		outcome := "kept"
		switch each.State {
		case offline.InDoubt:
			say("Broken: transaction %s is still prepared; %d of its sends cannot be found, and its decision may be among any unreadable records", each.Name, each.Missing)
		case offline.Partial:
			say("Broken: transaction %d was committed, and %d of its sends cannot be found", each.ID, each.Missing)
		default:
			outcome = "dropped"
			say("Broken: transaction %d is rolled back, but its commit may be among the unreadable records", each.ID)
		}
		for _, sends := range each.Sends {
			say("  %s: %s for %q", outcome, countOf(sends.Messages), sends.Queue)
		}
	}
	for _, each := range report.StandIns {
		say("Renamed: %q holds %s whose queue or subscription is not known", each.Queue, countOf(int(each.Messages)))
	}
	if report.CheckpointLost {
		say("The checkpoint cannot be used, so the queues were rebuilt from the journal.")
	}
	if report.Unreadable() {
		say("Messages sent in the unreadable ranges are lost and cannot be named, as are changes to queues and subscriptions.")
		say("Acknowledgements in those ranges are lost too, so messages that were consumed may come back.")
	}
	if report.TornTail {
		say("The journal ends in an unfinished write, as after a crash. That is not damage, and a start cuts it off.")
	}
	if len(report.Damage) == 0 {
		say("No damage found.")
	} else if !report.Unreadable() && len(report.Lost) == 0 {
		say("No message is lost.")
	}
	if report.Retained > 0 {
		say("Retained by topics: %s, not counted below.", counted(report.Retained, "sound message"))
	}
	if report.Prepared > 0 {
		say("In doubt: %s, with sends that are not counted below.", counted(report.Prepared, "prepared transaction"))
	}
	queues := "queues"
	if report.Queues == 1 {
		queues = "queue"
	}
	say("%s: %s (%d bytes) in %d %s.", soundLabel, countOf(int(report.Messages)), report.Bytes, report.Queues, queues)
	return out.Flush()
}

func describeDamage(damage offline.Damage) string {
	text := fmt.Sprintf("%s at offset %d", damage.File, damage.Offset)
	if damage.Length > 0 {
		text += fmt.Sprintf(", %d bytes", damage.Length)
	}
	if text += ": " + damage.Reason; damage.Records > 0 {
		text += fmt.Sprintf(" (%d)", damage.Records)
	}
	return text
}
