package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Files returns the paths in the data directory that match a pattern, in order.
func (b *Broker) Files(pattern string) []string {
	b.t.Helper()
	paths, err := filepath.Glob(filepath.Join(b.Data, pattern))
	Check(b.t, err)
	return paths
}

// AwaitNoFiles waits until no path in the data directory matches a pattern.
func (b *Broker) AwaitNoFiles(pattern string) {
	b.t.Helper()
	Eventually(b.t, func() error {
		if files := b.Files(pattern); len(files) > 0 {
			return fmt.Errorf("the broker still has %q", files)
		}
		return nil
	})
}

// DiskUse returns the size of the data directory.
func (b *Broker) DiskUse() (bytes int) {
	b.t.Helper()
	Check(b.t, filepath.Walk(b.Data, func(_ string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // deleted since it was listed
			return nil
		}
		if err == nil && !info.IsDir() {
			bytes += int(info.Size())
		}
		return err
	}))
	return bytes
}

// Snapshot describes everything under a directory, contents included.
func Snapshot(t testing.TB, directory string) map[string]string {
	t.Helper()
	snapshot := map[string]string{}
	Check(t, filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			snapshot[path] = "directory"
			return err
		}
		content, err := os.ReadFile(path)
		snapshot[path] = fmt.Sprintf("%d bytes, %.6x", len(content), sha256.Sum256(content))
		return err
	}))
	return snapshot
}

// Corrupt inverts one byte of a file.
func Corrupt(t testing.TB, path string, offset int) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	Check(t, err)
	var content [1]byte
	_, err = file.ReadAt(content[:], int64(offset))
	Check(t, err)
	_, err = file.WriteAt([]byte{^content[0]}, int64(offset))
	Check(t, errors.Join(err, file.Sync(), file.Close()))
}
