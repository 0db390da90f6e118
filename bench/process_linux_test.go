package main

import (
	"os"
	"syscall"
	"testing"
	"time"
)

func TestTheCPUClockAgreesWithTheKernelsAccount(t *testing.T) {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			t.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	const rounding = 2 * time.Microsecond
	before := used()
	got, err := pid(os.Getpid()).cpuTime()
	after := used()
	if err != nil || got < before || got > after+rounding {
		t.Errorf("got %v (%v), want from %v to %v", got, err, before, after)
	}
}
