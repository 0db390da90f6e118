package gateway

import (
	"errors"
	"strings"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
)

// CheckSigned verifies one request of a peer that signs each. The first that passes logs the client in, and from
// then on the client is that user's alone. It may let go of the mutex, as Authenticate does.
func (c *Client) CheckSigned(name string, signedWith auth.Signature) *broker.Error {
	authority, user := c.options.Authority, c.login.user
	if user != nil && authority.HasSigned(user, name, signedWith) {
		c.noteSigned()
		return nil
	}
	logIn := func() (*auth.User, error) {
		return authority.LogInSigned(c.login.context, c.peer.Login(), strings.ToUpper(c.peer.Protocol), name, signedWith)
	}
	var err error
	if user == nil {
		err = c.Authenticate(logIn)
	} else {
		c.unlocked(func() { _, err = logIn() })
	}
	switch {
	case errors.Is(err, auth.ErrSignature):
		return broker.Refuse(broker.Unauthorized, "%v", err)
	case err != nil:
		return broker.Refuse(broker.LimitExceeded, "%v", err)
	case user != nil && user.Name() != name:
		// What the client has open is the first user's. Its peer reconnects, and is then the new one.
		refusal := broker.Refuse(broker.Unauthorized, "this connection is the user %q's, and is closed: give each access key a client instance of its own", user.Name())
		c.Leave(refusal)
		return refusal
	}
	c.noteSigned()
	return nil
}

// noteSigned passes over a broker without users, which ignores signatures.
func (c *Client) noteSigned() { c.login.signs = c.login.user.Name() != auth.AnonymousName }

// Signs reports whether a signature has proved who the peer is. Its requests that have none must be refused.
func (c *Client) Signs() bool { return c.login.signs }
