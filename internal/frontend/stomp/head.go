package stompfront

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/stomp"
)

// maxNameLength bounds the names that a connection keeps for its client.
const maxNameLength = 1024

// tidyHead trims the values of a 1.0 frame, as ActiveMQ and Artemis do, and refuses what no command takes.
func (c *conn) tidyHead(frame *stomp.Frame) *broker.Error {
	version := c.parser.Version
	if !c.client.Connected() {
		version, _ = highestVersion(frame.Headers.Get(acceptVersionHeader))
	}
	for index, header := range frame.Headers {
		if version == stomp.V10 {
			frame.Headers[index].Value = strings.Trim(header.Value, " \t")
		}
		if refusal := checkTransformation(frame.Headers[index]); refusal != nil {
			return refusal
		}
		if len(header.Value) > maxNameLength && isName(header.Name, frame.Command) {
			return broker.Refuse(broker.TooLarge, "the header %s has %d bytes, and the limit is %d", header.Name, len(header.Value), maxNameLength)
		}
	}
	return nil
}

func isName(header string, command stomp.Command) bool {
	return header == receiptHeader || header == transactionHeader || (command != stomp.Send && (header == idHeader || header == clientIDHeader))
}

// checkTransformation refuses ActiveMQ's conversion of maps and objects, whose XML and JSON the broker neither reads nor writes.
func checkTransformation(header stomp.Header) *broker.Error {
	if header.Name != "transformation" || !strings.HasPrefix(header.Value, "jms-") || header.Value == "jms-byte" {
		return nil
	}
	return broker.Refuse(broker.Invalid, "the transformation %.50q is not supported: leave it out. A map then arrives as plain JSON, and JSON is sent as text", header.Value)
}
