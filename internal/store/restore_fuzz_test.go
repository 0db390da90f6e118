package store

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

// FuzzRestore takes any bytes for a backup, or for what its pieces hold. A
// restore must then leave nothing, or a store whose files are sound.
func FuzzRestore(f *testing.F) {
	items := []byte{itemBody, 1, 2, 'a', 'b', itemBlob, 2, 1, 'c', 7, 3, 'd', 'e', 'f', itemSharedBlob, 5, 0, 7, itemSnapshot, 'g'}
	f.Add(items, true)
	f.Add(sealBackup(items, Format1), false)
	f.Add(sealBackup(items, Format2), false)
	f.Add([]byte(backupLine(NewestFormat+10)+"12345678"), false)
	f.Fuzz(func(t *testing.T, backup []byte, seal bool) {
		if seal {
			backup = sealBackup(backup, NewestFormat)
		}
		fs := simdisk.New(1)
		if _, err := Restore(restoreOptions(fs), bytes.NewReader(backup)); err != nil {
			if left := fs.Paths(); len(left) > 0 {
				t.Fatalf("%v, and it left %v", err, left)
			}
			return
		}
		must(t, CheckBackup(bytes.NewReader(backup)))
		restored, err := Open(restoreOptions(fs))
		must(t, err)
		must(t, errors.Join(restored.Load(indifferent{}), restored.Close()))
	})
}

func sealBackup(items []byte, format Format) []byte {
	salt := make([]byte, 8)
	sealed := bytes.NewBuffer(append([]byte(backupLine(format)), salt...))
	pieces := pieceWriter{target: sealed, salt: backupSalt(salt, format), between: func() {}}
	_, _ = pieces.Write(items)
	_ = pieces.writePiece(nil)
	return sealed.Bytes()
}

// indifferent is a machine that takes any snapshot.
type indifferent struct{}

func (indifferent) Restore(snapshot io.Reader) error {
	_, err := io.Copy(io.Discard, snapshot)
	return err
}

func (indifferent) Apply(Record) error              { return nil }
func (indifferent) Finish() bool                    { return true }
func (indifferent) Applied()                        {}
func (indifferent) Snapshot() func(io.Writer) error { return func(io.Writer) error { return nil } }
