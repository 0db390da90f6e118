package engine

import "fmt"

// Code is the class of a refusal.
type Code uint8

// The classes, with the AMQP condition that each stands for.
const (
	Invalid       Code = iota + 1 // amqp:invalid-field
	NotFound                      // amqp:not-found
	NotAllowed                    // amqp:not-allowed
	InUse                         // amqp:resource-locked
	ClientIDTaken                 // amqp:invalid-field, naming container-id
	LimitExceeded                 // amqp:resource-limit-exceeded
	Deleted                       // amqp:resource-deleted
	OutOfOrder                    // amqp:precondition-failed
	Forced                        // amqp:link:detach-forced
	RolledBack                    // the transaction failed, and none of it happened
	TooLarge                      // amqp:link:message-size-exceeded
	Malformed                     // amqp:decode-error
	Internal                      // amqp:internal-error
	Unauthorized                  // amqp:unauthorized-access
)

// Error is a refusal, with a text for the client.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return e.Text }

func refuse(code Code, format string, arguments ...any) *Error {
	return &Error{code, fmt.Sprintf(format, arguments...)}
}

// abridged shortens a client's text for an error or the log.
func abridged(text string) string {
	if letters := []rune(text); len(letters) > 200 {
		return string(letters[:200]) + "..."
	}
	return text
}
