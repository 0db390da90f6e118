// Package cli is the towline command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
	exitTimeout = 3 // fewer messages came than were asked for
)

// Run executes one command line and returns its exit status. Cancelling ctx
// asks the command to stop cleanly.
func Run(ctx context.Context, arguments []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, arguments...)) // nil would make cobra read os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	started := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		started = err == nil
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	status, text := exitFailure, strings.TrimSpace(err.Error())
	if exit, ok := errors.AsType[*exitError](err); ok {
		status = exit.status
	} else if !started {
		status = exitUsage
	}
	if status == exitUsage {
		text += fmt.Sprintf("\nRun '%s --help' for usage.", command.CommandPath())
	}
	_, _ = fmt.Fprintln(stderr, "towline:", printable(text))
	return status
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "towline",
		Short:         "Towline is a message broker for JMS, AMQP 1.0, OpenWire, STOMP and RocketMQ clients",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newServeCommand(),
		newSendCommand(),
		newReceiveCommand(),
		newBenchCommand(),
		newFilterCommand(),
		newUserCommand(),
		newConfigCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newStoreCommand(),
		newVersionCommand(),
	)
	root.AddCommand(operatorCommands()...)
	return root
}

// exitError is a failure with an exit status other than exitFailure.
type exitError struct {
	error
	status int
}

// usageError reports a mistake in the command line that flag parsing cannot see.
func usageError(format string, arguments ...any) error {
	return &exitError{error: fmt.Errorf(format, arguments...), status: exitUsage}
}

// printable escapes control characters other than line ends and tabs, so that
// text from a peer cannot drive the terminal.
func printable(text string) string {
	var out strings.Builder
	for _, character := range text {
		if unicode.IsControl(character) && character != '\n' && character != '\t' {
			out.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		} else {
			out.WriteRune(character)
		}
	}
	return out.String()
}
