package main

import (
	"os"
	"syscall"
)

// isolation gives a child its own process group, and ends the child if the benchmark dies.
func isolation() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

func freezeGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGSTOP) }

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
