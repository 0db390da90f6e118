package openwirefront

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/openwire"
)

// usualFrameSize is room for most frames that carry no message.
const usualFrameSize = 128

func (c *conn) write(command openwire.Command) {
	tail := c.output.Tail(usualFrameSize)
	*tail = openwire.Append(*tail, command)
}

// answer says how a command has ended. refusal is nil for a success.
func (c *conn) answer(request openwire.Header, refusal *broker.Error) {
	switch {
	case refusal != nil:
		c.refuse(request, refusal, c.exceptionOf(refusal))
	case request.ResponseRequired:
		c.write(&openwire.Response{Request: request.CommandID})
	}
}

// answerAs is answer for a command whose invalid or missing object has a class of its own.
func (c *conn) answerAs(request openwire.Header, refusal *broker.Error, class string) {
	if refusal != nil && refusal.Code == broker.Invalid {
		c.refuse(request, refusal, c.exception(class, refusal))
	} else {
		c.answer(request, refusal)
	}
}

// confirm answers a command that cannot fail, once all so far is stored.
func (c *conn) confirm(request openwire.Header) {
	if request.ResponseRequired {
		c.client.WhenStored(func() { c.answer(request, nil) })
	}
}

// refuse says nothing to a client that is losing its socket, and will send the command again.
func (c *conn) refuse(request openwire.Header, cause *broker.Error, exception openwire.Exception) {
	switch {
	case c.failover.enabled && c.client.Leaving():
	case c.failover.hides(cause):
		c.client.Expel(cause)
	default:
		c.throw(request, exception)
	}
}

func (c *conn) throw(request openwire.Header, exception openwire.Exception) {
	if request.ResponseRequired {
		c.write(&openwire.ExceptionResponse{Request: request.CommandID, Exception: exception})
	} else {
		c.report(exception)
	}
}

// report reaches the application's ExceptionListener, and leaves the connection open.
func (c *conn) report(exception openwire.Exception) {
	c.write(&openwire.ConnectionError{Exception: exception, Connection: c.id})
}

// The classes of JMS's exceptions. A client constructs whichever is named, so none comes from a client.
const (
	generalClass     = "JMSException"
	destinationClass = "InvalidDestinationException"
	selectorClass    = "InvalidSelectorException"
)

var classes = map[broker.Code]string{
	broker.NotFound:           destinationClass,
	broker.Deleted:            destinationClass,
	broker.ClientIDTaken:      "InvalidClientIDException",
	broker.LimitExceeded:      "ResourceAllocationException",
	broker.TooLarge:           "ResourceAllocationException",
	broker.OutOfOrder:         "IllegalStateException",
	broker.RolledBack:         "TransactionRolledBackException",
	broker.UnknownTransaction: "TransactionRolledBackException",
	broker.Malformed:          "MessageFormatException",
	broker.Unauthorized:       "JMSSecurityException",
}

func (c *conn) exceptionOf(cause *broker.Error) openwire.Exception {
	class, found := classes[cause.Code]
	if !found {
		class = generalClass
	}
	return c.exception(class, cause)
}

func (c *conn) exception(class string, cause *broker.Error) openwire.Exception {
	if c.terms.jakarta {
		return openwire.Exception{Class: "jakarta.jms." + class, Text: cause.Text}
	}
	return openwire.Exception{Class: "javax.jms." + class, Text: cause.Text}
}
