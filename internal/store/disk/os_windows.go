package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/windows"
)

// Lock holds a file that nobody else may open and that goes with the process.
func (d *osDirectory) Lock() error {
	path := d.join("lock")
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return ErrLocked
	}
	if err != nil {
		return fmt.Errorf("not writable: %w", err)
	}
	d.lock = os.NewFile(uintptr(handle), path)
	return nil
}

// LockToRead does without a lock where none can be made: no broker can run there.
func (d *osDirectory) LockToRead() error {
	if err := d.Lock(); errors.Is(err, ErrLocked) {
		return err
	}
	return nil
}

func (d *osDirectory) Space() (free, total int64, err error) {
	name, err := windows.UTF16PtrFromString(d.path)
	if err != nil {
		return 0, 0, err
	}
	var available, size uint64
	err = windows.GetDiskFreeSpaceEx(name, &available, &size, nil)
	return int64(available), int64(size), err
}

// Windows cannot sync a directory: NTFS logs a file's name when the file is
// flushed, and rename writes through.
func syncDirectory(*os.File) error { return nil }

func rename(from, to string) error {
	source, err := windows.UTF16PtrFromString(from)
	if err != nil {
		return err
	}
	target, err := windows.UTF16PtrFromString(to)
	if err != nil {
		return err
	}
	if err := windows.MoveFileEx(source, target, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

func isNoSpace(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

func isMisaligned(error) bool { return false }
