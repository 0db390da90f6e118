//go:build !unix

package transport

import "net"

// newPoll has no equivalent here.
func newPoll(*net.TCPConn) func([]byte) (int, error) { return nil }
