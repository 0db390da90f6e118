package store

import (
	"errors"
	"io"

	"github.com/towline-mq/towline/internal/store/disk"
)

// patientDirectory reads around the blocks that the device cannot read. It
// notes each and gives zeros for it, which no checksum accepts.
type patientDirectory struct {
	disk.Directory
	note func(Damage)
}

func (d *patientDirectory) Open(name string, mode disk.Mode) (disk.File, error) {
	handle, err := d.Directory.Open(name, mode)
	if err != nil {
		return nil, err
	}
	return &patientFile{File: handle, name: name, note: d.note}, nil
}

type patientFile struct {
	disk.File
	name string
	note func(Damage)
}

func (f *patientFile) ReadAt(data []byte, offset int64) (int, error) {
	if count, err := f.File.ReadAt(data, offset); err == nil || errors.Is(err, io.EOF) {
		return count, err
	}
	for done := 0; done < len(data); {
		at := offset + int64(done)
		block := data[done:min(done+int(blockSize-at%blockSize), len(data))]
		if count, err := f.File.ReadAt(block, at); errors.Is(err, io.EOF) {
			return done + count, err
		} else if err != nil {
			clear(block)
			f.note(Damage{File: f.name, Offset: at &^ (blockSize - 1), Length: blockSize, Reason: "the device cannot read it: " + err.Error()})
		}
		done += len(block)
	}
	return len(data), nil
}
