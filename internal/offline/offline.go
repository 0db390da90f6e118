// Package offline has the tools for a data directory that no broker is using:
// restore, verify and salvage. docs/backup.md describes them.
package offline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/disk"
)

// Tools works on a file system. The zero value uses the real one.
type Tools struct {
	FS disk.FS
}

// Restore builds a store from a backup, in a directory that is missing or empty.
func (t Tools) Restore(backup io.Reader, directory string) (store.Restored, error) {
	_, err := os.Lstat(directory)
	missing := t.FS == nil && errors.Is(err, fs.ErrNotExist)
	restored, err := store.Restore(store.Options{FS: t.FS, Directory: directory}, backup)
	if err != nil && missing {
		// This fails unless the directory is empty.
		_ = os.Remove(directory)
	}
	return restored, err
}

// Verify reads a whole store, and reports its damage and what that costs.
func (t Tools) Verify(ctx context.Context, directory string) (*Report, error) {
	examination, err := store.Examine(ctx, store.Options{FS: t.FS, Directory: directory})
	if err != nil {
		return nil, err
	}
	report, err := survey(examination)
	return report, errors.Join(err, examination.Close())
}

// Salvage is Verify, and then builds a new store from all that is sound.
func (t Tools) Salvage(ctx context.Context, directory, output string) (*Report, error) {
	if t.FS == nil && isWithin(output, directory) {
		return nil, fmt.Errorf("the output %s must be outside the data directory, which is to stay as it is", output)
	}
	examination, err := store.Examine(ctx, store.Options{FS: t.FS, Directory: directory})
	if err != nil {
		return nil, err
	}
	defer func() { _ = examination.Close() }()
	// The survey may take long, so an unfit output is refused before it.
	entries, _ := os.ReadDir(output)
	if t.FS == nil {
		for _, entry := range entries {
			if entry.Name() != "lost+found" {
				return nil, fmt.Errorf("the output %s is not empty: it holds %q", output, entry.Name())
			}
		}
	}
	report, err := survey(examination)
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	defer context.AfterFunc(ctx, func() { _ = writer.CloseWithError(context.Cause(ctx)) })()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_ = writer.CloseWithError(examination.Backup(writer))
	}()
	_, err = t.Restore(reader, output)
	_ = reader.Close()
	<-copied
	if err != nil {
		return nil, err
	}
	return report, nil
}

// isWithin reports whether a path, which may not exist yet, is a directory or lies under it.
func isWithin(path, directory string) bool {
	outer, err := os.Stat(directory)
	if err != nil {
		return false
	}
	for path, _ = filepath.Abs(path); ; path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if inner, err := os.Stat(path); err == nil && os.SameFile(inner, outer) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// survey leaves the examination's engine with only what is sound.
func survey(examination *store.Examination) (*Report, error) {
	state := newSurvivor(examination.Store, engine.New(engine.Options{
		Store: examination.Store, Logger: slog.New(slog.DiscardHandler), Memory: budget.New(math.MaxInt64),
		Settings: engine.Settings{Policy: func(string) policy.Policy { return policy.Default() }},
	}))
	if err := examination.Replay(state); err != nil {
		return nil, err
	}
	if err := state.endRun(); err != nil {
		return nil, err
	}
	damaged, err := examination.CheckBodies()
	if err != nil {
		return nil, err
	}
	if err := state.dropDamaged(damaged); err != nil {
		return nil, err
	}
	report := state.report
	report.Records, report.TornTail, report.CheckpointLost = examination.Records, examination.TornTail, examination.CheckpointLost
	for _, each := range examination.Damages() {
		report.Damage = append(report.Damage, Damage(each))
	}
	return report, nil
}
