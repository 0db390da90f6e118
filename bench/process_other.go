//go:build !linux

package main

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// These let the command build on any system, and say there that it needs Linux.

func (pid) cpuTime() (time.Duration, error) { return 0, errors.ErrUnsupported }

func isolation() *syscall.SysProcAttr { return nil }

func killGroup(leader *os.Process) { _ = leader.Kill() }

func freezeGroup(*os.Process) {}

func favourGroup(*os.Process) {}

func allocated(file os.FileInfo) int64 { return file.Size() }

func syncData(file *os.File) error { return file.Sync() }

func flushDisks() {}
