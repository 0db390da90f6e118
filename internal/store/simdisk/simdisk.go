// Package simdisk is a file system in memory that misbehaves as real ones may:
// it loses, tears and reorders what is not synced, fills up, fails, and flips
// bits. The same calls with the same seeds give the same result.
package simdisk

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"

	"github.com/towline-mq/towline/internal/store/disk"
)

// DefaultCapacity is the size of a new disk.
const DefaultCapacity = 1 << 40

// Kind is a kind of operation.
type Kind string

// The operations that a hook sees.
const (
	Open          Kind = "open"
	Read          Kind = "read"
	Create        Kind = "create"
	Write         Kind = "write"
	Allocate      Kind = "allocate"
	Sync          Kind = "sync"
	Rename        Kind = "rename"
	Remove        Kind = "remove"
	SyncDirectory Kind = "sync directory"
)

// Operation is a call that is about to happen.
type Operation struct {
	Kind Kind
	// Path is the name that the file was opened under, or that a rename starts from.
	Path string
}

// Changes reports whether the operation can change what a crash leaves.
func (o Operation) Changes() bool { return o.Kind != Open && o.Kind != Read }

// ErrSkip is what a hook returns to make a sync report success and do nothing.
var ErrSkip = errors.New("skip the sync")

// Disk implements disk.FS, and is safe for concurrent use.
type Disk struct {
	mutex    sync.Mutex
	hook     func(Operation) error
	random   *rand.Rand
	capacity int64
	handles  int
	locked   map[string]bool

	names   map[string]*inode
	durable map[string]*inode
	changes []nameChange // since each directory's last sync
}

// nameChange removes one name, gives another to an inode, or does both at once.
type nameChange struct {
	directory string
	from, to  string
	inode     *inode
}

func (c nameChange) apply(names map[string]*inode) {
	if names[c.from] == c.inode {
		delete(names, c.from)
	}
	if c.to != "" {
		names[c.to] = c.inode
	}
}

// New returns an empty disk. The seed decides what a failed sync loses.
func New(seed uint64) *Disk {
	return &Disk{
		random:   rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // A seed must replay.
		capacity: DefaultCapacity,
		locked:   map[string]bool{},
		names:    map[string]*inode{},
		durable:  map[string]*inode{},
	}
}

// SetHook installs a function that runs before each operation, and whose error
// becomes the operation's. It may call the disk's own methods, such as Crash.
// A sync that it fails loses some of the file's unsynced writes for good,
// though they stay readable until a crash.
func (d *Disk) SetHook(hook func(Operation) error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.hook = hook
}

// SetCapacity sets the size of the volume. At or below Used, the disk is full.
func (d *Disk) SetCapacity(bytes int64) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.capacity = bytes
}

// Used returns the space that the files take, in whole blocks.
func (d *Disk) Used() int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.used()
}

func (d *Disk) used() (bytes int64) {
	for _, file := range d.names {
		bytes += blocks(int64(len(file.data)))
	}
	return bytes
}

func blocks(bytes int64) int64 { return (bytes + disk.BlockSize - 1) &^ (disk.BlockSize - 1) }

// OpenFiles counts the files that are open.
func (d *Disk) OpenFiles() int {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.handles
}

// Paths returns the paths of all files, sorted.
func (d *Disk) Paths() []string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return slices.Sorted(maps.Keys(d.names))
}

// ReadFile returns a copy of a file's contents, or nil if it does not exist.
func (d *Disk) ReadFile(name string) []byte {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if file := d.names[path.Clean(name)]; file != nil {
		return append([]byte{}, file.data...)
	}
	return nil
}

// WriteFile durably creates or replaces a file. Nil contents delete it.
func (d *Disk) WriteFile(name string, contents []byte) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	name = path.Clean(name)
	if contents == nil {
		delete(d.names, name)
		delete(d.durable, name)
		return
	}
	file := &inode{data: bytes.Clone(contents), durable: bytes.Clone(contents)}
	d.names[name], d.durable[name] = file, file
}

// FlipBit inverts one bit of a file, in the cache and on the medium.
func (d *Disk) FlipBit(name string, bit int64) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	file := d.names[path.Clean(name)]
	file.data[bit/8] ^= 1 << (bit % 8)
	if bit/8 < int64(len(file.durable)) {
		file.durable[bit/8] ^= 1 << (bit % 8)
	}
}

// Crash returns what a loss of power could leave now: all that is synced, and a
// share of the rest that the seed chooses. The original carries on unchanged.
func (d *Disk) Crash(seed uint64) *Disk {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	after := New(seed)
	after.capacity = d.capacity
	names := maps.Clone(d.durable)
	keeps := chance(after.random)
	for _, change := range d.changes {
		if keeps() {
			change.apply(names)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		data := names[name].survivor(after.random)
		after.names[name] = &inode{data: data, durable: bytes.Clone(data)}
	}
	after.durable = maps.Clone(after.names)
	return after
}

// Kill returns what the death of the process would leave now: everything is
// readable, what was not synced is still at risk, and no lock is held.
func (d *Disk) Kill(seed uint64) *Disk {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	after := New(seed)
	after.capacity = d.capacity
	copies := map[*inode]*inode{}
	clone := func(file *inode) *inode {
		if copies[file] == nil {
			copies[file] = &inode{data: bytes.Clone(file.data), durable: bytes.Clone(file.durable), writes: slices.Clone(file.writes)}
		}
		return copies[file]
	}
	for name, file := range d.names {
		after.names[name] = clone(file)
	}
	for name, file := range d.durable {
		after.durable[name] = clone(file)
	}
	for _, change := range d.changes {
		change.inode = clone(change.inode)
		after.changes = append(after.changes, change)
	}
	return after
}

// chance returns a coin whose bias is itself drawn, since "none", "all" and
// "all but one" find different faults.
func chance(random *rand.Rand) func() bool {
	bias := [...]float64{0, 0.2, 0.5, 0.9, 0.98, 1}[random.IntN(6)]
	return func() bool { return random.Float64() < bias }
}

func (d *Disk) before(kind Kind, name string) error {
	d.mutex.Lock()
	hook := d.hook
	d.mutex.Unlock()
	if hook == nil {
		return nil
	}
	return hook(Operation{Kind: kind, Path: name})
}
