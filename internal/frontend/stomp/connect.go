package stompfront

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/stomp"
)

const (
	acceptVersionHeader = "accept-version"
	clientIDHeader      = "client-id"
	versionHeader       = "version"
	heartBeatHeader     = "heart-beat"
)

// connect holds later frames until CONNECTED is written, since nothing may come before that.
func (c *conn) connect(frame *stomp.Frame) *broker.Error {
	if c.client.Connected() {
		return broker.Refuse(broker.NotAllowed, "the client is connected already")
	}
	version, agreed := highestVersion(frame.Headers.Get(acceptVersionHeader))
	if !agreed {
		const spoken = "1.0,1.1,1.2"
		headers := append(receiptOf(frame).headers(), stomp.Header{Name: versionHeader, Value: spoken})
		c.fail(c.receipts.next, broker.Refuse(broker.NotImplemented, "the broker speaks the STOMP versions %s, and the client none of them", spoken), headers)
		return nil
	}
	beats, refusal := agreeOnHeartBeats(frame.Headers.Get(heartBeatHeader), version, c.client.Peer().IsWebSocket())
	if refusal != nil {
		return refusal
	}
	if refusal := c.client.LogIn(frame.Headers.Get("login"), frame.Headers.Get("passcode")); refusal != nil {
		return refusal
	}
	c.beats = beats
	c.clientID = strings.Clone(frame.Headers.Get(clientIDHeader))
	session := strconv.FormatUint(c.client.ID(), 10)
	connected := stomp.Headers{
		{Name: versionHeader, Value: version.String()}, {Name: "session", Value: session}, {Name: "server", Value: "Towline"},
		{Name: heartBeatHeader, Value: beats.String()},
	}
	if request := frame.Headers.Get("request-id"); request != "" {
		connected = append(connected, stomp.Header{Name: "response-id", Value: strings.Clone(request)})
	}
	resume := c.hold()
	c.client.Connect(gateway.ConnectOptions{Name: cmp.Or(c.clientID, "stomp-"+session), Sole: true}, func() {
		c.parser.Version = version
		c.output.version = version
		c.output.control(stomp.Connected, connected)
		c.sender.open(session)
		resume()
	})
	return nil
}

// highestVersion reads accept-version, without which a client speaks 1.0.
func highestVersion(accepted string) (version stomp.Version, agreed bool) {
	listed := strings.FieldsFunc(accepted, func(character rune) bool { return character == ',' || character == ' ' })
	for _, each := range []stomp.Version{stomp.V12, stomp.V11, stomp.V10} {
		if slices.Contains(listed, each.String()) {
			return each, true
		}
	}
	return stomp.V10, len(listed) == 0
}
