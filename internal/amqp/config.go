package amqp

import (
	"cmp"
	"time"
)

// The defaults of Config.
const (
	DefaultMaxFrameSize   = 128 << 10
	DefaultChannelMax     = 4095
	DefaultHandleMax      = 65535
	DefaultMaxLinks       = 16384
	DefaultSessionWindow  = 1 << 16
	DefaultMaxUnsettled   = 1 << 20
	DefaultMaxControlSize = 8 << 20
	DefaultRoundSize      = 256 << 10
)

// Limits that are not configured.
const (
	// MaxSASLFrameSize bounds a frame from a peer that is not yet authenticated.
	MaxSASLFrameSize = 16 << 10
	// MaxSASLSteps bounds the exchanges of one authentication.
	MaxSASLSteps = 16
	// MaxLinkNameSize bounds a link's name. A link with a longer one is refused.
	MaxLinkNameSize = 4096
)

// Config is what one side of a connection offers and enforces. A zero limit takes its default.
type Config struct {
	// ContainerID goes into an open that names none, such as the one that precedes a refusal.
	ContainerID string

	// Mechanisms are the SASL mechanisms, best first. With none, SASL is not spoken.
	Mechanisms []Mechanism
	// RequireSASL makes a server turn away a client that skips SASL.
	RequireSASL bool
	// Hostname is the host that a client names in SASL.
	Hostname string

	// IdleTimeout ends a connection that sends nothing for so long; half of it is advertised. Zero is never.
	// It pauses between authentication and open, because a JMS client opens only when it is first used.
	IdleTimeout time.Duration
	// OpenTimeout ends a connection whose open has not come so long after the first Tick. Zero is never.
	OpenTimeout time.Duration

	// MaxFrameSize bounds the peer's frames: a larger one ends the connection. This side's keep to it and to
	// PartSize, except that Session.Attach may use all that the peer allows.
	MaxFrameSize uint32
	// ChannelMax and HandleMax are the highest numbers of a session and of a link in it. A higher one ends
	// the connection.
	ChannelMax uint16
	HandleMax  uint32
	// MaxLinks bounds the links of all sessions together. Further ones are refused.
	MaxLinks int
	// MaxLinksKey names the setting in that refusal, if there is one.
	MaxLinksKey string
	// SessionWindow is how many transfer frames the peer may send ahead on each session.
	SessionWindow uint32
	// MaxUnsettled bounds the unsettled deliveries received on one link. The link is detached beyond it.
	MaxUnsettled int
	// MaxControlSize bounds the bytes of frames other than transfers that wait for Output. Beyond it the
	// connection ends; Conn.Congested warns long before.
	MaxControlSize int
	// RoundSize is the size at which one Output stops adding transfers. It can be passed by one frame.
	RoundSize int
}

func (c Config) withDefaults() Config {
	c.MaxFrameSize = min(max(cmp.Or(c.MaxFrameSize, DefaultMaxFrameSize), MinFrameSize), 1<<28)
	c.ChannelMax = cmp.Or(c.ChannelMax, DefaultChannelMax)
	c.HandleMax = cmp.Or(c.HandleMax, DefaultHandleMax)
	c.MaxLinks = cmp.Or(c.MaxLinks, DefaultMaxLinks)
	c.SessionWindow = cmp.Or(c.SessionWindow, DefaultSessionWindow)
	c.MaxUnsettled = cmp.Or(c.MaxUnsettled, DefaultMaxUnsettled)
	c.MaxControlSize = cmp.Or(c.MaxControlSize, DefaultMaxControlSize)
	c.RoundSize = cmp.Or(c.RoundSize, DefaultRoundSize)
	return c
}
