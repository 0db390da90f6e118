package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
)

// bodyFiles writes bodies to files. A body is written under a temporary name
// and synced before it gets its own, so a file under its final name is whole.
type bodyFiles struct {
	path      string      // as the user wrote it
	directory string      // empty for a device or a named pipe, which is written in place
	target    string      // the one file; empty for numbered files
	mode      fs.FileMode // before the umask
	number    int         // the latest numbered file
}

// newBodyFiles checks that path can be written, before any message is taken.
func newBodyFiles(path string, single bool) (*bodyFiles, error) {
	files := &bodyFiles{path: path, mode: 0o666}
	info, err := os.Stat(path)
	exists := err == nil
	switch {
	case exists && info.IsDir(), os.IsPathSeparator(path[len(path)-1]):
		err = files.useDirectory()
	case exists && !info.Mode().IsRegular():
		return files, nil
	case !single:
		return nil, usageError("a file holds one message; use --count 1, or a directory, as in --output %s%c", path, filepath.Separator)
	case exists:
		files.mode = info.Mode().Perm()
		files.target, err = filepath.EvalSymlinks(path)
		files.directory = filepath.Dir(files.target)
	case errors.Is(err, fs.ErrNotExist):
		files.target, files.directory, err = path, filepath.Dir(path), nil
	}
	if err == nil {
		var probe *os.File
		if probe, err = files.createTemporary(); err == nil {
			err = cmp.Or(probe.Close(), os.Remove(probe.Name()))
		}
	}
	if err != nil {
		return nil, fileError("write", path, err)
	}
	return files, nil
}

// useDirectory numbers on from the highest file there, so that names sort in
// the order received even after earlier files have been taken away.
func (f *bodyFiles) useDirectory() error {
	f.directory = filepath.Clean(f.path)
	if err := os.Mkdir(f.directory, 0o777); err == nil {
		return syncDirectory(filepath.Dir(f.directory))
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	entries, err := os.ReadDir(f.directory)
	for _, entry := range entries {
		if number, err := strconv.ParseInt(entry.Name(), 10, 31); err == nil {
			f.number = max(f.number, int(number))
		}
	}
	return err
}

func (f *bodyFiles) createTemporary() (*os.File, error) {
	name := filepath.Join(f.directory, ".towline-"+rand.Text()+".part")
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
}

// write stores one body and returns its file's name.
func (f *bodyFiles) write(body io.Reader, buffer []byte) (string, error) {
	name, err := f.store(body, buffer)
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile {
		err = fileError("write", f.path, err)
	}
	return name, err
}

func (f *bodyFiles) store(body io.Reader, buffer []byte) (string, error) {
	if f.directory == "" {
		device, err := os.OpenFile(f.path, os.O_WRONLY, 0)
		if err != nil {
			return "", err
		}
		_, err = io.CopyBuffer(struct{ io.Writer }{device}, body, buffer)
		return f.path, cmp.Or(err, device.Close())
	}
	file, err := f.createTemporary()
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if _, err = io.CopyBuffer(&writeBehind{file: file}, body, buffer); err == nil {
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		return "", err
	}
	if f.target != "" {
		return f.path, os.Rename(file.Name(), f.target)
	}
	return f.giveNumber(file.Name())
}

// giveNumber links, which unlike renaming never replaces the file of another
// receiver that shares the directory.
func (f *bodyFiles) giveNumber(temporary string) (string, error) {
	for {
		f.number++
		name := filepath.Join(f.directory, fmt.Sprintf("%08d", f.number))
		if os.Link(temporary, name) == nil {
			return name, nil
		}
		if _, err := os.Lstat(name); err != nil {
			return name, os.Rename(temporary, name) // a file system without links
		}
	}
}

// sync makes the names given so far survive a crash.
func (f *bodyFiles) sync() error {
	if f.directory == "" {
		return nil
	}
	if err := syncDirectory(f.directory); err != nil {
		return fileError("sync", f.directory, err)
	}
	return nil
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a directory
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(directory.Sync(), directory.Close())
}

// writeBehind has the disk start on a large body while the rest arrives, so
// that the final sync has little left to do.
type writeBehind struct {
	file             *os.File
	written, started int64
}

func (w *writeBehind) Write(piece []byte) (int, error) {
	const stride = 8 << 20
	count, err := w.file.Write(piece)
	if w.written += int64(count); w.written-w.started >= stride {
		startWriteback(w.file, w.started, w.written-w.started)
		w.started = w.written
	}
	return count, err
}
