package client

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/transport"
)

func TestAddressForms(t *testing.T) {
	for address, want := range map[string]string{
		"broker":                 "amqp://broker",
		"broker:1":               "amqp://broker:1",
		"[::1]:1":                "amqp://[::1]:1",
		"AMQP://u:p%40@broker/":  "amqp://u:p%40@broker/",
		"":                       `"" is not HOST:PORT`,
		"broker:port":            `"broker:port" is not HOST:PORT`,
		"amqp://broker/orders":   "is not HOST:PORT",
		"amqps://broker":         "amqps://broker",
		"wss://broker/mq?a=b":    "wss://broker/mq?a=b",
		"ws://u:1/secret@host":   "percent-encode",
		"tcp://u:secret@broker":  "tcp:// is not supported",
		"amqp://u:secret#@host":  "percent-encode",
		"amqp://u:1/secret@host": "percent-encode",
	} {
		target, err := parseAddress(address)
		if err == nil && target.String() != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q: got %v, %v; want %s", address, target, err, want)
		}
	}
}

// turnAway answers one connection by refusing its PLAIN credentials, which it returns.
func turnAway(listener net.Listener) (credentials string) {
	socket, err := listener.Accept()
	if err != nil {
		return err.Error()
	}
	defer socket.Close()
	plain := amqp.Mechanism{Name: "PLAIN", Start: func() amqp.Exchange {
		return func(data []byte) (amqp.Step, error) {
			credentials = string(data)
			return amqp.Step{}, errors.New("unknown user")
		}
	}}
	server := amqp.NewServer(amqp.Config{Mechanisms: []amqp.Mechanism{amqp.Anonymous(), plain}}, amqp.NopHandler{})
	var input transport.ReadBuffer
	var output amqp.Output
	for err == nil && !server.Done() {
		var count int
		count, err = socket.Read(input.Space())
		input.Feed(server, count)
		server.Output(&output)
		_, _ = output.WriteTo(socket)
		output.Release()
	}
	return credentials
}

func TestCredentialsComeFromTheOptionsOrTheURL(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for want, options := range map[string]*Options{
		"\x00ann\x00p@ss":  nil,
		"\x00ann\x00other": {Password: "other"},
		"\x00bob\x00his":   {User: "bob", Password: "his"},
	} {
		seen := make(chan string, 1)
		go func() { seen <- turnAway(listener) }()
		_, err := Dial(t.Context(), "amqp://ann:p%40ss@"+listener.Addr().String(), options)
		if reason, ok := errors.AsType[*Error](err); !ok || reason.Condition != "amqp:unauthorized-access" {
			t.Errorf("got %v", err)
		}
		if got := <-seen; got != want {
			t.Errorf("the server saw %q, want %q", got, want)
		}
	}
}
