package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// OS is the operating system's file system.
type OS struct{}

// OpenDirectory implements FS.
func (OS) OpenDirectory(path string) (Directory, error) {
	if err := makeDurably(filepath.Clean(path)); err != nil {
		return nil, err
	}
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &osDirectory{path: path, handle: handle}, nil
}

func makeDurably(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return errors.New("not a directory")
	}
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDurably(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	handle, err := os.Open(parent)
	if err != nil {
		return err
	}
	return errors.Join(syncDirectory(handle), handle.Close())
}

// osDirectory keeps its handle, so that a sync cannot fail for want of a
// descriptor.
type osDirectory struct {
	path   string
	handle *os.File
	lock   *os.File // only where a directory cannot be locked itself
}

func (d *osDirectory) join(name string) string {
	return filepath.Join(d.path, filepath.FromSlash(name))
}

func (d *osDirectory) List() ([]Entry, error) {
	found, err := os.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(found))
	for _, entry := range found {
		if d.lock != nil && entry.Name() == filepath.Base(d.lock.Name()) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{Name: entry.Name(), Size: info.Size()})
	}
	return entries, nil
}

func (d *osDirectory) Open(name string, mode Mode) (File, error) {
	flags := os.O_RDONLY
	if mode&(Write|Create) != 0 {
		flags = os.O_RDWR
	}
	if mode&Create != 0 {
		flags |= os.O_CREATE
	}
	if mode&Truncate != 0 {
		flags |= os.O_TRUNC
	}
	handle, err := os.OpenFile(d.join(name), flags, 0o600)
	if err != nil {
		return nil, classify(err)
	}
	file := &osFile{File: handle}
	if mode&Direct != 0 {
		file.direct = file.setDirect(true)
	}
	return file, nil
}

func (d *osDirectory) MakeDirectory(name string) error {
	return classify(os.MkdirAll(d.join(name), 0o700))
}

func (d *osDirectory) Rename(from, to string) error {
	return classify(rename(d.join(from), d.join(to)))
}

func (d *osDirectory) Remove(name string) error { return os.Remove(d.join(name)) }

func (d *osDirectory) Sync() error { return syncDirectory(d.handle) }

func (d *osDirectory) Close() error {
	if d.lock != nil {
		return errors.Join(d.lock.Close(), d.handle.Close())
	}
	return d.handle.Close()
}

type osFile struct {
	*os.File
	direct bool
}

func (f *osFile) ReadAt(data []byte, offset int64) (int, error) {
	count, err := f.File.ReadAt(data, offset)
	if err != nil && f.leaveDirect(err) {
		return f.File.ReadAt(data, offset)
	}
	return count, err
}

func (f *osFile) WriteAt(data []byte, offset int64) (int, error) {
	count, err := f.File.WriteAt(data, offset)
	if err != nil && f.leaveDirect(err) {
		count, err = f.File.WriteAt(data, offset)
	}
	return count, classify(err)
}

// leaveDirect falls back to the page cache on a device that wants a coarser
// alignment than BlockSize.
func (f *osFile) leaveDirect(err error) bool {
	if !f.direct || !isMisaligned(err) {
		return false
	}
	f.direct = false
	return f.setDirect(false)
}

// fill reserves space where the file system has no call for it.
func (f *osFile) fill(from, to int64) error {
	zeros := make([]byte, min(max(to-from, 0), 256<<10))
	for ; from < to; from += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(to-from, int64(len(zeros)))], from); err != nil {
			return err
		}
	}
	return nil
}

func classify(err error) error {
	if err != nil && isNoSpace(err) {
		return fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	return err
}
