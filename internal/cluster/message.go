package cluster

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

// A message is a header, Raft's own encoding, and for each entry a length and
// a payload. The header has the size of Raft's part, flags, the commit index
// and the index that every member has. Numbers are big-endian.
const (
	headerSize = 4 + 1 + 8 + 8

	flagLeading   = 1 << 0
	flagFull      = 1 << 1
	flagAccepting = 1 << 2
	flagOptional  = 1 << 3

	// A reader keeps a buffer up to this size.
	keptBuffer = 4 << 20
)

var errMalformed = errors.New("a message from a member is malformed")

type messageWriter struct {
	peer   *peer
	wire   *wire
	theirs *greeting
	ctx    context.Context
	head   []byte
	pinned []store.Payload
	bodies [][]byte
}

// write sends a message in parts, so that a slow member holds little. It skips the rest of one whose
// entries the log has since given up.
func (m *messageWriter) write(message replica.Message) error {
	defer m.release()
	for {
		found := m.pin(message.Raft.GetEntries())
		// Pinning has waited for the step that logged the entries, so this sees an upgrade among them.
		if err := m.peer.checkFormat(m.theirs); err != nil || !found {
			return err
		}
		if len(m.pinned) == len(message.Raft.GetEntries()) {
			return m.writePinned(message)
		}
		first, rest := message.Split(len(m.pinned))
		if err := m.writePinned(first); err != nil {
			return err
		}
		m.release()
		message = rest
	}
}

func (m *messageWriter) writePinned(message replica.Message) error {
	if err := m.load(message.Optional); err != nil {
		return err
	}
	head, err := appendHead(m.head[:0], message)
	for _, body := range m.bodies {
		if err == nil {
			_, err = m.wire.Write(binary.BigEndian.AppendUint32(head, uint32(len(body))))
		}
		if head = head[:0]; err == nil {
			_, err = m.wire.Write(body)
		}
	}
	if m.head = head; err == nil && len(head) > 0 {
		_, err = m.wire.Write(head)
	}
	return err
}

func appendHead(head []byte, message replica.Message) ([]byte, error) {
	var flags byte
	if message.Leading {
		flags |= flagLeading
	}
	if message.Full {
		flags |= flagFull
	}
	if message.Accepting {
		flags |= flagAccepting
	}
	if message.Optional {
		flags |= flagOptional
	}
	order := binary.BigEndian
	head = order.AppendUint64(order.AppendUint64(append(head, 0, 0, 0, 0, flags), message.Committed), message.Everywhere)
	head, err := proto.MarshalOptions{}.MarshalAppend(head, message.Raft)
	if err == nil && message.Notice != nil {
		head, err = appendNotice(head, message.Notice)
	}
	if err == nil {
		order.PutUint32(head, uint32(len(head)-headerSize))
	}
	return head, err
}

// pin takes the entries of one part, and reports false if the log lacks one. It comes this late so that
// the messages queued for a slow member hold no memory.
func (m *messageWriter) pin(entries []*pb.Entry) (found bool) {
	if len(entries) == 0 {
		return true
	}
	m.peer.core.Replicate(func(r *replica.Replica, _ time.Time) {
		for at, weight := 0, 0; at < len(entries) && weight < replica.MessageBytes; at++ {
			var payload store.Payload
			if payload, found = r.Log().Pin(entries[at].GetIndex(), entries[at].GetTerm()); !found {
				return
			}
			m.pinned = append(m.pinned, payload)
			weight += replica.Weight(payload.Size())
		}
	})
	return found
}

// load reads the entries, and sees to it that the member has the large messages that they name.
func (m *messageWriter) load(optional bool) error {
	for at := range m.pinned {
		body, blobs, err := m.pinned[at].Read()
		if err == nil && len(blobs) > 0 {
			err = m.wire.socket.hold(true) // earlier messages go first
		}
		for _, blob := range blobs {
			if err == nil {
				err = m.peer.deliver(m.ctx, blob, optional)
			}
		}
		if err != nil {
			return err
		}
		m.bodies = append(m.bodies, body)
	}
	return nil
}

func (m *messageWriter) release() {
	for at := range m.pinned {
		m.pinned[at].Release()
	}
	clear(m.bodies)
	m.pinned, m.bodies = m.pinned[:0], m.bodies[:0]
}

type messageReader struct {
	source   *bufio.Reader
	buffer   []byte
	payloads [][]byte
	// unread is the rest of a message, whose payloads come next.
	unread replica.Message
}

func newMessageReader(source io.Reader) *messageReader {
	return &messageReader{source: bufio.NewReader(source)}
}

// read returns a message whose payloads last until the next. A large one comes in parts, whatever its sender did.
func (m *messageReader) read() (message replica.Message, err error) {
	if clear(m.payloads); cap(m.buffer) > keptBuffer {
		m.buffer = nil
	}
	m.buffer, m.payloads = m.buffer[:0], m.payloads[:0]
	message, m.unread = m.unread, replica.Message{}
	if message.Raft == nil {
		if message, err = m.readHead(); err != nil {
			return message, err
		}
	}
	weight := 0
	for at := range message.Raft.GetEntries() {
		if weight >= replica.MessageBytes {
			message, m.unread = message.Split(at)
			break
		}
		payload, err := m.take(4, 4)
		if err == nil {
			payload, err = m.take(binary.BigEndian.Uint32(payload), 2*store.MaxRecordSize)
		}
		if err != nil {
			return message, err
		}
		m.payloads = append(m.payloads, payload)
		weight += replica.Weight(len(payload))
	}
	message.Payloads = m.payloads
	return message, nil
}

func (m *messageReader) readHead() (message replica.Message, err error) {
	header, err := m.take(headerSize, headerSize)
	if err != nil {
		return message, err
	}
	order := binary.BigEndian
	message = replica.Message{
		Raft: new(pb.Message), Leading: header[4]&flagLeading != 0, Full: header[4]&flagFull != 0,
		Accepting: header[4]&flagAccepting != 0, Optional: header[4]&flagOptional != 0,
		Committed: order.Uint64(header[5:]), Everywhere: order.Uint64(header[13:]),
	}
	encoded, err := m.take(order.Uint32(header), maxNoteSize)
	if err != nil {
		return message, err
	}
	if proto.Unmarshal(encoded, message.Raft) != nil {
		return message, errMalformed
	}
	message.Notice, err = findNotice(message.Raft.ProtoReflect().GetUnknown())
	return message, err
}

// take grows the buffer only as bytes arrive. Earlier results stay valid.
func (m *messageReader) take(size, limit uint32) ([]byte, error) {
	if size > limit {
		return nil, errMalformed
	}
	start := len(m.buffer)
	for left := int(size); left > 0; {
		step, end := min(left, keptBuffer/2), len(m.buffer)
		m.buffer, left = slices.Grow(m.buffer, step)[:end+step], left-step
		if _, err := io.ReadFull(m.source, m.buffer[end:]); err != nil {
			return nil, err
		}
	}
	return m.buffer[start:], nil
}
