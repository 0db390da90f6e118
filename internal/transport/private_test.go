package transport

import (
	"net/url"
	"testing"
)

func TestOnlyTLSAndLoopbackArePrivate(t *testing.T) {
	for address, want := range map[string]bool{
		"amqps://hub": true, "wss://hub": true, "https://hub": true,
		"amqp://127.0.0.1:1": true, "ws://[::1]": true, "http://localhost:1": true,
		"amqp://hub": false, "ws://192.0.2.1": false, "http://localhost.example.com": false, "http://127.0.0.1@hub": false,
	} {
		target, err := url.Parse(address)
		if err != nil || IsPrivate(target) != want {
			t.Errorf("%s: want %v (%v)", address, want, err)
		}
	}
}
