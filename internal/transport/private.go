package transport

import (
	"net"
	"net/url"
	"strings"
)

// IsPrivate reports whether what is sent to a URL is hidden from the network: it has TLS, or stays on this machine.
func IsPrivate(target *url.URL) bool {
	switch target.Scheme {
	case "amqps", "wss", "https":
		return true
	default:
		return IsLoopback(target.Hostname())
	}
}

// IsLoopback reports whether a host, as it is written, is this machine. It looks no name up.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
