package client

import (
	"errors"

	"github.com/towline-mq/towline/internal/amqp"
)

// ErrClosed is the error from using a connection, sender or receiver after its Close.
var ErrClosed = errors.New("already closed")

// ErrFailedOver is in the error of work that a connection to a cluster could not
// take along to another member. A transaction has rolled back, unless its commit
// was on its way, and a delivery comes again. The connection stays usable.
var ErrFailedOver = errors.New("the connection lost its member of the cluster")

// Error is the broker's reason for refusing a message, a link or a connection,
// or for ending one.
type Error struct {
	Condition   string // an AMQP error condition, such as "amqp:not-found"
	Description string
}

// Error returns the description, followed by the condition.
func (e *Error) Error() string {
	if e.Description == "" {
		return e.Condition
	}
	return e.Description + " (" + e.Condition + ")"
}

func refusal(reason *amqp.Error) *Error {
	return &Error{Condition: string(reason.Condition), Description: reason.Description}
}
