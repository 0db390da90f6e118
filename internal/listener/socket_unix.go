//go:build linux || darwin

package listener

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnsent has writes block while the kernel holds so many bytes that it has not yet sent. Bytes in
// flight do not count, so a long path keeps its rate. A socket that cannot do it is only slower to react.
func limitUnsent(socket net.Conn, size int) {
	type wrapper interface{ NetConn() net.Conn }
	for outer, ok := socket.(wrapper); ok; outer, ok = socket.(wrapper) {
		socket = outer.NetConn()
	}
	plain, ok := socket.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := plain.SyscallConn(); err == nil {
		_ = raw.Control(func(descriptor uintptr) {
			_ = unix.SetsockoptInt(int(descriptor), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, size)
		})
	}
}
