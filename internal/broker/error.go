// Package broker has the words that every layer shares: addresses, kinds of destination, and refusals.
package broker

import "fmt"

// Code is the class of a refusal. Each protocol has its own way to say it.
type Code uint8

// The classes.
const (
	Invalid Code = iota + 1
	NotFound
	NotAllowed
	InUse
	ClientIDTaken
	LimitExceeded
	Deleted
	OutOfOrder
	// Forced is the broker's or an operator's wish, and no fault of the client's.
	Forced
	// RolledBack says that a transaction failed, and that none of it happened.
	RolledBack
	TooLarge
	Malformed
	Internal
	Unauthorized
	UnknownTransaction
	NotImplemented
	// Stolen says that a later link or connection has taken this one's name.
	Stolen
	// HeuristicCommit and HeuristicRollback say that an operator has ended a prepared transaction the other way.
	HeuristicCommit
	HeuristicRollback
)

// ErrStolen ends a link whose name a later one has taken.
var ErrStolen = Refuse(Stolen, "another link was attached with this link's name")

// Error is a refusal, with a text for the client.
type Error struct {
	Code Code
	Text string
}

// Refuse formats a refusal.
func Refuse(code Code, format string, arguments ...any) *Error {
	return &Error{code, fmt.Sprintf(format, arguments...)}
}

func (e *Error) Error() string { return e.Text }

// Passing reports whether a routed send that was refused should be tried again.
func (e *Error) Passing() bool { return e.Code == LimitExceeded || e.Code == OutOfOrder }
