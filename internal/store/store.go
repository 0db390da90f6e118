// Package store keeps a state machine's records and message bodies on disk: a
// journal with group commit, checkpoints, compaction, and files for large
// bodies. docs/storage.md describes the format and what a crash does.
//
// A store starts no goroutines and reads no clock. Its memory is guarded by
// the caller's lock, which it never holds across I/O once it is loaded. Flush
// and Maintain may run at the same time, each from one goroutine.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/store/disk"
)

const (
	defaultSegmentSize  = 16 << 20
	defaultCacheSize    = 32 << 20
	defaultVolatileSize = 64 << 20
	minSegmentSize      = 32 << 10
	maxSegmentSize      = 1 << 30
	maxBufferSize       = 1 << 20
	// A small limit or volume scales segments down, so that it holds this many.
	segmentsPerLimit = 64

	// MinDiskLimit is the smallest Options.DiskLimit.
	MinDiskLimit = 1 << 20
)

// Options configures a store. Zero values are defaults.
type Options struct {
	// FS is the file system; nil is the real one.
	FS        disk.FS
	Directory string
	// Lock guards the store's memory and the machine.
	Lock   sync.Locker
	Logger *slog.Logger
	// Random supplies a new store's identity; nil is crypto/rand.
	Random io.Reader

	SegmentSize int64
	// CacheSize bounds the memory that holds bodies which are also on disk.
	CacheSize int64
	// VolatileSize is the memory past which volatile bodies spill to disk.
	VolatileSize int64
	// DiskLimit bounds the directory's size; zero leaves that to the volume.
	DiskLimit int64
	// Member lets Load take the directory of a cluster's member, and leaves the format to the cluster.
	Member bool
	// Progress, if it is set, hears how many bytes Load has read of the
	// "checkpoint" and then of the "journal", and the most that there can be.
	Progress func(phase string, done, total int64)
}

// Record is one entry of the log. Its slices are valid during Apply only.
type Record struct {
	// Sequence is what Append returned, or zero for a record replayed by Load.
	Sequence uint64
	// Data starts with the record's kind, which decides the format that it needs.
	Data []byte
	// BodyID is zero if the record has no body.
	BodyID uint64
	Body   []byte
}

// Machine is the state that the log builds. It is called with the lock held.
//
// The store deletes a body's file when the last reference is gone and every
// durable record appended by then is synced. So a reference that a snapshot or
// a replay would bring back must not be released before the durable record
// that ends it is appended.
type Machine interface {
	// Restore reads a snapshot, and calls Retain for each use of a body. It is
	// not called if there is no checkpoint yet. The reader is a *bufio.Reader.
	Restore(io.Reader) error
	// Apply takes each record in order. An error is final.
	Apply(Record) error
	// Applied follows each run of records, and the replay as a whole.
	Applied()
	// Finish does a slice of what Apply has left for later, and reports whether nothing is left.
	// Snapshot is called only then.
	Finish() bool
	// Snapshot cheaply freezes the state that the applied records built,
	// leaving out volatile bodies. Its result is called once, without the lock,
	// which it may take through Locked. Its writer fails if the snapshot is given up.
	Snapshot() func(io.Writer) error
}

// Store is an open data directory.
type Store struct {
	// Fixed by Open.
	path         string
	directory    disk.Directory
	lock         sync.Locker
	logger       *slog.Logger
	identity     identity
	segmentSize  int64
	bufferSize   int
	volatileSize int64
	member       bool
	progress     func(phase string, done, total int64)

	// Fixed by Load, and nil in a single broker.
	replica *Replica

	// Safe without the lock.
	formats    formats
	cache      cache
	space      space
	lastNumber atomic.Uint64 // of packs, spill files and blobs
	failure    atomic.Pointer[error]
	due        atomic.Bool // Maintain may have work
	idleAsked  atomic.Bool
	passes     atomic.Uint64
	// makeRoom is set by OnFull.
	makeRoom func(bytes int64) bool
	backups  atomic.Int32

	// Guarded by lock.
	machine Machine
	loaded  bool
	log     log
	head    head
	memory  volatileMemory
	bodies  ordered.Table[location]
	blobOf  ordered.Table[*file] // by body id
	// frozenBodies has the snapshots of bodies that are being written.
	frozenBodies []*ordered.Table[location]
	files        fileSet
	live         int64
	highestID    uint64

	// flushing guards writer. It comes before naming, and both before lock.
	flushing sync.Mutex
	writer   writer
	// naming is held while a segment ahead of the writer gains or loses its file.
	naming sync.Mutex

	// maintaining guards upkeep, and comes before every other lock.
	maintaining sync.Mutex
	upkeep      upkeep
}

// Open locks a data directory and checks its format, or creates it.
func Open(options Options) (*Store, error) {
	s, err := openWith(options, (*Store).identify)
	return s, withRemedy(err, options.Member)
}

// openWith leaves it to claim to lock the directory and to set the identity.
func openWith(options Options, claim func(*Store, io.Reader) error) (*Store, error) {
	if options.DiskLimit != 0 && options.DiskLimit < MinDiskLimit {
		return nil, fmt.Errorf("the disk limit of %d bytes is below the least of %s", options.DiskLimit, formatSize(MinDiskLimit))
	}
	s := &Store{
		path:         options.Directory,
		lock:         options.Lock,
		logger:       cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		volatileSize: cmp.Or(options.VolatileSize, defaultVolatileSize),
		member:       options.Member,
	}
	if s.lock == nil {
		s.lock = new(sync.Mutex)
	}
	if options.FS == nil {
		options.FS = disk.OS{}
	}
	var err error
	if s.directory, err = options.FS.OpenDirectory(s.path); err == nil {
		if err = claim(s, options.Random); err == nil {
			s.configure(options)
			return s, nil
		}
		_ = s.directory.Close()
	}
	return nil, fmt.Errorf("data directory %s: %w", s.path, err)
}

func (s *Store) configure(options Options) {
	s.progress = options.Progress
	size := cmp.Or(options.SegmentSize, defaultSegmentSize)
	if options.DiskLimit > 0 {
		size = min(size, options.DiskLimit/segmentsPerLimit)
	}
	if _, total, err := s.directory.Space(); err == nil && total > 0 {
		size = min(size, total/segmentsPerLimit)
	}
	s.segmentSize = alignUp(min(max(size, minSegmentSize), maxSegmentSize))
	cacheSize := cmp.Or(options.CacheSize, defaultCacheSize)
	s.bufferSize = classSize(int(min(maxBufferSize, s.segmentSize, cacheSize/4, s.volatileSize/4)))
	s.cache.configure(cacheSize, int64(s.bufferSize))
	s.space.limit = options.DiskLimit
	s.files.blobs = map[uint64]*file{}
	s.upkeep.complaints = map[string]bool{}
}

// Identity returns the random name that the directory got when it was created.
// Once a member's checkpoint is being read, it returns the cluster's.
func (s *Store) Identity() [16]byte {
	if s.replica != nil {
		return s.replica.Cluster
	}
	return s.identity
}

// Halt fails the store, so that Close writes nothing. It is safe with or without the lock.
func (s *Store) Halt(cause error) { _ = s.fail(cause) }

// Close flushes, writes a checkpoint and a clean marker, and unlocks the
// directory. After a failure, or without a successful Load, it writes nothing.
// The caller must not hold the lock.
func (s *Store) Close() error {
	s.maintaining.Lock()
	defer s.maintaining.Unlock()
	if errors.Is(s.failed(), ErrClosed) {
		return nil
	}
	s.lock.Lock()
	loaded := s.loaded
	s.lock.Unlock()
	var err error
	if loaded {
		err = s.finish()
	}

	s.flushing.Lock()
	defer s.flushing.Unlock()
	closed := ErrClosed
	s.failure.Store(&closed)
	s.lock.Lock()
	segments := append(s.files.list(), s.head.spares...)
	s.lock.Unlock()
	for _, segment := range segments {
		segment.closeHandle()
	}
	if s.replica != nil {
		s.replica.witness.close()
	}
	s.cache.empty()
	return errors.Join(err, s.directory.Close())
}

func (s *Store) finish() error {
	if err := s.flushAll(); err != nil {
		return err
	}
	if err := s.mark(frameClosed); err != nil {
		return err
	}
	// The journal holds everything, so only a failed sync matters from here on.
	s.report(stepCheckpoint, s.checkpoint())
	for s.failed() == nil {
		worked, err := s.reclaim()
		if s.report("reclaim", err); !worked || err != nil {
			break
		}
	}
	return s.failed()
}

func (s *Store) flushAll() (err error) {
	if s.replica != nil {
		s.lock.Lock()
		s.replica.Yield()
		s.lock.Unlock()
		return s.replica.Write()
	}
	for worked := true; worked && err == nil; {
		worked, err = s.Flush()
	}
	return err
}

// fail makes the first error final, and returns that one.
func (s *Store) fail(err error) error {
	s.failure.CompareAndSwap(nil, &err)
	return s.failed()
}

func (s *Store) failed() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// sync makes a failure final: the kernel may have dropped the unwritten pages,
// so a second attempt could succeed without them.
func (s *Store) sync(target interface{ Sync() error }) error {
	if err := target.Sync(); err != nil {
		return s.fail(fmt.Errorf("sync failed in %s, so nothing more can be confirmed: %w", s.path, err))
	}
	return nil
}

func (s *Store) pathOf(name string) string { return filepath.Join(s.path, filepath.FromSlash(name)) }
