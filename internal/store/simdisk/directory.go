package simdisk

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/store/disk"
)

// directory is a prefix of paths. Directories themselves are never lost.
type directory struct {
	disk   *Disk
	path   string
	locked bool
}

// OpenDirectory implements disk.FS.
func (d *Disk) OpenDirectory(name string) (disk.Directory, error) {
	return &directory{disk: d, path: path.Clean(name)}, nil
}

func (r *directory) Lock() error {
	d := r.disk
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.locked[r.path] {
		return disk.ErrLocked
	}
	d.locked[r.path], r.locked = true, true
	return nil
}

func (r *directory) LockToRead() error { return r.Lock() }

func (r *directory) Close() error {
	d := r.disk
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if r.locked {
		d.locked[r.path], r.locked = false, false
	}
	return nil
}

func (r *directory) List() (entries []disk.Entry, err error) {
	d := r.disk
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		if parent := path.Dir(name); parent == r.path {
			entries = append(entries, disk.Entry{Name: path.Base(name), Size: int64(len(d.names[name].data))})
		} else if path.Dir(parent) == r.path {
			entries = append(entries, disk.Entry{Name: path.Base(parent)})
		}
	}
	slices.SortFunc(entries, func(a, b disk.Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(entries), nil
}

func (r *directory) Open(name string, mode disk.Mode) (disk.File, error) {
	d, name, kind := r.disk, path.Join(r.path, name), Open
	if mode&(disk.Create|disk.Truncate) != 0 {
		kind = Create
	}
	if err := d.before(kind, name); err != nil {
		return nil, err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	found := d.names[name]
	switch {
	case found == nil && mode&disk.Create == 0:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	case found == nil:
		found = &inode{}
		r.change(nameChange{to: name, inode: found})
	case mode&disk.Truncate != 0:
		found.data, found.writes = nil, append(found.writes, write{truncate: true})
	}
	d.handles++
	return &file{disk: d, path: name, inode: found, mode: mode}, nil
}

func (r *directory) change(change nameChange) {
	change.directory = r.path
	change.apply(r.disk.names)
	r.disk.changes = append(r.disk.changes, change)
}

func (r *directory) MakeDirectory(string) error { return nil }

func (r *directory) Rename(from, to string) error {
	return r.move(Rename, path.Join(r.path, from), path.Join(r.path, to))
}

func (r *directory) Remove(name string) error { return r.move(Remove, path.Join(r.path, name), "") }

func (r *directory) move(kind Kind, from, to string) error {
	d := r.disk
	if err := d.before(kind, from); err != nil {
		return err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.names[from] == nil {
		return &fs.PathError{Op: string(kind), Path: from, Err: fs.ErrNotExist}
	}
	r.change(nameChange{from: from, to: to, inode: d.names[from]})
	return nil
}

func (r *directory) Sync() error {
	d := r.disk
	if err := d.before(SyncDirectory, r.path); errors.Is(err, ErrSkip) {
		return nil
	} else if err != nil {
		return err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.changes = slices.DeleteFunc(d.changes, func(change nameChange) bool {
		if change.directory == r.path {
			change.apply(d.durable)
		}
		return change.directory == r.path
	})
	return nil
}

func (r *directory) Space() (free, total int64, err error) {
	d := r.disk
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return max(d.capacity-d.used(), 0), max(d.capacity, 1), nil
}
