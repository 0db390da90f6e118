//go:build !linux

package main

import (
	"os"
	"syscall"
)

// These let the command build on any system, and say there that it needs Linux.

func isolation() *syscall.SysProcAttr { return nil }

func killGroup(leader *os.Process) { _ = leader.Kill() }

func freezeGroup(*os.Process) {}

func allocated(file os.FileInfo) int64 { return file.Size() }

func syncData(file *os.File) error { return file.Sync() }

func flushDisks() {}
