package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/transport"
)

// complaints has why each other member cannot be used, and logs each cause once.
type complaints struct {
	logger *slog.Logger

	mutex      sync.Mutex
	causes     map[subject]string
	strangerAt time.Time
}

// subject is a member, or with an id one of its seats.
type subject struct {
	name string
	id   uint64
}

// note takes the result of an attempt to reach a member.
func (c *complaints) note(about subject, address string, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	earlier, troubled := c.causes[about]
	if err == nil {
		if delete(c.causes, about); troubled {
			c.logger.Info("a member answers", "member", about.name)
		}
		return
	}
	cause, level := transport.CauseOf(err), slog.LevelWarn
	if _, lasting := errors.AsType[mismatch](err); lasting {
		level = slog.LevelError
	}
	if text := fmt.Sprintf("the member %q at %s: %s", about.name, address, cause); text != earlier {
		if c.causes == nil {
			c.causes = map[subject]string{}
		}
		c.causes[about] = text
		c.logger.Log(context.Background(), level, "cannot work with a member, and will keep trying", "member", about.name, "address", address, "cause", cause)
	}
}

func (c *complaints) forget(about subject) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.causes, about)
}

// noteStranger logs at most one refused connection a minute. The other side has the same cause in its log.
func (c *complaints) noteStranger(from net.Addr, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Since(c.strangerAt) > time.Minute {
		c.strangerAt = time.Now()
		c.logger.Warn("refused a broker on the cluster's port", "peer", from, "cause", err)
	}
}

func (c *complaints) all() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Sorted(maps.Values(c.causes))
}
