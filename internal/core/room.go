package core

import (
	"context"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// roomPatience bounds an upload's wait for one round of the engine's, which a member that ceases to lead never finishes.
const roomPatience = 30 * time.Second

var errNothingToSpare = broker.Refuse(broker.LimitExceeded, "no retained message can give way")

// makeRoom has retained messages give way to an upload, and reports whether it should try again.
func (c *Core) makeRoom(bytes int64) bool {
	ctx, cancel := context.WithTimeout(context.Background(), roomPatience)
	defer cancel()
	_, err := c.Operator().await(ctx, func(e *engine.Engine, client *engine.Client) *broker.Error {
		if !c.active || !e.MakeRoom(bytes, client) {
			return errNothingToSpare
		}
		return nil
	})
	return err == nil
}
