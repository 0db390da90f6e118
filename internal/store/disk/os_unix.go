//go:build unix

package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Lock locks the directory itself, which writes nothing and ends with the process.
func (d *osDirectory) Lock() error {
	if err := unix.Access(d.path, unix.W_OK); err != nil {
		return fmt.Errorf("not writable: %w", err)
	}
	return d.flock(unix.LOCK_EX)
}

func (d *osDirectory) LockToRead() error { return d.flock(unix.LOCK_SH) }

func (d *osDirectory) flock(how int) error {
	err := unix.Flock(int(d.handle.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	return os.NewSyscallError("flock", err)
}

func (d *osDirectory) Space() (free, total int64, err error) {
	var volume unix.Statfs_t
	if err := unix.Fstatfs(int(d.handle.Fd()), &volume); err != nil {
		return 0, 0, os.NewSyscallError("fstatfs", err)
	}
	unit := blockUnit(&volume)
	return int64(volume.Bavail) * unit, int64(volume.Blocks) * unit, nil
}

func syncDirectory(handle *os.File) error { return handle.Sync() }

func rename(from, to string) error { return os.Rename(from, to) }

func isNoSpace(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func isMisaligned(err error) bool { return errors.Is(err, unix.EINVAL) }
