package auth

import "github.com/towline-mq/towline/internal/broker"

// Permit is a right that something needs. The zero value needs none.
type Permit struct {
	Action Action
	Name   string
	// Somewhere is for what has no destination, and asks for the action at any.
	Somewhere bool
	// Composite says that Name is a list of destinations, at each of which the action is needed.
	Composite bool
}

// SendTo is the right to send to an address.
func SendTo(address broker.Address) Permit {
	return Permit{Action: Send, Name: address.Name, Composite: address.Composite}
}

// CreateTemporary is the right to make a temporary destination, whose name is not known before it is made.
var CreateTemporary = Permit{Action: Create, Name: broker.TemporaryPrefix + "*"}

// Check returns the refusal for a user who lacks a permit.
func (u *User) Check(needed Permit) *broker.Error {
	switch {
	case needed.Somewhere && !u.MaySomewhere(needed.Action):
		return broker.Refuse(broker.Unauthorized, "the user %q has no %s permission", u.Name(), needed.Action)
	case needed.Composite:
		return u.checkParts(needed)
	case needed.Name == "" || u.May(needed.Action, needed.Name):
		return nil
	case u.isGranted(needed.Action, needed.Name):
		return broker.Refuse(broker.Unauthorized, "the user %q has no %s permission for %q, whose messages the queue %q gets",
			u.Name(), needed.Action, broker.VirtualTopicOf(needed.Name), needed.Name)
	default:
		return broker.Refuse(broker.Unauthorized, "the user %q has no %s permission for %q", u.Name(), needed.Action, needed.Name)
	}
}

func (u *User) checkParts(needed Permit) *broker.Error {
	whole := broker.Address{Name: needed.Name, Composite: true}
	for _, part := range whole.Parts() {
		if refusal := u.Check(Permit{Action: needed.Action, Name: part.Name}); refusal != nil {
			return refusal
		}
	}
	return nil
}
