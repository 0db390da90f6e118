package security

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

func TestEveryTransportCarriesLargeMessagesUnderTheSameRules(t *testing.T) {
	t.Parallel()
	issuer := NewIssuer(t)
	s := start(t, secure(issuer), user("ann", `send = "ann.*"`, `consume = "ann.*"`, `create = "ann.*"`))
	for _, scheme := range []string{"amqp", "amqps", "ws", "wss"} {
		options := login("ann")
		if scheme == "amqps" || scheme == "wss" {
			options = client.Options{TLS: issuer.Client("ann")}
		}
		connection, err := s.dial(scheme, options)
		Check(t, err)
		s.awaitLog("transport=" + scheme + "\n")
		denied(t, second(connection.NewSender(Context(t), "payroll")), `"ann"`)
		sender, err := connection.NewSender(Context(t), "ann."+scheme)
		Check(t, err)
		receiver, err := connection.NewReceiver(Context(t), "ann."+scheme, nil)
		Check(t, err)
		for _, size := range []int{10, 3 << 20} {
			Check(t, sender.Send(Context(t), &client.Message{Body: Stream(scheme, size)}))
			var body bytes.Buffer
			delivery, err := receiver.ReceiveTo(Context(t), &body)
			Check(t, err)
			Equal(t, "the body is intact", bytes.Equal(body.Bytes(), Body(scheme, size)), true)
			Check(t, delivery.Accept())
		}
		Check(t, connection.Close(Context(t)))
		Check(t, second(s.dial(scheme, options))) // and this one is open at the stop
	}
	s.Stop()
	if strings.Contains(s.Log(), "failed") {
		t.Errorf("a connection did not end in good order")
	}
}

func TestAWebSocketTakesAnyPathAndChoosesItsSubprotocol(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, path := range []string{"", "/healthz", "/api/v1/queues", "/any//path?x=1"} {
		socket, _, err := websocket.Dial(Context(t), s.url("ws")+path, &websocket.DialOptions{Subprotocols: []string{"binary", "AMQPWSB10", "amqp"}})
		Check(t, err)
		Equal(t, "the subprotocol", socket.Subprotocol(), "amqp")
		conn, err := amqp.NewConn(Context(t), websocket.NetConn(Context(t), socket, websocket.MessageBinary), nil)
		Check(t, err)
		Check(t, second(conn.NewSession(Context(t), nil)))
		_ = socket.CloseNow()
	}
	_, response, err := websocket.Dial(Context(t), s.url("ws"), &websocket.DialOptions{Subprotocols: []string{"mqtt"}})
	if err == nil || response.StatusCode != http.StatusBadRequest {
		t.Fatalf("without the subprotocol: %v", err)
	}

	socket, _, err := websocket.Dial(Context(t), s.url("ws"), &websocket.DialOptions{Subprotocols: []string{"amqp"}})
	Check(t, err)
	defer func() { _ = socket.CloseNow() }()
	Check(t, socket.Write(Context(t), websocket.MessageText, []byte("hello")))
	_, _, err = socket.Read(Context(t))
	Equal(t, "the answer to text", websocket.CloseStatus(err), websocket.StatusUnsupportedData)
}

func TestSendAndReceiveLogInOverTLS(t *testing.T) {
	t.Parallel()
	issuer := NewIssuer(t)
	s := start(t, secure(issuer), root())
	certFile, keyFile := issuer.Issue("root")
	succeed := func(variables []string, arguments ...string) string {
		t.Helper()
		command := Command(t, arguments...)
		command.Env = append(command.Env, variables...)
		output, ok := run(command, "")
		if !ok {
			t.Fatalf("%q: %s", arguments, output)
		}
		return output
	}
	succeed(nil, "send", "work", "first", "-u", s.url("amqps"), "--ca-file", issuer.File,
		"--user", "root", "--password-file", writeFile(t, "\ufeff"+passwordOf("root")+"\r\n"))
	succeed([]string{"TOWLINE_USER=root", "TOWLINE_PASSWORD=" + passwordOf("root")}, "send", "work", "second", "-u", s.url("ws")+"/mq")
	Mentions(t, succeed(nil, "receive", "work", "--count", "2", "-u", s.url("wss"), "--ca-file", issuer.File,
		"--cert-file", certFile, "--key-file", keyFile), "first\nsecond")

	for want, flags := range map[string][]string{
		"--ca-file":               {"-u", s.url("wss")},
		"is not encrypted":        {"-u", s.url("amqp"), "--ca-file", issuer.File},
		"TLS handshake failed":    {"-u", "amqps://" + s.HTTPAddress},
		"holds no certificate":    {"-u", s.url("amqps"), "--ca-file", keyFile},
		"refused the credentials": {"-u", "ws://root:sesame-wrong@" + s.HTTPAddress},
		"needs a login":           {"-u", s.url("amqp")},
	} {
		output, ok := run(Command(t, append([]string{"send", "work", "x"}, flags...)...), "")
		Equal(t, "success", ok, false)
		Mentions(t, output, want)
		keepsSecrets(t, output)
	}
}

// Nothing here listens beyond loopback: a refusal comes before the port is opened, and a check opens none.
func TestAListenerBeyondLoopbackNeedsUsersOrConsent(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"amqp", "http", "amqps", "https"} {
		for _, address := range []string{"0.0.0.0:0", ":0", "[::]:0"} {
			output, ok := run(Command(t, "config", "check", writeFile(t, fmt.Sprintf("[listen]\n%s = %q", key, address))), "")
			Equal(t, "success", ok, false)
			Mentions(t, output, address, "towline user", "allow_anonymous = true", "--allow-anonymous", "TOWLINE_ALLOW_ANONYMOUS")
		}
	}
	output, ok := run(Command(t, "serve", "--amqp", "0.0.0.0:0", "--http", "127.0.0.1:0"), "")
	Equal(t, "success", ok, false)
	Mentions(t, output, "has no users")

	const open = "[listen]\namqp = '0.0.0.0:0'\n"
	for _, way := range []struct {
		config, variable string
		flags            []string
		valid            bool
	}{
		{config: open + root(), valid: true},
		{config: "allow_anonymous = true\n" + open, valid: true},
		{config: open, flags: []string{"--allow-anonymous"}, valid: true},
		{config: open, variable: "true", valid: true},
		{config: open, variable: "false"},
		{config: open, variable: "perhaps"},
		{config: open, variable: "1", flags: []string{"--allow-anonymous=false"}},
	} {
		command := Command(t, append([]string{"config", "check", writeFile(t, way.config)}, way.flags...)...)
		command.Env = append(command.Env, "TOWLINE_ALLOW_ANONYMOUS="+way.variable)
		if output, ok := run(command, ""); ok != way.valid || strings.Contains(output, "is valid") != way.valid {
			t.Errorf("%+v: %s", way, output)
		}
	}
}
