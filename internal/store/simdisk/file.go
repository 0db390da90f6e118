package simdisk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"

	"github.com/towline-mq/towline/internal/store/disk"
)

// A sector is written whole or not at all.
const sectorSize = 512

var errMisaligned = errors.New("direct I/O that is not aligned")

type inode struct {
	data    []byte // what reads see
	durable []byte
	writes  []write // since the last sync; never changed once made
}

// write puts data at an offset, and extends the file that far even without data.
type write struct {
	offset   int64
	data     []byte
	truncate bool
}

func (w write) onto(contents []byte) []byte {
	if w.truncate {
		return nil
	}
	if missing := int(w.offset) + len(w.data) - len(contents); missing > 0 {
		contents = append(contents, make([]byte, missing)...)
	}
	copy(contents[w.offset:], w.data)
	return contents
}

// survivor returns the durable contents with a random share of the other writes.
func (i *inode) survivor(random *rand.Rand) []byte {
	contents := bytes.Clone(i.durable)
	if len(i.writes) == 0 {
		return contents
	}
	keeps := chance(random)
	unit := [...]int64{sectorSize, disk.BlockSize, 1 << 40}[random.IntN(3)]
	for _, w := range i.writes {
		for first := true; first || len(w.data) > 0; first = false {
			part := w
			part.data = w.data[:min(int64(len(w.data)), unit-w.offset%unit)]
			if keeps() {
				contents = part.onto(contents)
			}
			w.offset, w.data = w.offset+int64(len(part.data)), w.data[len(part.data):]
		}
	}
	return contents
}

type file struct {
	disk   *Disk
	path   string
	inode  *inode
	mode   disk.Mode
	closed bool
}

func (f *file) check(operation Kind, offset int64, size int) error {
	var err error
	switch {
	case f.closed:
		err = fs.ErrClosed
	case operation != Read && f.mode&(disk.Write|disk.Create) == 0:
		err = fs.ErrPermission
	case f.mode&disk.Direct != 0 && (offset|int64(size))%disk.BlockSize != 0:
		err = errMisaligned
	default:
		return nil
	}
	return &fs.PathError{Op: string(operation), Path: f.path, Err: err}
}

func (f *file) ReadAt(data []byte, offset int64) (int, error) {
	if err := f.disk.before(Read, f.path); err != nil {
		return 0, err
	}
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	if err := f.check(Read, offset, len(data)); err != nil {
		return 0, err
	}
	count := copy(data, f.inode.data[min(offset, int64(len(f.inode.data))):])
	if count < len(data) {
		return count, io.EOF
	}
	return count, nil
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	return f.write(Write, write{offset: offset, data: slices.Clone(data)})
}

func (f *file) Allocate(_, to int64) error {
	_, err := f.write(Allocate, write{offset: to})
	return err
}

// write stores what fits, as a real file system does.
func (f *file) write(kind Kind, w write) (int, error) {
	d := f.disk
	if err := d.before(kind, f.path); err != nil {
		return 0, err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	err := f.check(kind, w.offset, len(w.data))
	if err != nil {
		return 0, err
	}
	if size, end := blocks(int64(len(f.inode.data))), w.offset+int64(len(w.data)); end > size {
		if limit := size + max(d.capacity-d.used(), 0)&^(disk.BlockSize-1); end > limit {
			w.offset = min(w.offset, limit)
			w.data = w.data[:limit-w.offset]
			err = &fs.PathError{Op: string(kind), Path: f.path, Err: disk.ErrNoSpace}
		}
	}
	f.inode.data = w.onto(f.inode.data)
	f.inode.writes = append(f.inode.writes, w)
	return len(w.data), err
}

func (f *file) WriteBack(int64) error { return nil }

func (f *file) Sync() error {
	d, i := f.disk, f.inode
	err := d.before(Sync, f.path)
	if errors.Is(err, ErrSkip) {
		return nil
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if err != nil {
		i.durable, i.writes = i.survivor(d.random), nil
		return err
	}
	if err := f.check(Sync, 0, 0); err != nil {
		return err
	}
	for _, w := range i.writes {
		i.durable = w.onto(i.durable)
	}
	i.writes = nil
	return nil
}

func (f *file) Close() error {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	f.disk.handles--
	return nil
}
