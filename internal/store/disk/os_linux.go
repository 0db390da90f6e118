package disk

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

func blockUnit(volume *unix.Statfs_t) int64 {
	return int64(volume.Frsize) //nolint:unconvert // The field's type depends on the architecture.
}

// setDirect reports whether the file system took the change.
func (f *osFile) setDirect(direct bool) bool {
	flags := 0
	if direct {
		flags = unix.O_DIRECT
	}
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETFL, flags)
	return err == nil
}

func (f *osFile) Allocate(from, to int64) error {
	if to <= from {
		return nil
	}
	err := f.call("fallocate", func(descriptor int) error { return unix.Fallocate(descriptor, 0, from, to-from) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.fill(from, to)
	}
	return classify(err)
}

func (f *osFile) WriteBack(offset int64) error {
	err := f.call("sync_file_range", func(descriptor int) error {
		if err := unix.SyncFileRange(descriptor, offset, 0, unix.SYNC_FILE_RANGE_WRITE); err != nil || offset == 0 {
			return err
		}
		return unix.SyncFileRange(descriptor, 0, offset, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return f.Sync()
	}
	return classify(err)
}

func (f *osFile) Sync() error { return classify(f.call("fdatasync", unix.Fdatasync)) }

func (f *osFile) call(name string, operation func(descriptor int) error) error {
	for {
		err := operation(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}
