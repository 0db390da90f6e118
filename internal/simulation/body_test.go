package simulation

import (
	"bytes"
	"strconv"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/store"
)

func contentOf(m *message) []byte {
	return bytes.Repeat([]byte(strconv.Itoa(m.number)+","), m.size/4+1)
}

// identify returns a body's message, and the content that is not in a blob.
func (w *world) identify(body *store.Body) (m *message, content []byte, err error) {
	wire, err := body.Bytes()
	if err != nil {
		return nil, nil, err
	}
	var decoded amqp.Message
	w.must(decoded.UnmarshalBinary(wire))
	return w.byNumber[int(decoded.ApplicationProperties["number"].(int64))], decoded.GetData(), nil
}

// read checks every byte. It returns the message with the error if only its blob is unreadable.
func (w *world) read(body *store.Body) (*message, error) {
	m, content, err := w.identify(body)
	if err != nil {
		return nil, err
	}
	if m.large {
		if content, err = readAll(body.OpenBlob()); err != nil {
			return m, err
		}
	}
	if !bytes.Equal(content, contentOf(m)) {
		w.violate("%v came changed", m)
	}
	return m, nil
}

// prepare does the gateway's part of a send.
func (w *world) prepare(at *node, m *message) *engine.Send {
	encoded := &amqp.Message{ApplicationProperties: map[string]any{"number": int64(m.number), "color": m.color}}
	send := &engine.Send{
		Token: uint64(m.number), Durable: m.durable, Priority: uint8(m.priority), Due: m.due, Expires: m.expires, Group: []byte(m.group), Ordering: []byte(m.ordering),
	}
	if m.keyed {
		send.DuplicateKey = []byte(strconv.Itoa(m.number))
	}
	var err error
	if !m.large {
		encoded.Data = [][]byte{contentOf(m)}
	} else if send.Blob, err = at.store.CreateBlob(); err == nil {
		if _, err = send.Blob.Write(contentOf(m)); err == nil {
			err = send.Blob.Finish()
		}
		if send.Size = send.Blob.Size(); err != nil {
			send.Blob.Abort()
			send.Blob = nil
		}
	}
	if err != nil {
		send.Fault = &broker.Error{Code: broker.LimitExceeded, Text: err.Error()}
	}
	send.Wire, err = encoded.MarshalBinary()
	w.must(err)
	send.Size += int64(len(send.Wire))
	return send
}
