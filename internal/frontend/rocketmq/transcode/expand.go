package transcode

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/pool"
	"github.com/towline-mq/towline/internal/rocketmq"
)

// ErrBodySize refuses a body that no pull could carry. A compressed one counts as it is stored, which is expanded.
var ErrBodySize = broker.Refuse(broker.TooLarge,
	"the body has more than the %d bytes that a RocketMQ consumer can be sent, counted without compression: split it", rocketmq.MaxBodySize)

// AppendExpanded appends the body section that a compressed body expands to, unless that has more than limit bytes.
func AppendExpanded(wire []byte, codec rocketmq.Codec, compressed []byte, limit int) (longer []byte, fits bool, refusal *broker.Error) {
	const leastRead = 4 << 10
	expander := rocketmq.Expand(codec, bytes.NewReader(compressed))
	defer expander.Close()
	longer = message.AppendOpenBodyStart(wire, message.BytesBody, 0)
	for start := len(longer); len(longer)-start <= limit; {
		longer = slices.Grow(longer, leastRead)
		count, err := expander.Read(longer[len(longer):cap(longer)])
		longer = longer[:len(longer)+count]
		if size := len(longer) - start; errors.Is(err, io.EOF) && size <= limit {
			message.AppendOpenBodyStart(longer[:len(wire)], message.BytesBody, uint32(size))
			return longer, true, nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return wire, false, broker.Refuse(broker.Malformed, "%v", err)
		}
	}
	return wire, false, nil
}

// Expansion is for a body that AppendExpanded found too long for memory. It stops at the first byte too many.
func Expansion(codec rocketmq.Codec, tooLarge *broker.Error) gateway.BodyConversion {
	return func(body gateway.BodyWriter, sent io.Reader, limit int64) *broker.Error {
		const sliceSize = 64 << 10
		expander := rocketmq.Expand(codec, sent)
		defer expander.Close()
		buffer := pool.Bytes.Get(sliceSize)
		defer pool.Bytes.Put(buffer)
		start := message.AppendOpenBodyStart(nil, message.BytesBody, 0)
		limit -= int64(len(start))
		// The gateway keeps the failures of its own files, and reports them before any refusal.
		_, _ = body.Write(start)
		size, err := io.CopyBuffer(body, io.LimitReader(expander, min(limit, rocketmq.MaxBodySize)+1), buffer[:sliceSize])
		switch {
		case err != nil:
			return broker.Refuse(broker.Malformed, "%v", err)
		case size > limit:
			return tooLarge
		case size > rocketmq.MaxBodySize:
			return ErrBodySize
		}
		_ = body.Rewrite(0, message.AppendOpenBodyStart(nil, message.BytesBody, uint32(size)))
		return nil
	}
}
