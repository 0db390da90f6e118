package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/towline-mq/towline/client"
	"github.com/towline-mq/towline/internal/config"
)

const (
	defaultURL     = "127.0.0.1:5672"
	connectTimeout = 10 * time.Second
	closeTimeout   = 30 * time.Second
)

func addURLFlag(flags *pflag.FlagSet, url *string) {
	flags.StringVarP(url, "url", "u", "", "the broker, as `HOST:PORT` or amqp://[USER:PASSWORD@]HOST[:PORT] (default $TOWLINE_URL, or "+defaultURL+")")
}

// dialer has the flags that say where a broker is and how to log in to it.
type dialer struct {
	url, user, passwordFile   string
	caFile, certFile, keyFile string
}

func (d *dialer) addFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&d.url, "url", "u", "",
		"the broker, as `HOST:PORT` or an amqp, amqps, ws or wss URL; a cluster's with commas between (default $TOWLINE_URL, or "+defaultURL+")")
	flags.StringVar(&d.user, "user", "", "log in as `NAME` (default $TOWLINE_USER, or the URL's)")
	flags.StringVar(&d.passwordFile, "password-file", "", "read the password from `FILE` (default $TOWLINE_PASSWORD, or the URL's)")
	flags.StringVar(&d.caFile, "ca-file", "", "trust the authorities in this PEM `FILE` (default the system's)")
	flags.StringVar(&d.certFile, "cert-file", "", "present the client certificate in this PEM `FILE`")
	flags.StringVar(&d.keyFile, "key-file", "", "read that certificate's key from this PEM `FILE` (default the same file)")
}

func (d *dialer) readSecrets(options *client.Options) (err error) {
	options.User, options.Password = cmp.Or(d.user, os.Getenv("TOWLINE_USER")), os.Getenv("TOWLINE_PASSWORD")
	if d.passwordFile != "" {
		if options.Password, err = config.ReadSecret(d.passwordFile); err != nil {
			return fmt.Errorf("--password-file: %w", err)
		}
		if strings.Contains(options.Password, "\n") {
			return fmt.Errorf("--password-file: %s has more than one line", d.passwordFile)
		}
	}
	if d.caFile+d.certFile+d.keyFile == "" {
		return nil
	}
	options.TLS = new(tls.Config)
	if d.caFile != "" {
		if options.TLS.RootCAs, err = config.LoadAuthorities(d.caFile); err != nil {
			return fmt.Errorf("--ca-file: %w", err)
		}
	}
	if d.certFile != "" {
		options.TLS.Certificates = make([]tls.Certificate, 1)
		options.TLS.Certificates[0], err = config.LoadKeyPair(d.certFile, cmp.Or(d.keyFile, d.certFile))
	} else if d.keyFile != "" {
		err = usageError("--key-file needs --cert-file")
	}
	return err
}

func (d *dialer) connect(ctx context.Context, options *client.Options) (*client.Connection, error) {
	if err := d.readSecrets(options); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("timed out after %s", connectTimeout))
	defer cancel()
	connection, err := client.Dial(ctx, cmp.Or(d.url, os.Getenv("TOWLINE_URL"), defaultURL), options)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return nil, fmt.Errorf("%w; is the broker running? Start one with 'towline serve', or give its address with --url", err)
	}
	if reason, ok := errors.AsType[*client.Error](err); ok && strings.Contains(reason.Description, "offers the SASL mechanisms") {
		return nil, fmt.Errorf("%w; the broker needs a login: give --user with --password-file or TOWLINE_PASSWORD, or --cert-file", err)
	}
	if err != nil && strings.Contains(err.Error(), "refused the credentials") && strings.TrimSpace(options.Password) != options.Password {
		return nil, fmt.Errorf("%w; %s", err, spaceInPassword)
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, fmt.Errorf("%w; name the authority that signed it with --ca-file", err)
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
