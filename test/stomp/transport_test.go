package stomp

import (
	"crypto/tls"
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// secured is a broker with every listener, a user "ann" with a password, and a user "device" with a certificate.
type secured struct {
	*Broker
	issuer *Issuer
}

func securedConfig(t *testing.T, issuer *Issuer) string {
	certFile, keyFile := issuer.Issue("broker")
	return "listen.amqps = '127.0.0.1:0'\nlisten.https = '127.0.0.1:0'\n" +
		fmt.Sprintf("tls = {cert_file = '%s', key_file = '%s', client_ca_file = '%s'}\n", certFile, keyFile, issuer.File) +
		User(t, "ann") + "[[user]]\nname = 'device'\ncertificate_name = 'device-1'\nroles = 'ann'\n" +
		Role("ann", "send = 'work'", "consume = 'work'", "create = 'work'")
}

// dial opens a socket. Over TLS it shows a certificate with that name, unless the name is empty.
func (s secured) dial(t *testing.T, transport, certificateName string) *StompPeer {
	t.Helper()
	secure := regexp.MustCompile(`amqps=(\S+) .*https=(\S+)`).FindStringSubmatch(s.Log())
	switch transport {
	case "tls":
		socket, err := tls.Dial("tcp", secure[1], s.issuer.Client(certificateName))
		Check(t, err)
		return NewStompPeer(t, socket)
	case "ws":
		return NewStompPeer(t, dialWebSocket(t, "ws://"+s.HTTPAddress, nil))
	case "wss":
		return NewStompPeer(t, dialWebSocket(t, "wss://"+secure[2], s.issuer.Client(certificateName)))
	default:
		return DialStomp(t, s.Address)
	}
}

func eachTransport(t *testing.T, transports []string, test func(t *testing.T, broker secured, transport string)) {
	t.Parallel()
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			issuer := NewIssuer(t)
			test(t, secured{Start(t, securedConfig(t, issuer)), issuer}, transport)
		})
	}
}

var transports = []string{"plain", "tls", "ws", "wss"}

// echo sends a small and a large body of each kind to "work", and takes them back.
func echo(t *testing.T, peer *StompPeer) {
	t.Helper()
	peer.Do(subscribe("ack:client"))
	for _, frame := range []Frame{
		send("größe"), sendBytes(Body("small", 100)), send(strings.Repeat("größe 🙂", int(Large)/12)), sendBytes(Body("large", int(Large))),
	} {
		peer.Do(frame)
		peer.Do(peer.Settlement("ACK", peer.ExpectText(string(frame.Body))))
	}
}

func TestEveryTransportCarriesMessagesUnderTheSameRules(t *testing.T) {
	eachTransport(t, transports, func(t *testing.T, broker secured, transport string) {
		stranger := broker.dial(t, transport, "")
		stranger.Post(NewFrame("CONNECT"))
		stranger.ExpectError("log")

		peer := broker.dial(t, transport, "").Connect("login:ann", "passcode:"+Password)
		echo(t, peer)
		peer.Post(send("m", "destination:payroll"))
		peer.ExpectError(`"ann"`, "no send permission")
	})
}

func TestClientCertificateLogsIn(t *testing.T) {
	eachTransport(t, []string{"tls", "wss"}, func(t *testing.T, broker secured, transport string) {
		stranger := broker.dial(t, transport, "nobody's")
		stranger.Post(NewFrame("CONNECT"))
		stranger.ExpectError()

		peer := broker.dial(t, transport, "device-1").Connect()
		peer.Do(send("m"))
		peer.Post(send("m", "destination:payroll"))
		peer.ExpectError(`"device"`)
	})
}
