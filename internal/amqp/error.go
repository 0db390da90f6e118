package amqp

import (
	"fmt"
	"strings"
)

// The standard error conditions.
const (
	ConditionInternalError         Symbol = "amqp:internal-error"
	ConditionNotFound              Symbol = "amqp:not-found"
	ConditionUnauthorizedAccess    Symbol = "amqp:unauthorized-access"
	ConditionDecodeError           Symbol = "amqp:decode-error"
	ConditionResourceLimitExceeded Symbol = "amqp:resource-limit-exceeded"
	ConditionNotAllowed            Symbol = "amqp:not-allowed"
	ConditionInvalidField          Symbol = "amqp:invalid-field"
	ConditionNotImplemented        Symbol = "amqp:not-implemented"
	ConditionResourceLocked        Symbol = "amqp:resource-locked"
	ConditionPreconditionFailed    Symbol = "amqp:precondition-failed"
	ConditionResourceDeleted       Symbol = "amqp:resource-deleted"
	ConditionIllegalState          Symbol = "amqp:illegal-state"
	ConditionFrameSizeTooSmall     Symbol = "amqp:frame-size-too-small"

	ConditionConnectionForced   Symbol = "amqp:connection:forced"
	ConditionFramingError       Symbol = "amqp:connection:framing-error"
	ConditionConnectionRedirect Symbol = "amqp:connection:redirect"

	ConditionWindowViolation  Symbol = "amqp:session:window-violation"
	ConditionErrantLink       Symbol = "amqp:session:errant-link"
	ConditionHandleInUse      Symbol = "amqp:session:handle-in-use"
	ConditionUnattachedHandle Symbol = "amqp:session:unattached-handle"

	ConditionDetachForced          Symbol = "amqp:link:detach-forced"
	ConditionTransferLimitExceeded Symbol = "amqp:link:transfer-limit-exceeded"
	ConditionMessageSizeExceeded   Symbol = "amqp:link:message-size-exceeded"
	ConditionLinkRedirect          Symbol = "amqp:link:redirect"
	ConditionStolen                Symbol = "amqp:link:stolen"

	ConditionTransactionUnknownID Symbol = "amqp:transaction:unknown-id"
	ConditionTransactionRollback  Symbol = "amqp:transaction:rollback"
	ConditionTransactionTimeout   Symbol = "amqp:transaction:timeout"
)

// Error is why a delivery was rejected, or a link, session or connection ended.
type Error struct {
	Condition   Symbol
	Description string
	Info        Fields
}

// Errorf returns an error with a formatted description.
func Errorf(condition Symbol, format string, args ...any) *Error {
	return &Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

// Error implements the error interface.
func (e *Error) Error() string {
	if e.Description == "" {
		return string(e.Condition)
	}
	return e.Description + " (" + string(e.Condition) + ")"
}

// append cannot fail, because an error must reach the peer: it repairs the text, and leaves out
// details that have no encoding.
func (e *Error) append(b []byte) []byte {
	var w fieldWriter
	w.begin(b, DescriptorError)
	w.put(AppendSymbol(w.b, e.Condition))
	w.string(strings.ToValidUTF8(e.Description, "\uFFFD"))
	if len(e.Info) > 0 {
		if extended, err := AppendValue(w.b, e.Info); err == nil {
			w.put(extended)
		}
	}
	return w.end()
}

// within returns e, or a copy cut down to an encoding of at most size bytes.
func (e *Error) within(size int) *Error {
	if e == nil || len(e.append(nil)) <= size {
		return e
	}
	const framing = 32 // the descriptor, the list and two sizes
	cut := func(s string, n int) string {
		s = strings.ToValidUTF8(s, "\uFFFD")
		return strings.ToValidUTF8(s[:min(len(s), n)], "")
	}
	condition := cut(string(e.Condition), size/2)
	return &Error{Condition: Symbol(condition), Description: cut(e.Description, size-framing-len(condition))}
}

func (c *Cursor) error() *Error {
	if c.Null() {
		return nil
	}
	list := c.composite(DescriptorError)
	e := &Error{Condition: list.require().symbol(), Description: list.Text(), Info: list.fields()}
	c.Fail(list.err)
	return e
}
