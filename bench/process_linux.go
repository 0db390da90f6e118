package main

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime returns the user and system time of all the process's threads, from its CPU clock.
func (p pid) cpuTime() (time.Duration, error) {
	const schedulerClock = 2
	clock := ^int32(p)<<3 | schedulerClock // as clock_getcpuclockid makes it
	var reading unix.Timespec
	err := unix.ClockGettime(clock, &reading)
	return time.Duration(reading.Nano()), os.NewSyscallError("reading a CPU clock", err)
}

// isolation gives a child its own process group, and ends the child if the benchmark dies.
func isolation() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

func freezeGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGSTOP) }

// favourGroup lets a process run ahead of others, if the user is allowed to ask for that.
func favourGroup(leader *os.Process) { _ = syscall.Setpriority(syscall.PRIO_PGRP, leader.Pid, -10) }

// allocated is the disk space that a file takes, which for a sparse or a preallocated one is not its size.
func allocated(file os.FileInfo) int64 {
	if stat, ok := file.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * 512
	}
	return file.Size()
}

func syncData(file *os.File) error { return syscall.Fdatasync(int(file.Fd())) }

// flushDisks writes back what earlier work left in the page cache, so that the next measurement does not pay for it.
func flushDisks() { syscall.Sync() }
