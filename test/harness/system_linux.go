package harness

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// dieWithParent leaves no broker behind when the tests time out or are killed.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// holdPort binds a port without listening. Connections are refused and the port is given to nobody, but a
// broker that asks for it by number gets it.
func holdPort(address string) (free func()) {
	port, err := netip.ParseAddrPort(address)
	if err != nil || !port.Addr().Is4() {
		return func() {}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	_ = unix.Bind(socket, &unix.SockaddrInet4{Port: int(port.Port()), Addr: port.Addr().As4()})
	return func() { _ = unix.Close(socket) }
}

// Suspend returns once each of the broker's threads has stopped.
func (b *Broker) Suspend() (resume func()) {
	b.t.Helper()
	b.Signal(syscall.SIGSTOP)
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, b.process.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	Check(b.t, err)
	return func() { b.Signal(syscall.SIGCONT) }
}

// Volume mounts a file system of that many bytes, or skips the test.
func Volume(t testing.TB, size int) string {
	t.Helper()
	path := t.TempDir()
	if err := syscall.Mount("tmpfs", path, "tmpfs", 0, fmt.Sprintf("size=%d", size)); err != nil {
		t.Skipf("this user cannot mount a small volume: %v", err)
	}
	t.Cleanup(func() { Check(t, syscall.Unmount(path, syscall.MNT_DETACH)) })
	return path
}

// MakeReadOnly makes a Volume unwritable, even for root.
func MakeReadOnly(t testing.TB, volume string) {
	t.Helper()
	Check(t, syscall.Mount("", volume, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
}

// OpenFiles returns what the broker's descriptors refer to, and whether this system tells.
func (b *Broker) OpenFiles() (names []string, known bool) {
	b.t.Helper()
	directory := fmt.Sprintf("/proc/%d/fd", b.process.Process.Pid)
	entries, err := os.ReadDir(directory)
	Check(b.t, err)
	for _, entry := range entries {
		if name, err := os.Readlink(filepath.Join(directory, entry.Name())); err == nil {
			names = append(names, name)
		}
	}
	return names, true
}

// PeakMemory returns the most bytes that this run of the broker has had
// resident, and whether that is known: the race detector's own would drown it.
func (b *Broker) PeakMemory() (bytes int, known bool) {
	b.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.process.Process.Pid))
	Check(b.t, err)
	_, rest, found := strings.Cut(string(status), "VmHWM:")
	if !found || Race() {
		return 0, false
	}
	kibibytes, err := strconv.Atoi(strings.Fields(rest)[0])
	Check(b.t, err)
	return kibibytes << 10, true
}
