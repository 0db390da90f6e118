package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/store/disk"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

// refuses checks that loading fails in one line, and attempts no change.
func refuses(t *testing.T, fs *simdisk.Disk, want string) error {
	t.Helper()
	fs.SetHook(func(operation simdisk.Operation) error {
		if operation.Changes() {
			t.Errorf("a refused store tried to %v", operation)
		}
		return nil
	})
	_, err := load(smallOptions(fs))
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want one line with %q", err, want)
	}
	return err
}

func TestOpenRefuses(t *testing.T) {
	t.Run("a directory in use", func(t *testing.T) {
		fs := simdisk.New(0)
		mustLoad(t, smallOptions(fs))
		_ = refuses(t, fs, "data directory data: in use by another broker")
	})
	for name, test := range map[string]struct{ file, contents, want string }{
		"a foreign directory": {"notes.txt", "mine", `not empty and not a Towline store: it holds "notes.txt"`},
		"a newer format":      {"format", "towline store format 3\nsomething else\n", "format 3 by a newer Towline"},
		"two damaged bytes":   {"format", "towline store format 3\nidentity " + strings.Repeat("0", 32) + "\nchecksun 00000000\n", "fails its checksum"},
		"a foreign format":    {"format", "xfs\n", "not a Towline format file"},
	} {
		t.Run(name, func(t *testing.T) {
			fs := simdisk.New(0)
			fs.WriteFile("data/"+test.file, []byte(test.contents))
			_ = refuses(t, fs, test.want)
		})
	}
	t.Run("a tiny limit", func(t *testing.T) {
		if _, err := Open(Options{FS: simdisk.New(0), DiskLimit: 1000}); err == nil || !strings.Contains(err.Error(), "1MiB") {
			t.Fatal(err)
		}
	})
}

func TestRealDirectory(t *testing.T) {
	options := Options{Directory: filepath.Join(t.TempDir(), "new", "data"), SegmentSize: 256 << 10, VolatileSize: 64 << 10}
	must(t, os.MkdirAll(filepath.Join(options.Directory, "lost+found"), 0o700))
	r := mustLoad(t, options)
	if _, err := Open(options); !errors.Is(err, disk.ErrLocked) {
		t.Fatalf("a second Open gave %v", err)
	}
	must(t, newWorkload(r, 1).run(600))
	_, err := r.putBlob(2*writeBackStep+1, true)
	must(t, errors.Join(err, r.rest(), r.verify()))
	identity, number := r.Identity(), r.number
	must(t, r.Close())

	r = mustLoad(t, options)
	must(t, r.verify())
	if r.number != number || r.Identity() != identity || identity == [16]byte{} {
		t.Errorf("got %d commands in store %x, want %d in %x", r.number, r.Identity(), number, identity)
	}
	must(t, r.Close())
	if _, err := r.Flush(); !errors.Is(err, ErrClosed) {
		t.Errorf("Flush after Close gave %v", err)
	}
}

func TestUnwritableDirectory(t *testing.T) {
	if runtime.GOOS == "windows" || os.Geteuid() == 0 {
		t.Skip("a directory's mode does not bind this user")
	}
	directory := filepath.Join(t.TempDir(), "data")
	must(t, os.Mkdir(directory, 0o500))
	if _, err := Open(Options{Directory: directory}); err == nil || !strings.Contains(err.Error(), "not writable") {
		t.Fatal(err)
	}
}

func TestSameSeedWritesSameBytes(t *testing.T) {
	var results [2]map[string][]byte
	for i := range results {
		fs := simdisk.New(7)
		must(t, newWorkload(mustLoad(t, smallOptions(fs)), 7).run(300))
		results[i] = map[string][]byte{}
		after := fs.Crash(7)
		for _, name := range after.Paths() {
			results[i][name] = after.ReadFile(name)
		}
	}
	if !reflect.DeepEqual(results[0], results[1]) || !bytes.HasPrefix(results[0]["data/format"], []byte("towline")) {
		t.Error("two runs differ")
	}
}
