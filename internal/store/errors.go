package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

var (
	// ErrFull matches a refusal at the disk limit or on a full volume.
	ErrFull = errors.New("the disk is full")
	// ErrDamaged matches every *DamageError.
	ErrDamaged = errors.New("stored data is damaged")
	// ErrClosed is the error of a store after Close.
	ErrClosed = errors.New("the store is closed")
	// ErrBusy refuses a backup while too many are running.
	ErrBusy = fmt.Errorf("%d backups are running already", maxBackups)

	errVolumeFull = fmt.Errorf("%w: the volume of the data directory has no space left", ErrFull)
)

// Reasons for damage that an examination tells apart.
const (
	reasonMissing  = "the file is missing"
	reasonShort    = "the file ends too soon"
	reasonBadBody  = "a message body fails its checksum"
	reasonBadPiece = "a piece fails its checksum"

	reasonMalformed = "a record is malformed"
)

// withRemedy says what to do about damage that stops a start. A member has its cluster.
func withRemedy(err error, member bool) error {
	if !errors.Is(err, ErrDamaged) || member {
		return err
	}
	return fmt.Errorf("%w; 'towline store verify' lists all the damage, and 'towline store salvage' builds a new store from what is left", err)
}

// DamageError reports stored bytes that are missing or are not what was written.
type DamageError struct {
	File   string
	Offset int64
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", e.File, e.Offset, e.Reason)
}

// Is makes the error match ErrDamaged.
func (e *DamageError) Is(target error) bool { return target == ErrDamaged }

func (s *Store) damage(name string, offset int64, reason string) error {
	err := &DamageError{File: s.pathOf(name), Offset: offset, Reason: reason}
	if s.replica != nil && s.replica.redundant.Load() {
		_ = s.fail(err)
		s.due.Store(true)
	}
	return err
}

// readError tells damage from a failure that may pass, such as a want of descriptors.
func (s *Store) readError(name string, offset int64, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s.damage(name, offset, reasonMissing)
	case errors.Is(err, io.EOF):
		return s.damage(name, offset, reasonShort)
	}
	return err
}
