package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Damage is a range of a file that is missing or is not what was written.
type Damage struct {
	// File is a name in the data directory.
	File   string
	Offset int64
	// Length is 0 if it is not known.
	Length int64
	Reason string
	// Unreadable says that records, or bodies that nothing else describes, are lost with it.
	Unreadable bool
	// Records is how many, or 0 if that is not known.
	Records uint64
}

// Survivor is a Machine that can go on after records are lost.
type Survivor interface {
	Machine
	// Gap is called in the place of one or more records that cannot be read.
	Gap()
	// Adopt returns the record under which to keep a body that no record
	// describes, or nil. The record is applied next, with the body under that id.
	Adopt(id uint64, body []byte) ([]byte, error)
}

// Examination is a store that is open only for reading, and that notes damage
// instead of stopping at it. Call Replay, then CheckBodies; after that, Backup
// gives whatever the machine has kept. It is for one goroutine.
type Examination struct {
	*Store
	// Records counts those that were replayed.
	Records int
	// TornTail says that the journal ends in a write that was never finished,
	// which is what a crash leaves and is not damage.
	TornTail bool
	// CheckpointLost says that the state was built from the journal alone.
	CheckpointLost bool

	ctx     context.Context
	damages []Damage
	noted   map[damagePlace]bool
}

type damagePlace struct {
	file   string
	offset int64
}

// Examine opens a data directory that no broker is using, and keeps brokers
// out until Close. It changes nothing there.
func Examine(ctx context.Context, options Options) (*Examination, error) {
	if options.FS == nil {
		if _, err := os.Stat(options.Directory); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("data directory %s: it does not exist", options.Directory)
		}
	}
	x := &Examination{ctx: ctx, noted: map[damagePlace]bool{}}
	_, err := openWith(options, func(s *Store, _ io.Reader) error {
		x.Store, s.directory = s, &patientDirectory{Directory: s.directory, note: x.note}
		if err := s.directory.LockToRead(); err != nil {
			return err
		}
		return x.identify()
	})
	if err != nil {
		return nil, err
	}
	return x, nil
}

// Damages returns what has been found so far, by file and offset.
func (x *Examination) Damages() []Damage {
	return slices.SortedFunc(slices.Values(x.damages), func(a, b Damage) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Offset, b.Offset))
	})
}

// note keeps one finding for a place, and joins those that continue each other.
func (x *Examination) note(found Damage) {
	place := damagePlace{found.File, found.Offset}
	if x.noted[place] && !found.Unreadable {
		return
	}
	x.noted[place] = true
	if last := len(x.damages) - 1; last >= 0 && !found.Unreadable {
		if d := &x.damages[last]; d.File == found.File && d.Reason == found.Reason && d.Offset+d.Length == found.Offset {
			d.Length += found.Length
			return
		}
	}
	x.damages = append(x.damages, found)
}

// asDamage returns the damage that an error reports, if it does.
func asDamage(err error) (Damage, bool) {
	found, ok := errors.AsType[*DamageError](err)
	if !ok {
		return Damage{}, false
	}
	return Damage{File: filepath.Base(found.File), Offset: found.Offset, Reason: found.Reason}, true
}

// identify falls back on the journal's frames, each of which carries the salt.
func (x *Examination) identify() error {
	entries, err := x.directory.List()
	if err != nil {
		return err
	}
	if hasEntry(entries, unfinishedName) {
		return errUnfinished
	}
	// Without a sound format file, the records may be of any format.
	x.formats.found(NewestFormat)
	found := Damage{File: formatName, Reason: reasonMissing}
	if hasEntry(entries, formatName) {
		if err = x.readIdentity(); err == nil {
			return nil
		}
		if found.Reason = "not a Towline format file"; !errors.Is(err, ErrDamaged) && !x.onlyVersionDiffers() {
			return err
		}
	}
	hasJournal := false
	block := alignedBytes(blockSize)
	for _, entry := range slices.Backward(entries) {
		kind, number, _ := parseFileName(entry.Name)
		hasJournal = hasJournal || kind == kindJournal
		for offset := int64(0); kind == kindJournal && offset < entry.Size; offset += blockSize {
			count, _ := x.readAt(entry.Name, 0, block, offset)
			if header, ok := decodeFrameHeader(block[:count]); ok && header.segment == number && header.offset == offset {
				binary.LittleEndian.PutUint64(x.identity[:], header.salt)
				x.note(found)
				return nil
			}
		}
	}
	if !hasJournal && !hasEntry(entries, formatName) {
		return fmt.Errorf("not a Towline store: it has no %q file and no journal", formatName)
	}
	x.note(found)
	return nil
}

// onlyVersionDiffers tells a damaged digit from a newer format, whose checksum would be its own.
func (x *Examination) onlyVersionDiffers() bool {
	text := make([]byte, 256)
	count, _ := x.readAt(formatName, 0, text, 0)
	_, rest, _ := bytes.Cut(text[:count], []byte("\n"))
	var name []byte
	_, _ = fmt.Sscanf(string(rest), "identity %x\n", &name)
	copy(x.identity[:], name)
	for format := Format1; format <= NewestFormat && len(rest) > 0; format++ {
		if bytes.HasSuffix(x.identity.encode(format), rest) {
			return true
		}
	}
	return false
}

// checkpointIsSound reads every piece, and goes on after a bad one while the lengths hold.
func (x *Examination) checkpointIsSound() (bool, error) {
	handle, err := x.directory.Open(checkpointName, 0)
	if err != nil {
		return false, err
	}
	defer func() { _ = handle.Close() }()
	pieces := &pieceReader{store: x.Store, handle: handle}
	for sound, lastFailed := true, false; ; {
		err := pieces.readPiece()
		found, damaged := asDamage(err)
		switch {
		case errors.Is(err, io.EOF):
			return sound, nil
		case err != nil && !damaged:
			return false, err
		case !damaged:
			lastFailed = false
			continue
		case lastFailed:
			// The last length may have been the damage, so this may be no piece at all.
			x.damages[len(x.damages)-1].Length = 0
			return false, nil
		}
		var header [pieceHeaderSize]byte
		_, _ = handle.ReadAt(header[:], pieces.offset)
		size := int64(binary.LittleEndian.Uint32(header[:]))
		if found.Reason != reasonBadPiece || size == 0 {
			x.note(found)
			return false, nil
		}
		found.Length = pieceHeaderSize + size
		x.note(found)
		pieces.offset += found.Length
		sound, lastFailed = false, true
	}
}

// CheckBodies reads every body that has a reference, with its blob, and returns
// the first damage of each that is not sound, by id.
func (x *Examination) CheckBodies() (map[uint64]Damage, error) {
	damaged, blobs := map[uint64]Damage{}, map[*file]error{}
	piece := make([]byte, BlobPieceSize)
	for id := range x.bodies.All() {
		if err := x.ctx.Err(); err != nil {
			return nil, err
		}
		body := x.Pin(id)
		err := x.checkBody(&body)
		if body.blob != nil {
			if _, checked := blobs[body.blob]; !checked {
				blobs[body.blob] = x.checkBlob(&body, piece)
			}
			err = cmp.Or(err, blobs[body.blob])
		}
		body.Release()
		if found, ok := asDamage(err); ok {
			damaged[id] = found
		} else if err != nil {
			return nil, err
		}
	}
	return damaged, nil
}

func (x *Examination) checkBody(body *Body) error {
	_, err := body.Bytes()
	found, damaged := asDamage(err)
	switch {
	case !damaged:
		return err
	case body.file.missing:
		x.note(Damage{File: found.File, Reason: reasonMissing})
		return x.damage(found.File, found.Offset, reasonMissing)
	case found.Reason == reasonShort:
		found.Offset = body.file.readable.Load()
	default:
		found.Length = checksumSize + int64(body.Len())
	}
	x.note(found)
	return err
}

// checkBlob notes each piece that is damaged, and returns the first.
func (x *Examination) checkBlob(body *Body, piece []byte) (first error) {
	reader, err := body.OpenBlob()
	if err != nil {
		if found, damaged := asDamage(err); damaged {
			x.note(found)
		}
		return err
	}
	defer func() { _ = reader.Close() }()
	for reader.remaining > 0 {
		size := min(reader.remaining, pieceContent)
		if _, err = reader.readPiece(piece[:size+checksumSize]); err == nil {
			if err = x.ctx.Err(); err == nil {
				continue
			}
		}
		found, damaged := asDamage(err)
		if !damaged {
			return err
		}
		if first = cmp.Or(first, err); found.Reason == reasonShort {
			x.note(found)
			break
		}
		found.Length = size + checksumSize
		x.note(found)
		reader.offset, reader.remaining = reader.offset+found.Length, reader.remaining-size
	}
	return first
}
