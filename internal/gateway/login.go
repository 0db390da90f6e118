package gateway

import (
	"context"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
)

// mechanisms returns what the peer may log in with, until ctx ends.
func (c *connection) mechanisms(ctx context.Context) []amqp.Mechanism {
	var proven *auth.User
	offer := c.options.Authority.Mechanisms(ctx, c.peer, func(user *auth.User) { proven = user })
	for index, mechanism := range offer {
		offer[index].Start = func() amqp.Exchange {
			exchange := mechanism.Start()
			return func(response []byte) (step amqp.Step, err error) {
				// A login can wait, and neither Close nor an operator may wait with it. Whatever ends the
				// connection meanwhile also sets leaving, and then the exchange fails.
				c.unlocked(func() { step, err = exchange(response) })
				if c.leaving {
					return amqp.Step{Code: amqp.SASLSystemTemporary}, context.Canceled
				}
				c.loginFailed = err != nil
				if step.Done {
					c.logIn(proven)
				}
				return step, err
			}
		}
	}
	return offer
}

func (c *connection) unlocked(function func()) {
	c.mutex.Unlock()
	defer c.mutex.Lock()
	function()
}

// logIn looks the user up again, in case a reload has passed this connection by during the exchange.
func (c *connection) logIn(user *auth.User) {
	c.authenticated = true
	if user = c.options.Authority.Current(user); user != nil {
		c.user.Store(user)
		c.takeSeat()
	}
}

// takeSeat counts the connection against the limit, if there is room. Until then it has only
// handshakeTimeout to live, so peers without a password cannot take the seats of those with one.
func (c *connection) takeSeat() bool {
	if !c.seated && !c.leaving {
		if c.seated = c.gateway.seats.Add(1) <= int64(c.options.MaxConnections); !c.seated {
			c.gateway.seats.Add(-1)
		}
	}
	return c.seated
}

func (c *connection) giveUpSeat() {
	if c.seated {
		c.seated = false
		c.gateway.seats.Add(-1)
	}
}

// checkOpen returns any reason to refuse the peer's open. One that skipped SASL is anonymous, which a
// reload may have ruled out since it connected.
func (c *connection) checkOpen() *broker.Error {
	if !c.authenticated {
		c.user.Store(c.options.Authority.Anonymous())
	}
	switch {
	case c.user.Load() == nil:
		return refuse(broker.Unauthorized, "this broker needs a login: a user name and password, or a client certificate")
	case !c.takeSeat():
		return refuse(broker.LimitExceeded, "the broker has its limit of %d connections (limits.max_connections)", c.options.MaxConnections)
	}
	return nil
}
