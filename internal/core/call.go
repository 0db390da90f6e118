package core

import (
	"context"
	"errors"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// answers is the outlet of one Call.
type answers chan engine.Event

func (a answers) Post(events []engine.Event) []engine.Event {
	select {
	case a <- events[0]:
	default:
	}
	return nil
}

// ErrStopped is returned by a Call that the core did not live to answer.
var ErrStopped = errors.New("the broker is stopping")

// Call runs an operator's command, which must cause one event for the client
// that it is given unless it fails, and waits for that event.
func (c *Core) Call(ctx context.Context, command func(*engine.Engine, *engine.Client) *broker.Error) (engine.Event, error) {
	answer := make(answers, 1)
	var refusal *broker.Error
	c.Do(func(e *engine.Engine) {
		refusal = command(e, &engine.Client{ClientOptions: engine.ClientOptions{Outlet: answer}})
	})
	if refusal != nil {
		return engine.Event{}, refusal
	}
	select {
	case event := <-answer:
		return event, nil
	case <-ctx.Done():
		return engine.Event{}, ctx.Err()
	case <-c.failed:
	case <-c.stop:
	}
	return engine.Event{}, ErrStopped
}
