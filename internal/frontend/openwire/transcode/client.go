package transcode

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

// Client is what matters of the client for which a frame is made.
type Client struct {
	// maxFrameSize is the most that the client takes, or 0.
	maxFrameSize int64
	// standardKeys says that it reads a map's keys in standard UTF-8, and garbles what only the modified form has.
	// An older client fails on what only the standard form has.
	standardKeys bool
}

// ClientOf reads a client's offer.
func ClientOf(offer *openwire.WireFormatInfo) Client {
	text, _ := offer.Options[openwire.OptionProviderVersion].(string)
	version := make([]int, 3)
	_, _ = fmt.Sscanf(text, "%d.%d.%d", &version[0], &version[1], &version[2]) // what is missing is 0
	first := []int{6, 2, 7}
	if version[0] == 5 {
		first = []int{5, 19, 8}
	}
	return Client{maxFrameSize: offer.Long(openwire.OptionMaxFrameSize), standardKeys: slices.Compare(version, first) >= 0}
}

// Convert is a gateway.ConsumerOptions.Convert.
func (c Client) Convert(view *message.View, body message.Sections) gateway.Conversion {
	var envelope message.Envelope
	view.ReadEnvelope(&envelope)
	return newContent(body, &envelope, view.Body(), c)
}

// frameLimit returns the most that a frame's length may say.
func (c Client) frameLimit() int64 {
	const longestArray = openwire.MaxFrameSize - 8 // that a JVM is sure to allocate
	if c.maxFrameSize > 0 {
		return min(c.maxFrameSize, longestArray)
	}
	return longestArray
}

// appendKey appends a key that fits in either form.
func (c Client) appendKey(out, key []byte) []byte {
	if c.standardKeys {
		return append(binary.BigEndian.AppendUint16(out, uint16(len(key))), key...)
	}
	return openwire.AppendKey(out, key)
}
