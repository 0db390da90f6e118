//go:build linux || darwin

package client

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnsent keeps the kernel from queueing megabytes of a large body, which
// later small messages could not pass. Without it the client is only slower.
func limitUnsent(socket net.Conn, size int) {
	if system, ok := socket.(syscall.Conn); ok {
		if raw, err := system.SyscallConn(); err == nil {
			_ = raw.Control(func(descriptor uintptr) {
				_ = unix.SetsockoptInt(int(descriptor), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, size)
			})
		}
	}
}
