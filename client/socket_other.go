//go:build !linux && !darwin

package client

import "net"

// limitUnsent does nothing: this system has no limit on a socket's unsent bytes alone.
func limitUnsent(net.Conn, int) {}
