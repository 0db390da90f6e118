package listener_test

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	openwirefront "github.com/towline-mq/towline/internal/frontend/openwire"
	rocketmqfront "github.com/towline-mq/towline/internal/frontend/rocketmq"
	stompfront "github.com/towline-mq/towline/internal/frontend/stomp"
	"github.com/towline-mq/towline/internal/listener"
)

var protocols = listener.Protocols{new(amqpfront.Protocol), new(stompfront.Protocol), new(openwirefront.Protocol), new(rocketmqfront.Protocol)}

// script is a socket whose peer has sent all that it will.
type script struct {
	net.Conn
	input  io.Reader
	closed bool
}

func (s *script) Read(data []byte) (int, error) { return s.input.Read(data) }

func (s *script) Close() error {
	s.closed = true
	return nil
}

// detect returns the name of the protocol, or "" for none.
func detect(t *testing.T, sent []byte, cut func(io.Reader) io.Reader) string {
	socket := &script{input: cut(bytes.NewReader(sent))}
	protocol, first := protocols.Detect(t.Context(), socket, time.Hour)
	if socket.closed != (protocol == nil) {
		t.Fatalf("%q: the protocol is %v, and the socket's being closed %v", sent, protocol, socket.closed)
	}
	if protocol == nil {
		return ""
	}
	if rest, _ := io.ReadAll(socket); !bytes.Equal(append(first, rest...), sent) {
		t.Fatalf("%q became %q and %q", sent, first, rest)
	}
	return protocol.Name()
}

func whole(input io.Reader) io.Reader { return input }

var openings = map[string]string{
	"AMQP\x03\x01\x00\x00":                 "amqp",
	"CONNECT\n\n\x00":                      "stomp",
	"\r\n\nSTOMP\n":                        "stomp",
	"SEND\n":                               "stomp",
	"GET / HTTP/1.1\r\n":                   "amqp",
	"\x16\x03\x01":                         "amqp",
	"\nAMQP":                               "amqp",
	strings.Repeat("\n", 5000) + "STOMP\n": "amqp",
	"\x00\x00\x01\x52\x01ActiveMQ":         "openwire",
	"\x00\x00\x01\x52\x01\x00\x00\x40\x01": "rocketmq",
	"\x00\x00\x01\x52\x00\x00\x00\x40{":    "rocketmq",
	"CON":                                  "",
	"":                                     "",
}

func TestTheFirstBytesTellTheProtocolAndTheFirstProtocolAnswersTheRest(t *testing.T) {
	for sent, want := range openings {
		if got := detect(t, []byte(sent), iotest.OneByteReader); got != want {
			t.Errorf("%.20q is taken for %q, want %q", sent, got, want)
		}
	}
}

func TestAPeerThatSaysTooLittleIsClosedAtTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peer, socket := net.Pipe()
		go func() { _, _ = peer.Write([]byte("\nCO")) }()
		began := time.Now()
		protocol, _ := protocols.Detect(t.Context(), socket, time.Minute)
		if _, err := peer.Read(make([]byte, 1)); protocol != nil || err == nil || time.Since(began) != time.Minute {
			t.Errorf("got %v and %v after %v", protocol, err, time.Since(began))
		}
	})
}

// FuzzDetect checks that no byte is lost, that the result does not depend on how the bytes are cut, and that
// no protocol changes its mind or claims another's bytes.
func FuzzDetect(f *testing.F) {
	for sent := range openings {
		f.Add([]byte(sent))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		if atOnce, byByte := detect(t, sent, whole), detect(t, sent, iotest.OneByteReader); atOnce != byByte {
			t.Errorf("it is %q at once, and %q byte by byte", atOnce, byByte)
		}
		claims := 0
		for _, each := range protocols {
			final := each.Detect(sent)
			if final == listener.Yes {
				claims++
			}
			for length := range min(len(sent), 32) {
				if early := each.Detect(sent[:length]); early != listener.NeedMore && early != final {
					t.Errorf("%s says %v after %d bytes, and then %v", each.Name(), early, length, final)
				}
			}
		}
		if claims > 1 {
			t.Errorf("%d protocols claim it", claims)
		}
	})
}
