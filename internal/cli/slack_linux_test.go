//go:build !cgo

package cli

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestTimersAreLoosenedUnlessTheOperatorHasChosen(t *testing.T) {
	setSlack := func(slack time.Duration) {
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0); errno != 0 {
			t.Fatal(errno)
		}
	}
	defer setSlack(kernelSlack)
	// The slack is read on a thread other than the one that has set it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for before, want := range map[time.Duration]time.Duration{kernelSlack: brokerSlack, time.Microsecond: time.Microsecond} {
		setSlack(before)
		loosenTimers()
		read := make(chan int)
		go func() {
			slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
			read <- slack
		}()
		if got := time.Duration(<-read); got != want {
			t.Errorf("a slack of %v became %v, want %v", before, got, want)
		}
	}
}
