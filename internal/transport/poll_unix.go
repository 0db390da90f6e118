//go:build unix

package transport

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// newPoll returns a read that does not wait, or nil.
func newPoll(socket *net.TCPConn) func([]byte) (int, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil
	}
	p := &poller{raw: raw}
	p.attempt = p.readOnce
	return p.read
}

// poller passes a read's arguments and results in fields, so that the read allocates nothing.
type poller struct {
	raw     syscall.RawConn
	attempt func(descriptor uintptr) bool

	data  []byte
	count int
	err   error
}

func (p *poller) read(data []byte) (int, error) {
	p.data = data
	err := p.raw.Read(p.attempt)
	p.data = nil
	switch {
	case err != nil:
		return 0, err
	case p.err == nil:
		return p.count, nil
	case errors.Is(p.err, syscall.EAGAIN), errors.Is(p.err, syscall.EINTR):
		return 0, nil
	default:
		return 0, os.NewSyscallError("read", p.err)
	}
}

func (p *poller) readOnce(descriptor uintptr) (done bool) {
	p.count, p.err = syscall.Read(int(descriptor), p.data)
	return true
}
