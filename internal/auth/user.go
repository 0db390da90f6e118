// Package auth says who a peer is and what it may do, alike for AMQP and HTTP.
package auth

import (
	"context"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// Action is something that a role grants on destinations. None implies another.
type Action uint8

// The actions.
const (
	Send Action = iota
	Consume
	Browse
	Create
	Route
	Manage
	actionCount
)

func (a Action) String() string {
	return [...]string{"send", "consume", "browse", "create", "route", "manage"}[a]
}

// Grants has the destination patterns of each action.
type Grants [actionCount][]string

// AnonymousName is the name of a peer that has not logged in, and of the role that says what it may do.
const AnonymousName = "anonymous"

// User is a peer's identity and rights. It never changes, and a nil one may do nothing.
type User struct {
	name   string
	grants Grants
}

// NewUser returns a user with all that the roles grant.
func NewUser(name string, roles ...Grants) *User {
	user := &User{name: name}
	for _, role := range roles {
		for action, patterns := range role {
			user.grants[action] = append(user.grants[action], patterns...)
		}
	}
	return user
}

// Everyone returns the anonymous user of a broker without users, who may do everything.
func Everyone() *User {
	var all Grants
	for action := range all {
		all[action] = []string{"#"}
	}
	return NewUser(AnonymousName, all)
}

func (u *User) Name() string {
	if u == nil {
		return ""
	}
	return u.name
}

// May reports whether the user may do action at name: a queue, a topic, a subscription (topic::name),
// which has its topic's rights, or a pattern, which must lie wholly inside one grant. So "#" asks about
// the whole broker. An action that reaches the messages of a virtual topic's queue is needed at that topic too.
func (u *User) May(action Action, name string) bool {
	if !u.isGranted(action, name) {
		return false
	}
	if action != Consume && action != Browse && action != Manage {
		return true
	}
	topic := broker.VirtualTopicOf(name)
	return topic == "" || u.isGranted(action, topic)
}

func (u *User) isGranted(action Action, name string) bool {
	if u == nil {
		return false
	}
	name, _, _ = strings.Cut(name, "::")
	inside := policy.Match
	if policy.IsPattern(name) {
		inside = policy.Covers
	}
	return slices.ContainsFunc(u.grants[action], func(grant string) bool { return grant == "#" || inside(grant, name) })
}

// MaySomewhere reports whether the user may do action at any destination at all.
func (u *User) MaySomewhere(action Action) bool { return u != nil && len(u.grants[action]) > 0 }

// Keeps reports whether the user may do action wherever earlier could.
func (u *User) Keeps(action Action, earlier *User) bool {
	return !slices.ContainsFunc(earlier.grants[action], func(grant string) bool { return !u.May(action, grant) })
}

type userKey struct{}

// WithUser returns a context in which UserOf finds user.
func WithUser(ctx context.Context, user *User) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// UserOf returns the user of a request that has passed Authority.Protect, and otherwise nil.
func UserOf(ctx context.Context) *User {
	user, _ := ctx.Value(userKey{}).(*User)
	return user
}
