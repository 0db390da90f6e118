package route

import (
	"bytes"
	"encoding/binary"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/core"
)

// envelope goes in front of each message on a lane.
type envelope struct {
	header []byte
	// offset, unless it is 0, is how much of the body is left out, with all that comes before the body.
	offset int64
}

const maxEnvelopeSize = core.MaxRouteHeader + 2*binary.MaxVarintLen64

func (e envelope) append(to []byte) []byte {
	to = append(binary.AppendUvarint(to, uint64(len(e.header))), e.header...)
	return binary.AppendUvarint(to, uint64(e.offset))
}

// readEnvelope returns a size of 0 unless data starts with a whole, valid envelope.
func readEnvelope(data []byte) (read envelope, size int) {
	length, start := binary.Uvarint(data)
	if start <= 0 || length > uint64(min(len(data)-start, core.MaxRouteHeader)) {
		return envelope{}, 0
	}
	end := start + int(length)
	offset, count := binary.Uvarint(data[end:])
	if count <= 0 || int64(offset) < 0 {
		return envelope{}, 0
	}
	return envelope{data[start:end], int64(offset)}, end + count
}

// unwrapper takes the envelopes off a lane's messages, wherever their frames end.
type unwrapper struct {
	// envelope is that of the message that is arriving.
	envelope
	gathered  []byte // the start of an envelope that spans frames
	unwrapped bool
	piece     amqp.Incoming
}

// unwrap returns a piece of a message as it would be without its envelope. A message with a bad one is
// left without a route header, for which the core refuses it.
func (u *unwrapper) unwrap(in *amqp.Incoming) *amqp.Incoming {
	if in.First {
		*u = unwrapper{}
	}
	u.piece = *in
	u.piece.TxnID = nil
	if u.unwrapped {
		return &u.piece
	}
	data := in.Payload
	if in.More || !in.First {
		u.gathered = append(u.gathered, data...)
		data = u.gathered
	}
	var size int
	u.envelope, size = readEnvelope(data)
	u.unwrapped = size > 0 || len(data) > maxEnvelopeSize
	if size == 0 {
		size = len(data)
	}
	u.piece.Payload = data[size:]
	if u.unwrapped && u.gathered != nil {
		u.header = bytes.Clone(u.header)
		u.gathered = nil
	}
	return &u.piece
}
