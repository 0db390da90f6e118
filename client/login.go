package client

import (
	"cmp"
	"context"
	"net/url"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/transport"
)

// login is the user name and password for one of the addresses that Dial was given.
type login struct{ user, password string }

// connect gives the connection a carrier to one broker.
func (c *Connection) connect(ctx context.Context, target *url.URL) error {
	credentials := c.credentialsFor(target)
	switch {
	case credentials == nil && c.options.TLS != nil:
		// The broker offers EXTERNAL only for a certificate that it knows.
		return c.openCarrier(ctx, target, []amqp.Mechanism{amqp.External(), amqp.Anonymous()})
	case credentials == nil:
		return c.openCarrier(ctx, target, []amqp.Mechanism{amqp.Anonymous()})
	}
	return credentials.InEitherForm(func() error {
		return c.openCarrier(ctx, target, credentials.Mechanisms(transport.IsPrivate(target)))
	})
}

// credentialsFor returns nil if there is no user. A failover gets the same value again, and so derives no key.
func (c *Connection) credentialsFor(target *url.URL) *amqp.Credentials {
	wanted := login{c.options.User, c.options.Password}
	if wanted.user == "" {
		written, _ := target.User.Password()
		wanted = login{target.User.Username(), cmp.Or(wanted.password, written)}
	}
	if wanted.user != "" && c.credentials[wanted] == nil {
		c.credentials[wanted] = amqp.NewCredentials(wanted.user, wanted.password)
	}
	return c.credentials[wanted]
}
