//go:build !linux && !darwin

package listener

import "net"

// limitUnsent has no equivalent here.
func limitUnsent(net.Conn, int) {}
