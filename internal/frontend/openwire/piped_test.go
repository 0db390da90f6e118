package openwirefront_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	openwirefront "github.com/towline-mq/towline/internal/frontend/openwire"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
	"github.com/towline-mq/towline/internal/pipetest"
)

const (
	messageLimit  = 8 << 20
	uploadTimeout = time.Minute
)

type pipedBroker struct {
	*pipetest.Broker
	t       *testing.T
	clients int
}

func withPipes(t *testing.T, test func(*pipedBroker)) { withPipesOf(t, 16<<20, test) }

func withPipesOf(t *testing.T, memory int64, test func(*pipedBroker)) {
	options := pipetest.Options{
		Protocol: &openwirefront.Protocol{MaxSessions: 100_000, MaxLinks: 100_000}, Memory: memory,
		Gateway: gateway.Options{MaxMessageSize: messageLimit, UploadTimeout: uploadTimeout},
	}
	pipetest.Run(t, options, func(t *testing.T, b *pipetest.Broker) { test(&pipedBroker{Broker: b, t: t}) })
}

func (b *pipedBroker) expectBlobs(count int) {
	b.t.Helper()
	synctest.Wait()
	if names, _ := filepath.Glob(filepath.Join(b.Directory, "*.blob")); len(names) != count {
		b.t.Errorf("there are %d files of large messages, and not %d", len(names), count)
	}
}

type pipedClient struct {
	t        *testing.T
	socket   net.Conn
	producer openwire.ProducerID
	consumer openwire.ConsumerID
	commands int32
}

var work = openwire.Destination{Kind: openwire.TypeQueue, Name: "work"}

// connect returns a client with a producer that has a window. It takes frames of any size if maxFrameSize is 0.
func (b *pipedBroker) connect(maxFrameSize int64) *pipedClient {
	return b.open(maxFrameSize, false)
}

// reconnect returns a client that says that it has failed over.
func (b *pipedBroker) reconnect() *pipedClient { return b.open(0, true) }

func (b *pipedBroker) open(maxFrameSize int64, failsOver bool) *pipedClient {
	b.clients++
	id := openwire.ConnectionID("ID:" + strings.Repeat("i", b.clients))
	c := &pipedClient{t: b.t, socket: b.Dial(), producer: openwire.ProducerID{Connection: id, Session: 1, Value: 1}}
	c.consumer = openwire.ConsumerID(c.producer)
	c.write(openwire.Append(nil, &openwire.WireFormatInfo{Version: 12, Options: map[string]any{openwire.OptionMaxFrameSize: maxFrameSize}}))
	expect[*openwire.WireFormatInfo](c)
	expect[*openwire.BrokerInfo](c)
	c.do(&openwire.ConnectionInfo{Connection: id, FaultTolerant: failsOver, FailoverReconnect: failsOver})
	c.do(&openwire.SessionInfo{Session: c.producer.SessionID()})
	c.do(&openwire.ProducerInfo{Producer: c.producer, WindowSize: 1 << 30})
	return c
}

func (c *pipedClient) subscribe() *pipedClient {
	c.do(&openwire.ConsumerInfo{Consumer: c.consumer, Destination: work, Prefetch: 1})
	return c
}

func (c *pipedClient) write(data []byte) {
	c.t.Helper()
	if _, err := c.socket.Write(data); err != nil {
		c.t.Fatal(err)
	}
}

// frameOf numbers a command, which asks for a response.
func (c *pipedClient) frameOf(command openwire.Command) []byte {
	c.commands++
	*command.CommandHeader() = openwire.Header{CommandID: c.commands, ResponseRequired: true}
	return openwire.Append(nil, command)
}

func (c *pipedClient) do(command openwire.Command) {
	c.t.Helper()
	c.write(c.frameOf(command))
	expect[*openwire.Response](c)
}

func (c *pipedClient) expectRefusal(words string) {
	c.t.Helper()
	if got := expect[*openwire.ExceptionResponse](c); got.Request != c.commands || !strings.Contains(got.Exception.Text, words) {
		c.t.Errorf("got %+v, and not a refusal of %d with %q", got, c.commands, words)
	}
}

func (c *pipedClient) read(frame []byte, count int64) []byte {
	c.t.Helper()
	frame = append(frame, make([]byte, count)...)
	if _, err := io.ReadFull(c.socket, frame[len(frame)-int(count):]); err != nil {
		c.t.Fatal(err)
	}
	return frame
}

func expect[T openwire.Command](c *pipedClient) T {
	c.t.Helper()
	return expectRest[T](c, c.read(nil, openwire.PrefixSize))
}

func expectRest[T openwire.Command](c *pipedClient, start []byte) T {
	c.t.Helper()
	command, err := openwire.Decode(c.read(start, openwire.FrameSize(start)-int64(len(start))))
	wanted, ok := command.(T)
	if !ok {
		c.t.Fatalf("got %T %.200v, %v, and not %T", command, command, err, wanted)
	}
	return wanted
}

func (c *pipedClient) message(kind openwire.Type, content []byte) *openwire.Message {
	id := openwire.MessageID{Producer: c.producer, Sequence: int64(c.commands)}
	properties := openwire.AppendMap(nil, map[string]any{"colour": "red"})
	return &openwire.Message{Kind: kind, Producer: c.producer, Destination: work, ID: id, Persistent: true, Content: content, Properties: properties}
}

// receive requires and acknowledges the message that was sent.
func (c *pipedClient) receive(sent *openwire.Message) {
	c.t.Helper()
	got := expect[*openwire.MessageDispatch](c).Message
	c.compare(got, sent)
	c.write(openwire.Append(nil, &openwire.MessageAck{Consumer: c.consumer, AckType: openwire.AckStandard, Last: got.ID, Count: 1}))
}

func (c *pipedClient) compare(got, sent *openwire.Message) {
	c.t.Helper()
	if got.Kind != sent.Kind || got.Compressed || !bytes.Equal(got.Content, sent.Content) || !bytes.Equal(got.Properties, sent.Properties) {
		c.t.Errorf("type %d of %d bytes arrives as type %d of %d, with %.100q", sent.Kind, len(sent.Content), got.Kind, len(got.Content), got.Properties)
	}
}

func compressed(m *openwire.Message, level int) *openwire.Message {
	var content bytes.Buffer
	if m.Kind == openwire.TypeBytesMessage {
		content.Write(binary.BigEndian.AppendUint32(nil, uint32(len(m.Content))))
	}
	writer, _ := zlib.NewWriterLevel(&content, level)
	_, _ = writer.Write(m.Content)
	_ = writer.Close()
	changed := *m
	changed.Content, changed.Compressed = content.Bytes(), true
	return &changed
}
