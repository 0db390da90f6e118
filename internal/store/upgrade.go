package store

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
)

// This file moves a store from one format to the next.
//
// A later format only adds to the earlier ones, so an upgrade rewrites nothing
// but the format file, by one rename. That file is durable before any byte of
// the new format is written: a release either reads all of a directory, or
// refuses it at its first file.
//
// A single broker upgrades when it loads. A member waits for its cluster, and
// has two steps: Upgrade when it logs the cluster's decision, and Enable when
// that decision is committed.

// Format is a version of all that a store writes: its files, its backups and its records.
type Format uint32

const (
	Format1 Format = 1
	// Format2 adds the kinds of record after lastKindOfFormat1.
	Format2 Format = 2
	// NewestFormat is the highest that this release reads and writes.
	NewestFormat = Format2
)

// A record's first byte is its kind. Format 1 is released, so this never changes.
const lastKindOfFormat1 = 19

// ErrFormat matches the refusal of something that needs a format which is not in force.
var ErrFormat = errors.New("the cluster's data format is too old")

// formatOf returns the lowest format that has a record.
func formatOf(record []byte) Format {
	if len(record) > 0 && record[0] > lastKindOfFormat1 {
		return Format2
	}
	return Format1
}

func newerFormatError(format Format) error {
	return fmt.Errorf("written in format %d by a newer Towline; this one reads formats up to %d", format, NewestFormat)
}

// formats is a store's progress through an upgrade. Neither field ever falls.
type formats struct {
	// written is what the format file says. Once the store is loaded, flushing guards it.
	written Format
	// wanted is what the file must say before the journal is next written.
	wanted atomic.Uint32
}

// found notes the format of a directory that has just been read or created.
func (f *formats) found(format Format) {
	f.written = format
	f.wanted.Store(uint32(format))
}

// want needs the store's lock, unless the store is not loaded.
func (f *formats) want(format Format) {
	f.wanted.Store(max(f.wanted.Load(), uint32(format)))
}

// Format returns the format that a release must read to use this directory,
// from its next write on. It is safe with or without the lock.
func (s *Store) Format() Format { return Format(s.formats.wanted.Load()) }

// Allows returns nil if records of a format may be appended, and otherwise an
// ErrFormat that names the members which hold the cluster back. A feature asks
// before it changes any state, because appending such a record fails the store.
// Once it has returned nil it always does, on every later leader too. The lock must be held.
func (s *Store) Allows(format Format) error {
	inForce, holders := s.Format(), []string(nil)
	if s.replica != nil {
		inForce, holders = s.replica.inForce, s.replica.holders
	}
	if format <= inForce {
		return nil
	}
	remedy := "try again in a moment"
	if len(holders) > 0 {
		remedy = fmt.Sprintf("that comes once a release that reads it runs on %s", quoteMembers(holders))
	}
	return fmt.Errorf("%w: it is %d, and this needs %d; %s", ErrFormat, inForce, format, remedy)
}

func quoteMembers(names []string) string {
	quoted := make([]string, len(names))
	for at, name := range names {
		quoted[at] = strconv.Quote(name)
	}
	return strings.Join(quoted, " and ")
}

// Upgrade raises the directory's format at once. It is for a store that nothing
// is appended to. The caller must not hold the lock.
func (s *Store) Upgrade(format Format) error {
	s.formats.want(format)
	return s.writeFormat()
}

// writeFormat brings the format file up to the wanted format.
func (s *Store) writeFormat() error {
	from, to := s.formats.written, s.Format()
	if from == to {
		return nil
	}
	err := s.withReserve(func() error {
		_, err := s.replace(formatName, s.writeIdentity)
		return err
	})
	if err != nil {
		return fmt.Errorf("upgrading %s from format %d to %d: %w", s.path, from, to, err)
	}
	s.formats.written = to
	s.logger.Info("upgraded the data directory", "from_format", from, "to_format", to)
	return nil
}

// Upgrade has the next Write raise the directory's format before it writes any entry.
func (r *Replica) Upgrade(format Format) { r.store.formats.want(format) }

// Enable puts a format in force, once the entry that called for Upgrade is applied.
func (r *Replica) Enable(format Format) { r.inForce = max(r.inForce, format) }

// HoldFormat names the members that keep the next format from coming into force, for Allows.
func (r *Replica) HoldFormat(members []string) { r.holders = members }

// Format is Store.Format. It needs no lock.
func (r *Replica) Format() Format { return r.store.Format() }
