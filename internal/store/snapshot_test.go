package store

import (
	"errors"
	"io"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

// countingMachine counts the snapshots whose results have not been called.
type countingMachine struct {
	Machine
	open int
}

func (m *countingMachine) Snapshot() func(io.Writer) error {
	m.open++
	write := m.Machine.Snapshot()
	return func(target io.Writer) error {
		m.open--
		return write(target)
	}
}

func TestAFailedBackupEndsItsSnapshots(t *testing.T) {
	r := stocked(t, simdisk.New(1), 200)
	counting := &countingMachine{Machine: r.Store.machine}
	r.Store.machine = counting
	gone := errors.New("the client has gone")
	var kept int64
	err := r.Backup(writerFunc(func([]byte) (int, error) {
		r.submit(command{Op: opPurge}, nil, true)
		must(t, r.rest())
		kept = r.IndexBytes()
		return 0, gone
	}))
	if !errors.Is(err, gone) {
		t.Fatal(err)
	}
	if kept == 0 || r.IndexBytes() != 0 || counting.open != 0 {
		t.Fatalf("%d bytes were counted during the backup; %d and %d snapshots remain", kept, r.IndexBytes(), counting.open)
	}
}
