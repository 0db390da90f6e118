package auth

import "github.com/towline-mq/towline/internal/broker"

// Permit is a right that something needs. The zero value needs none.
type Permit struct {
	Action Action
	Name   string
	// Somewhere is for what has no destination, and asks for the action at any.
	Somewhere bool
}

// CreateTemporary is the right to make a temporary destination, whose name is not known before it is made.
var CreateTemporary = Permit{Action: Create, Name: broker.TemporaryPrefix + "*"}

// Check returns the refusal for a user who lacks a permit.
func (u *User) Check(needed Permit) *broker.Error {
	switch {
	case needed.Somewhere && !u.MaySomewhere(needed.Action):
		return broker.Refuse(broker.Unauthorized, "the user %q has no %s permission", u.Name(), needed.Action)
	case needed.Name != "" && !u.May(needed.Action, needed.Name):
		return broker.Refuse(broker.Unauthorized, "the user %q has no %s permission for %q", u.Name(), needed.Action, needed.Name)
	}
	return nil
}
