// Package disk is the little that the store needs from a file system, so that
// a simulated one can take the place of the real one.
package disk

import (
	"errors"
	"io"
)

// BlockSize is the alignment of offsets, lengths and memory in a Direct file.
const BlockSize = 4096

var (
	// ErrLocked reports that someone else holds a directory's lock.
	ErrLocked = errors.New("in use by another broker")
	// ErrNoSpace matches the errors of a full volume or a spent quota.
	ErrNoSpace = errors.New("no space left on the volume")
)

// Mode says how to open a file. The zero value is for reading only.
type Mode uint8

const (
	// Write opens the file for reading and writing.
	Write Mode = 1 << iota
	// Create makes the file if it is missing, and implies Write.
	Create
	// Truncate empties the file.
	Truncate
	// Direct bypasses the page cache where the file system can.
	Direct
)

// FS is a file system.
type FS interface {
	// OpenDirectory opens a directory, and creates it durably if it is missing.
	OpenDirectory(path string) (Directory, error)
}

// Entry is a name in a directory.
type Entry struct {
	Name string
	Size int64
}

// Directory holds files, whose names are relative to it and use slashes.
// Creations, renames and removals may be lost, in any order, until Sync.
type Directory interface {
	// Lock takes the directory until Close. It fails if the directory is not
	// writable, or with ErrLocked.
	Lock() error
	// LockToRead is Lock for one who writes nothing, and works on a volume
	// that is mounted read-only.
	LockToRead() error
	// List returns the entries, sorted by name.
	List() ([]Entry, error)
	Open(name string, mode Mode) (File, error)
	// MakeDirectory creates a subdirectory unless it exists.
	MakeDirectory(name string) error
	Rename(from, to string) error
	Remove(name string) error
	Sync() error
	// Space returns the available and the total bytes of the volume.
	Space() (free, total int64, err error)
	Close() error
}

// File is an open file. Writes may be lost, in any order and in part, until Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	// Allocate extends the file from one size to another with space that is
	// really reserved and reads as zeros.
	Allocate(from, to int64) error
	// WriteBack waits for the bytes before offset to reach the device, and
	// starts on the rest, so that a later Sync is short. It promises no
	// durability, and its failure is a failed sync.
	WriteBack(offset int64) error
	Sync() error
	Close() error
}
