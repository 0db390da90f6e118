package gateway

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// login is who a client is.
type login struct {
	// context ends when the client leaves, and with it any wait for a password's check.
	context context.Context
	cancel  context.CancelFunc

	user          *auth.User // nil before the login
	authenticated bool
	failed        bool
	// signs says that a signature has proved the user.
	signs bool
	// seated says that the client counts against the limit of connections.
	seated bool
	// inLobby says that it has no time limit to log in.
	inLobby bool
	// frameRoom is the size of the long frame that it sends before its login, or 0.
	frameRoom int64
	// instance is set if the peer names itself across sockets.
	instance instance
	// name is the JMS client id.
	name    string
	permits map[*HeldPermit]struct{}
}

// Name returns the JMS client id, once the client has given it.
func (c *Client) Name() string { return c.login.name }

// LoggedIn reports whether a login has passed.
func (c *Client) LoggedIn() bool { return c.login.authenticated }

// Context ends when the client leaves.
func (c *Client) Context() context.Context { return c.login.context }

// Authenticate runs one step of a login, which returns the user once that is proven. It is the one call
// that lets go of the mutex: a step can wait, and neither Close nor an operator may wait with it.
func (c *Client) Authenticate(step func() (*auth.User, error)) (err error) {
	var proven *auth.User
	c.unlocked(func() { proven, err = step() })
	if c.life.leaving {
		return context.Canceled
	}
	c.login.failed = err != nil
	if proven == nil {
		return err
	}
	c.login.authenticated = true
	// A reload may have passed this client by during the step.
	c.login.user = c.options.Authority.Current(proven)
	if c.login.user != nil {
		c.takeSeat()
	}
	return nil
}

// LogIn is Authenticate for a protocol that gives a name and a password, either of which may be empty.
func (c *Client) LogIn(name, password string) *broker.Error {
	err := c.Authenticate(func() (*auth.User, error) {
		return c.options.Authority.LogIn(c.login.context, c.peer.Login(), strings.ToUpper(c.peer.Protocol), name, password)
	})
	if err != nil {
		return broker.Refuse(broker.Unauthorized, "%v", err)
	}
	return nil
}

// takeSeat counts the client against the limit, if there is room. Until then it has only the handshake
// timeout to live, so peers without a password cannot take the seats of those with one.
func (c *Client) takeSeat() bool {
	if c.login.seated || c.life.leaving {
		return c.login.seated
	}
	c.leaveLobby()
	c.claimFrameRoom(0)
	c.login.seated = true
	if c.gateway.seats.Add(1) > int64(c.options.MaxConnections) {
		c.giveUpSeat()
	}
	return c.login.seated
}

func (c *Client) giveUpSeat() {
	if c.login.seated {
		c.login.seated = false
		c.gateway.seats.Add(-1)
	}
}

// ConnectOptions is what a client says of itself.
type ConnectOptions struct {
	// Name is the JMS client id.
	Name string
	// Sole says that no other client may have the same Name. With Displace, the same user's others give way.
	Sole, Displace bool
	// Instance, unless it is empty, is the same each time that the peer reconnects. Its earlier client is ended first.
	Instance string
}

// Connect makes the client known to the core, and calls then. If it is refused, it is closed with the reason
// instead. Producers and consumers may be opened at once.
func (c *Client) Connect(options ConnectOptions, then func()) {
	if refusal := c.checkLogin(); refusal != nil {
		c.refuseConnection(refusal)
		return
	}
	if options.Instance != "" {
		c.succeed(options.Instance)
	}
	if options.Sole && options.Displace {
		user := c.login.user.Name()
		c.unlocked(func() { c.gateway.displace(options.Name, user) })
	}
	if c.life.leaving {
		return
	}
	c.login.name = options.Name
	if c.peer.Dialled {
		// No client can have this name, so it is not refused.
		options.Name = "route-" + rand.Text()
	}
	c.connect(options, then)
	c.carrier.TickIn(c.tickInterval())
}

func (c *Client) connect(options ConnectOptions, then func()) {
	c.life.connected = true
	token := c.commands.await(func(answer *core.Answer) {
		if answer.Err != nil {
			c.refuseConnection(answer.Err)
		} else {
			then()
		}
	})
	c.commands.batch().Connect(core.ClientOptions{Name: options.Name, Sole: options.Sole, User: c.login.user, Mailbox: c.mailbox, Account: c.account}, token)
}

// checkLogin returns any reason to refuse the client. One that has not logged in is anonymous, which a
// reload may have ruled out since it came.
func (c *Client) checkLogin() *broker.Error {
	if c.peer.Dialled {
		return nil
	}
	if !c.login.authenticated {
		c.login.user = c.options.Authority.Anonymous()
	}
	switch {
	case c.login.user == nil:
		return broker.Refuse(broker.Unauthorized, "%v", auth.ErrNoLogin)
	case !c.takeSeat():
		return broker.Refuse(broker.LimitExceeded, "the broker has its limit of %d connections (limits.max_connections)", c.options.MaxConnections)
	}
	return nil
}

func (c *Client) refuseConnection(refusal *broker.Error) {
	c.options.Logger.Info("refused a connection", "peer", c.peer.Address, "reason", refusal.Text)
	c.leave(core.Orderly, nil)
	c.life.disconnected = true
	c.life.cause = refusal
	c.dismiss()
}

// displace ends a user's clients that have a name. Those are connected and the caller is not, so no two
// wait for each other.
func (g *Gateway) displace(name, user string) {
	for _, other := range g.snapshot() {
		displaced := false
		other.Locked(func() {
			displaced = other.life.connected && other.login.name == name && other.login.user != nil && other.login.user.Name() == user
			if displaced {
				other.Expel(broker.Refuse(broker.Stolen, "another connection has taken this one's container id"))
			}
		})
		if displaced {
			<-other.finished
		}
	}
}
