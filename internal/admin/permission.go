package admin

import (
	"net/http"
	"strings"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
)

// everything is the pattern that stands for the whole broker.
const everything = "#"

// permission refuses a call that its user may not make.
type permission func(*call) error

func anyUser(*call) error { return nil }

func wholeBroker(c *call) error { return c.need(auth.Manage, everything) }

func named(action auth.Action) permission {
	return func(c *call) error { return c.need(action, c.name) }
}

func visible(c *call) error {
	if c.sees(c.name) {
		return nil
	}
	return fail(http.StatusForbidden, "the user %q needs browse or manage on %.200q", c.user.Name(), subjectOf(c.name))
}

// sees reports whether the user may know of a destination, apart from what its messages hold.
func (c *call) sees(name string) bool {
	return c.user.May(auth.Browse, subjectOf(name)) || c.user.May(auth.Manage, subjectOf(name))
}

func (c *call) need(action auth.Action, name string) error {
	if c.user.May(action, subjectOf(name)) {
		return nil
	}
	return fail(http.StatusForbidden, "the user %q needs %s on %.200q", c.user.Name(), action, subjectOf(name))
}

// subjectOf returns the name whose rights apply. Routes belong to the whole broker.
func subjectOf(name string) string {
	if isBacklog(name) {
		return everything
	}
	if _, scheduled, isTimetable := broker.ScheduledAt(name); isTimetable {
		name = scheduled
	}
	topic, _, _ := strings.Cut(name, "::")
	return topic
}

// isBacklog reports whether a queue holds messages for other brokers.
func isBacklog(name string) bool { return strings.HasPrefix(name, "$route") }
