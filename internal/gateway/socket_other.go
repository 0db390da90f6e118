//go:build !linux && !darwin

package gateway

import "net"

// limitUnsent has no equivalent here.
func limitUnsent(net.Conn, int) {}
