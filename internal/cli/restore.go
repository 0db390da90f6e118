package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline/internal/offline"
)

func newRestoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE --data DIR",
		Short: "Build a data directory from a backup",
		Long: `Build a data directory from a backup; FILE - is standard input. The directory must
be missing or empty. Run this as the user that the broker runs as.

The new store has a new identity, so other brokers take it for a new broker.`,
		Example: `  towline restore monday.backup --data /var/lib/towline
  zstd -dc monday.backup.zst | towline restore - --data /var/lib/towline`,
		Args: cobra.ExactArgs(1),
	}
	data := addDataFlag(command, "build the store in `DIR`")
	command.RunE = func(command *cobra.Command, arguments []string) error {
		directory, err := data()
		if err != nil {
			return err
		}
		source, size := command.InOrStdin(), int64(-1)
		if arguments[0] != "-" {
			file, err := os.Open(arguments[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			source = file
			if info, err := file.Stat(); err == nil && info.IsDir() {
				return fmt.Errorf("%s is a directory, not a backup", arguments[0])
			} else if err == nil && info.Mode().IsRegular() {
				size = info.Size()
			}
		} else if isTerminal(source) {
			return usageError("standard input is a terminal; pipe a backup in, or name its file")
		}
		// A pipe that stalls must not keep an interrupt from being heard.
		reader, writer := io.Pipe()
		defer func() { _ = reader.Close() }()
		defer context.AfterFunc(command.Context(), func() { _ = writer.CloseWithError(context.Cause(command.Context())) })()
		go func() {
			_, err := io.CopyBuffer(writer, struct{ io.Reader }{source}, make([]byte, 256<<10))
			_ = writer.CloseWithError(err)
		}()
		meter := newProgress(reader, command.ErrOrStderr(), "restoring", size)
		restored, err := offline.Tools{}.Restore(meter, directory)
		if meter.clear(); err != nil {
			return fmt.Errorf("nothing is restored: %w", err)
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "Restored %s (%d bytes) to %s.\n", countOf(restored.Bodies), restored.Bytes, printable(directory))
		return err
	}
	return command
}
