package gateway

import (
	"context"
	"log/slog"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// life is how far a client has come. Its flags are set in their order, and never cleared:
//
//	connected     the core has been asked to add it; a client may leave without that
//	leaving       input is discarded, and large messages that arrived whole go to the core
//	disconnected  the core has been asked to remove it
//	dismissed     that is stored, and the front end has said goodbye
type life struct {
	connected, leaving, disconnected, dismissed bool

	departure core.Departure
	// cause is for the goodbye.
	cause *broker.Error
	// lingers keeps the socket open after the goodbye, until the peer closes it.
	lingers     bool
	lingerTimer *time.Timer
}

// lingerLimit is how long a peer that likes to close the socket first is given for that.
const lingerLimit = 5 * time.Second

// Linger leaves it to the peer to close the socket after the next goodbye, for a protocol whose clients take
// anything else for a failure. It ends with Lose, Expel or the socket.
func (c *Client) Linger(lingers bool) { c.life.lingers = lingers }

// Leaving reports whether the client's end has begun.
func (c *Client) Leaving() bool { return c.life.leaving }

// Connected reports whether Connect has passed the gateway's checks.
func (c *Client) Connected() bool { return c.life.connected }

// Leave ends the client in an orderly way, which counts against no message. cause may be nil.
func (c *Client) Leave(cause *broker.Error) { c.leave(core.Orderly, cause) }

// Expel ends the client at the broker's wish. Its unsettled messages are marked redelivered.
func (c *Client) Expel(cause *broker.Error) {
	c.stopLingering()
	c.leave(core.Interrupted, cause)
	c.carrier.HangUp()
}

// Lose ends a client whose connection broke or fell silent, which a message may have caused. cause is
// for the peer, and may be nil.
func (c *Client) Lose(cause *broker.Error) {
	c.stopLingering()
	c.leave(core.Lost, cause)
	c.carrier.HangUp()
}

// LogFailure says why a connection ends. hungUp says that the peer just closed the socket.
func (c *Client) LogFailure(cause error, hungUp bool) {
	level := slog.LevelInfo
	if c.login.failed || (hungUp && !c.life.connected) {
		level = slog.LevelDebug // logged already, or a port probe
	}
	c.options.Logger.Log(context.Background(), level, "a connection failed", "peer", c.peer.Address, "client", c.login.name, "error", cause)
}

// leave starts the client's end. The first call decides how it ends.
func (c *Client) leave(how core.Departure, cause *broker.Error) {
	if c.life.leaving {
		return
	}
	if c.peer.Dialled || c.network.forwards() {
		how = core.Orderly // no application has seen a lane's messages, so none is to blame
	}
	c.life.leaving = true
	c.life.departure = how
	c.life.cause = cause
	c.login.cancel()
	c.giveUpSeat()
	c.leaveLobby()
	c.claimFrameRoom(0)
	c.reader.resumed.Signal()
	c.mailbox.Ring()
}

// depart takes the client out of the core, behind everything that it sent whole.
func (c *Client) depart() {
	c.life.disconnected = true
	if c.life.connected {
		// The command is added last, even after a panic.
		defer c.commands.ask(core.Disconnect{How: c.life.departure}, func(*core.Answer) { c.dismiss() })
	} else {
		c.dismiss()
	}
	c.intake.abortAll()
	for _, each := range c.outbox.busy {
		each.depart()
	}
	c.pulls.depart()
	c.leaveGroups()
	c.conn.Depart(c.life.departure == core.Orderly)
	c.forgetRetired()
}

func (c *Client) dismiss() {
	c.life.dismissed = true
	c.conn.Close(c.life.cause)
	if c.life.lingers {
		c.life.lingerTimer = time.AfterFunc(lingerLimit, func() { c.Locked(c.stopLingering) })
	}
}

func (c *Client) stopLingering() {
	if c.life.lingerTimer != nil {
		c.life.lingerTimer.Stop()
	}
	c.life.lingers = false
	c.mailbox.Ring()
}

// Start begins the client's timers.
func (c *Client) Start() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.conn.Tick(c.peer.Since)
	c.carrier.TickIn(c.tickInterval())
}

// Tick serves the client's timeouts. listening says that the reader waits for the peer: any other silence
// is the broker's doing.
func (c *Client) Tick(now time.Time, listening bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.life.leaving {
		return
	}
	if !listening {
		c.conn.Touch()
	}
	c.conn.Tick(now)
	if limit := c.gateway.HandshakeTimeout(); c.isStranger() && !c.input.starved.Load() && now.Sub(c.peer.Since) >= limit {
		c.Lose(broker.Refuse(broker.LimitExceeded, "the peer neither authenticated nor opened within %v", limit))
	}
	c.intake.tick(now, listening)
	c.recount()
	c.mailbox.Ring()
	c.carrier.TickIn(c.tickInterval())
}

func (c *Client) isStranger() bool { return !c.life.connected && !c.login.seated && !c.login.inLobby }

func (c *Client) tickInterval() time.Duration {
	interval := c.conn.TickInterval()
	if c.isStranger() {
		interval = min(interval, c.gateway.HandshakeTimeout()/4)
	}
	if timeout := c.options.UploadTimeout; timeout > 0 {
		interval = min(interval, timeout/4)
	}
	return max(interval, minTickInterval)
}
