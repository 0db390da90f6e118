package harness

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/Azure/go-amqp"
)

// Size is the length of a test's messages on the wire, headers included.
type Size int

// The sizes at which behaviour must be the same. Threshold is the default
// large_message_size: the last that is not large.
const (
	Small     Size = 1 << 10
	Threshold Size = 100 << 10
	JustLarge Size = Threshold + 1
	Large     Size = 3 << 20
)

// Option changes a message.
type Option func(*amqp.Message)

// Message returns a persistent message. Its subject is the label, from which
// its body follows, so that each receiver checks every byte.
func (s Size) Message(label string, options ...Option) *amqp.Message {
	const probe = 256 // the shortest body whose length is encoded in four bytes
	message := &amqp.Message{
		Header:                &amqp.MessageHeader{Durable: true, Priority: 4},
		Properties:            &amqp.MessageProperties{Subject: &label},
		ApplicationProperties: map[string]any{"length": lengthText(0)},
		Data:                  [][]byte{make([]byte, probe)},
	}
	for _, option := range options {
		option(message)
	}
	wire, err := message.MarshalBinary()
	if err != nil {
		panic(err)
	}
	length := max(int(s)-len(wire)+probe, 0)
	message.ApplicationProperties["length"] = lengthText(length)
	message.Data[0] = Body(label, length)
	return message
}

// lengthText has a fixed width, so that it does not change the size that it is part of.
func lengthText(length int) string { return fmt.Sprintf("%010d", length) }

// Messages returns a message for each label.
func (s Size) Messages(labels []string, options ...Option) []*amqp.Message {
	messages := make([]*amqp.Message, len(labels))
	for index, label := range labels {
		messages[index] = s.Message(label, options...)
	}
	return messages
}

// Scale reduces a count of messages as far as their size calls for.
func (s Size) Scale(count int) int { return min(count, max(4<<20/int(s), 4)) }

// Labels returns prefix1, prefix2 and so on.
func Labels(prefix string, count int) []string {
	labels := make([]string, count)
	for index := range labels {
		labels[index] = prefix + strconv.Itoa(index+1)
	}
	return labels
}

// Stream returns the bytes that a label stands for.
func Stream(label string, length int) io.Reader {
	return io.LimitReader(rand.NewChaCha8(sha256.Sum256([]byte(label))), int64(length))
}

// Body is Stream, in memory.
func Body(label string, length int) []byte {
	body := make([]byte, length)
	_, _ = io.ReadFull(Stream(label, length), body)
	return body
}

// labelOf checks the body of a message that Size.Message made. Any other has no label.
func labelOf(message *amqp.Message) (string, error) {
	text, made := message.ApplicationProperties["length"].(string)
	if message.Properties == nil || message.Properties.Subject == nil {
		return "", nil
	}
	label := *message.Properties.Subject
	if length, _ := strconv.Atoi(text); made && (len(message.Data) != 1 || !bytes.Equal(message.Data[0], Body(label, length))) {
		return label, fmt.Errorf("%s was sent with %d bytes, and came changed: %d in the first of %d sections",
			label, length, len(message.GetData()), len(message.Data))
	}
	return label, nil
}

// Property sets an application property.
func Property(name string, value any) Option {
	return func(m *amqp.Message) { m.ApplicationProperties[name] = value }
}

// Annotation gives a message one annotation.
func Annotation(name string, value any) Option {
	return func(m *amqp.Message) { m.Annotations = amqp.Annotations{name: value} }
}

// NonPersistent clears the durable flag.
func NonPersistent(m *amqp.Message) { m.Header.Durable = false }

// Priority sets the priority.
func Priority(priority uint8) Option { return func(m *amqp.Message) { m.Header.Priority = priority } }

// TimeToLive sets the header's ttl alone.
func TimeToLive(ttl time.Duration) Option { return func(m *amqp.Message) { m.Header.TTL = ttl } }

// Delay sets a delivery delay, from the broker's receipt.
func Delay(delay time.Duration) Option {
	return Annotation("x-opt-delivery-delay", delay.Milliseconds())
}

// To addresses a message for an anonymous sender.
func To(address string) Option { return func(m *amqp.Message) { m.Properties.To = &address } }

// Group puts a message in a message group.
func Group(name string) Option { return func(m *amqp.Message) { m.Properties.GroupID = &name } }

// ClosesGroup gives a message the group sequence -1.
func ClosesGroup(m *amqp.Message) { m.Properties.GroupSequence = new(^uint32(0)) }

// Ordering puts a message in an ordering group.
func Ordering(name string) Option { return Property("JBM_ORDERING_GROUP_ID", name) }

// DuplicateKey sets the key by which the broker drops repeats.
func DuplicateKey(key string) Option { return Property("_AMQ_DUPL_ID", key) }
