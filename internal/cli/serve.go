package cli

import (
	"cmp"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/towline-mq/towline"
	"github.com/towline-mq/towline/internal/headroom"
)

func newServeCommand() *cobra.Command {
	var options towline.Options
	settings := []struct {
		value       *string
		flag, usage string
	}{
		{&options.ConfigFile, "config", "read settings from this TOML `FILE`"},
		{&options.Data, "data", "keep messages in `DIR` (default towline-data)"},
		{&options.AMQP, "amqp", "listen for AMQP, OpenWire, STOMP and RocketMQ clients on `HOST:PORT` (default 127.0.0.1:5672)"},
		{&options.AdvertisedAMQP, "advertised-amqp", "tell clients to dial `HOST:PORT`, behind a port mapping (default where each arrives)"},
		{&options.HTTP, "http", "listen for HTTP on `HOST:PORT` (default 127.0.0.1:8672)"},
		{&options.Name, "name", "the broker's `NAME` (default the host name)"},
	}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long: `Run the broker until SIGTERM or an interrupt. It logs to standard error.
SIGHUP reloads users, certificates, policies and routes from the configuration file.

Each flag has a variable: TOWLINE_CONFIG, TOWLINE_DATA, TOWLINE_AMQP, TOWLINE_HTTP,
TOWLINE_ADVERTISED_AMQP, TOWLINE_NAME and TOWLINE_ALLOW_ANONYMOUS. A flag beats its
variable, which beats the configuration file.
Port 0 picks a free port, which the log's "ready" line gives.`,
		Example: `  towline serve
  towline serve --data /var/lib/towline --amqp 0.0.0.0:5672 --allow-anonymous
  towline serve --config towline.toml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			for _, setting := range settings {
				// An unset shell variable in --data "$DIR" must not start an empty broker elsewhere.
				if *setting.value == "" && command.Flags().Changed(setting.flag) {
					return usageError("--%s is empty", setting.flag)
				}
				variable := "TOWLINE_" + strings.ToUpper(strings.ReplaceAll(setting.flag, "-", "_"))
				*setting.value = cmp.Or(*setting.value, os.Getenv(variable))
			}
			if err := readAllowAnonymous(command, &options); err != nil {
				return err
			}
			// Before the start, which can be long, or a SIGHUP meanwhile would end the process.
			hangUps := make(chan os.Signal, 1)
			signal.Notify(hangUps, syscall.SIGHUP)
			defer signal.Stop(hangUps)
			options.Logger = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
			headroom.Keep(command.Context())
			loosenTimers()
			broker, err := towline.Start(options)
			if err != nil {
				return err
			}
			for {
				select {
				case <-hangUps:
					_ = broker.Reload() // it logs how it went
				case <-command.Context().Done():
					return broker.Close()
				case <-broker.Done():
					return broker.Close()
				}
			}
		},
	}
	command.Flags().SortFlags = false
	for _, setting := range settings {
		command.Flags().StringVar(setting.value, setting.flag, "", setting.usage)
	}
	addAllowAnonymousFlag(command, &options)
	return command
}

func addAllowAnonymousFlag(command *cobra.Command, options *towline.Options) {
	command.Flags().BoolVar(&options.AllowAnonymous, "allow-anonymous", false, "let a broker without users listen beyond loopback, open to anyone")
}

func readAllowAnonymous(command *cobra.Command, options *towline.Options) (err error) {
	text := strings.TrimSpace(os.Getenv("TOWLINE_ALLOW_ANONYMOUS"))
	if text == "" || command.Flags().Changed("allow-anonymous") {
		return nil
	}
	if options.AllowAnonymous, err = strconv.ParseBool(text); err != nil {
		return usageError("TOWLINE_ALLOW_ANONYMOUS must be true or false, not %q", text)
	}
	return nil
}
