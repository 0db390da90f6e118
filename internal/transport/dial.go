package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"

	"github.com/coder/websocket"
)

// HostPort returns the HOST:PORT of an amqp, amqps, ws or wss URL, or "" for another scheme.
func HostPort(target *url.URL) string {
	port, known := map[string]string{"amqp": "5672", "amqps": "5671", "ws": "80", "wss": "443"}[target.Scheme]
	if !known {
		return ""
	}
	return net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port))
}

// Dial connects to an amqp, amqps, ws or wss URL, ignoring its user. A WebSocket goes through the proxy
// that HTTPS_PROXY or HTTP_PROXY names. The context bounds only the connecting, and config may be nil.
func Dial(ctx context.Context, target *url.URL, config *tls.Config) (net.Conn, error) {
	if target.Scheme == "ws" || target.Scheme == "wss" {
		return dialWebSocket(ctx, target, config)
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", HostPort(target))
	if err != nil || target.Scheme == "amqp" {
		return socket, err
	}
	config = cmp.Or(config.Clone(), new(tls.Config))
	config.ServerName = cmp.Or(config.ServerName, target.Hostname())
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("the TLS handshake failed: %w", err)
	}
	return &Stream{Conn: socket, layer: secure, name: target.Scheme}, nil
}

func dialWebSocket(ctx context.Context, target *url.URL, config *tls.Config) (net.Conn, error) {
	var socket net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { socket = got.Conn }})
	carrier := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.Clone()}
	defer carrier.CloseIdleConnections()
	tunnelPlain(ctx, carrier, target)
	address := *target
	address.User = nil
	conn, response, err := websocket.Dial(ctx, address.String(), &websocket.DialOptions{
		Subprotocols: []string{AMQPSubprotocol},
		// The password goes to no host but the one that was named.
		HTTPClient: &http.Client{Transport: carrier, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	})
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err
	} else if err != nil && response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return nil, fmt.Errorf("the server refused the WebSocket with status %d: %q", response.StatusCode, strings.TrimSpace(string(reason)))
	} else if err != nil {
		return nil, err
	}
	for secure, ok := socket.(*tls.Conn); ok; secure, ok = socket.(*tls.Conn) {
		socket = secure.NetConn()
	}
	return &Stream{Conn: socket, layer: newMessages(conn), name: target.Scheme}, nil
}

// CauseOf gives a failure to connect without what differs from one attempt to the next: the local port and the present time.
func CauseOf(err error) string {
	const longest = 500
	cause := regexp.MustCompile(`(read|write|writev) (tcp|udp)6? \S+->\S+: |current time \S+ is `).ReplaceAllString(err.Error(), "")
	return fmt.Sprintf("%.*s", longest, cause)
}
