package openwirefront

import (
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/openwire/transcode"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// terms is what the two WireFormatInfos settle.
type terms struct {
	agreed bool
	// jakarta says that the client's exceptions are those of jakarta.jms, and not of javax.jms.
	jakarta bool
}

// negotiate turns off all that a missing option turns off: the tight encoding, the cache and stack traces. It states
// no frame size, since that would also limit what the client takes, and a message that is too large is refused by itself.
// Keep-alives start with no delay, so that a short duration holds from the start.
func (c *conn) negotiate(offer *openwire.WireFormatInfo) {
	if c.terms.agreed {
		c.fail(broker.Refuse(broker.OutOfOrder, "the wire format is agreed already"))
		return
	}
	c.keepAlive = agreeOnKeepAlive(offer, c.client.IdleTimeout())
	c.write(&openwire.WireFormatInfo{Version: openwire.MaxVersion, Options: map[string]any{
		openwire.OptionTCPNoDelay: true, openwire.OptionProviderName: "Towline",
		openwire.OptionInactivity: c.keepAlive.duration.Milliseconds(), openwire.OptionInactivityDelay: int64(0),
	}})
	version, _ := offer.Options[openwire.OptionProviderVersion].(string)
	c.terms = terms{agreed: true, jakarta: strings.HasPrefix(version, "6.")}
	c.outgoing.outbound.Client = transcode.ClientOf(offer)
	if offer.Version < openwire.MinVersion {
		c.fail(broker.Refuse(broker.NotImplemented,
			"the client speaks OpenWire %d, and the broker %d to %d: use activemq-client 5.9 or later", offer.Version, openwire.MinVersion, openwire.MaxVersion))
		return
	}
	// FaultTolerant keeps the client from holding acknowledgements back, for which an ordering group would wait for ever.
	c.write(&openwire.BrokerInfo{Broker: openwire.BrokerID(c.client.Tag()), Name: c.protocol.BrokerName, FaultTolerant: true})
	c.client.AwaitLogin()
	c.consumers.lastNumber = time.Now().UnixNano()
	c.consumers.firstNumber = c.consumers.lastNumber + 1
}

// connect holds later commands until the login is answered. A client that is refused closes the socket itself.
func (c *conn) connect(info *openwire.ConnectionInfo) {
	header := info.Header
	if c.id != "" {
		c.answer(header, broker.Refuse(broker.OutOfOrder, "the socket has a connection already"))
		return
	}
	c.opening = &header
	c.failover = failover{enabled: info.FaultTolerant, reconnected: info.FailoverReconnect, replaying: info.FailoverReconnect}
	c.client.Linger(true)
	refusal := broker.CheckName("connection id", string(info.Connection))
	if refusal == nil {
		refusal = c.client.LogIn(info.User, info.Password)
	}
	if refusal != nil {
		c.fail(refusal)
		return
	}
	c.id = info.Connection
	options := gateway.ConnectOptions{Name: info.ClientID, Sole: true, Instance: string(c.id)}
	if options.Name == "" {
		options.Name = string(c.id)
	}
	resume := c.hold()
	c.client.Connect(options, func() {
		c.opening = nil
		c.labels = c.client.Labels()
		c.client.Linger(false)
		if c.failover.reconnected {
			c.client.ExpectReplays()
		}
		c.answer(header, nil)
		resume()
	})
}

// refuseLogin also reports to the listener of a client that has reconnected, which waits for no response.
func (c *conn) refuseLogin(header openwire.Header, cause *broker.Error) {
	exception := c.exceptionOf(cause)
	if cause.Code == broker.Unauthorized && !c.failover.reconnected {
		// This class makes the client give up, where a failover would try the same password for ever.
		exception.Class = "java.lang.SecurityException"
	}
	c.throw(header, exception)
	if header.ResponseRequired && c.failover.reconnected {
		c.report(exception)
	}
}

// disconnect is answered by Close, once all is stored and the client id is free. It first waits for the answers
// to all sends, so that none is lost to a full destination, and for the end of a large message that is going out.
func (c *conn) disconnect(header openwire.Header, lastDelivered int64) {
	c.closing = &header
	for id := range c.sessions.byID {
		c.sessions.close(id, lastDelivered)
	}
	c.leaveIfDone()
}

func (c *conn) leaveIfDone() {
	if c.closing != nil && c.producers.unanswered == 0 && !c.output.IsOpen() && !c.client.Leaving() {
		c.client.Linger(true)
		c.client.Leave(nil)
	}
}
