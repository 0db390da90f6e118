package transport

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// tunnelPlain has carrier reach a ws URL by CONNECT, as it does a wss one. Left to itself it would ask the
// proxy to relay the upgrade, which most refuse.
func tunnelPlain(ctx context.Context, carrier *http.Transport, target *url.URL) {
	proxy, err := carrier.Proxy(&http.Request{URL: &url.URL{Scheme: "http", Host: target.Host}})
	if target.Scheme != "ws" || err != nil || proxy == nil || (proxy.Scheme != "http" && proxy.Scheme != "https") {
		return
	}
	carrier.Proxy = nil
	// The carrier's own context outlives the request.
	carrier.DialContext = func(_ context.Context, _, address string) (net.Conn, error) { return tunnel(ctx, proxy, address) }
}

func tunnel(ctx context.Context, proxy *url.URL, address string) (net.Conn, error) {
	dial, port := new(net.Dialer).DialContext, "80"
	if proxy.Scheme == "https" {
		dial, port = new(tls.Dialer).DialContext, "443"
	}
	socket, err := dial(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("cannot reach the proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	password, _ := proxy.User.Password()
	if proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	var response *http.Response
	if err = request.Write(socket); err == nil {
		// The server says nothing until it is asked, so the buffer takes no more than the proxy's answer.
		response, err = http.ReadResponse(bufio.NewReader(socket), request)
	}
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("status %.80q", response.Status)
	}
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("the proxy refused CONNECT: %w", err)
	}
	return socket, nil
}
