package cli

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline"
)

func newConfigCommand() *cobra.Command {
	var options towline.Options
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Say whether the broker could start with a configuration file",
		Long: `Read a configuration file and the certificates and secrets that it names, as
"towline serve" and SIGHUP would. It opens neither a port nor the data directory,
so it can run beside the broker.`,
		Example: `  towline config check /etc/towline/towline.toml && systemctl reload towline`,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			if options.ConfigFile = arguments[0]; options.ConfigFile == "" {
				return usageError("the file's name is empty")
			}
			if err := readAllowAnonymous(command, &options); err != nil {
				return err
			}
			options.Logger = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
			if err := towline.CheckConfig(options); err != nil {
				return err
			}
			_, err := fmt.Fprintln(command.OutOrStdout(), printable(options.ConfigFile), "is valid")
			return err
		},
	}
	addAllowAnonymousFlag(check, &options)
	command := &cobra.Command{
		Use: "config", Short: "Check a configuration file", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usageError("name a command: towline config check FILE") },
	}
	command.AddCommand(check)
	return command
}
