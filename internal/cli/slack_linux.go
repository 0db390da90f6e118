package cli

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	kernelSlack = 50 * time.Microsecond
	brokerSlack = time.Millisecond
)

// loosenTimers lets the kernel fire the process's timers a little late, unless the operator has chosen how late.
//
// While any goroutine is in a system call, Go's monitor thread wakes after every 20 µs and the slack. A broker
// is nearly always in a sync, and those wakings take up to a quarter of its processor time.
func loosenTimers() {
	slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil || time.Duration(slack) != kernelSlack {
		return
	}
	// The setting is a thread's own. A build with cgo cannot reach all threads, and goes without.
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(brokerSlack), 0)
}
