package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/towline-mq/towline/client"
)

const (
	defaultURL     = "127.0.0.1:5672"
	connectTimeout = 10 * time.Second
	closeTimeout   = 30 * time.Second
)

func addURLFlag(flags *pflag.FlagSet, url *string) {
	flags.StringVarP(url, "url", "u", "", "the broker, as `HOST:PORT` or amqp://[USER:PASSWORD@]HOST[:PORT] (default $TOWLINE_URL, or "+defaultURL+")")
}

func connect(ctx context.Context, url string, options *client.Options) (*client.Connection, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("timed out after %s", connectTimeout))
	defer cancel()
	connection, err := client.Dial(ctx, cmp.Or(url, os.Getenv("TOWLINE_URL"), defaultURL), options)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return nil, fmt.Errorf("%w; is the broker running? Start one with 'towline serve', or give its address with --url", err)
	}
	return connection, err
}

func disconnect(ctx context.Context, connection *client.Connection) error {
	ctx, cancel := context.WithTimeoutCause(ctx, closeTimeout, fmt.Errorf("the broker did not answer in %s", closeTimeout))
	defer cancel()
	return connection.Close(ctx)
}

func countOf(messages int) string {
	if messages == 1 {
		return "1 message"
	}
	return fmt.Sprintf("%d messages", messages)
}
