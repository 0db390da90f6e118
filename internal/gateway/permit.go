package gateway

import (
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// HeldPermit is a permit that something holds for as long as it lives. A consumer's is with the core.
type HeldPermit struct {
	client *Client
	permit auth.Permit
	revoke func(*broker.Error)
}

// Require checks a permit now, and again after each reload. revoke is called if the user loses it.
func (c *Client) Require(permit auth.Permit, revoke func(*broker.Error)) (*HeldPermit, *broker.Error) {
	held := &HeldPermit{client: c, permit: permit, revoke: revoke}
	if c.peer.Dialled {
		return held, nil
	}
	if refusal := c.check(permit); refusal != nil {
		return nil, refusal
	}
	if c.login.permits == nil {
		c.login.permits = map[*HeldPermit]struct{}{}
	}
	c.login.permits[held] = struct{}{}
	return held, nil
}

// check refuses everything to a client that is not connected, whose peer may not know that yet.
func (c *Client) check(permit auth.Permit) *broker.Error {
	if !c.life.connected {
		return broker.Refuse(broker.Unauthorized, "the connection was refused")
	}
	return c.login.user.Check(permit)
}

// Release ends the checks.
func (h *HeldPermit) Release() { delete(h.client.login.permits, h) }

// Reauthorize applies the authority's present rules to those who are connected: a user who is gone is
// disconnected, and any other loses the producers, consumers and transactions that it may no longer have.
func (g *Gateway) Reauthorize() {
	for _, c := range g.snapshot() {
		c.Guard(func() { c.Locked(c.reauthorize) })
	}
}

func (c *Client) reauthorize() {
	earlier := c.login.user
	if earlier == nil || c.life.leaving {
		return
	}
	user := c.options.Authority.Current(earlier)
	if user == nil {
		c.options.Logger.Info("disconnected a removed user", "user", earlier.Name(), "peer", c.peer.Address)
		c.Expel(broker.Refuse(broker.Unauthorized, "the user %q was removed", earlier.Name()))
		return
	}
	c.login.user = user
	c.intake.forgetAddresses()
	c.commands.tell(core.ReplaceUser{User: user})
	for held := range c.login.permits {
		if refusal := user.Check(held.permit); refusal != nil {
			held.revoke(refusal)
		}
	}
	// A transaction does not remember where it has sent, so any loss fails it.
	if !user.Keeps(auth.Send, earlier) {
		c.FailTransactions(broker.Refuse(broker.Unauthorized, "the user %q lost a send permission", user.Name()))
	}
	c.mailbox.Ring()
}
