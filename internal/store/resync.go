package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
)

// Replay is Load for a store that may be damaged: it builds the machine from
// all that can be read. Without a sound checkpoint it starts from the oldest
// segment that is left.
func (x *Examination) Replay(machine Survivor) error {
	s := x.Store
	s.machine = machine
	r := &recovery{store: s, segments: map[uint64]*file{}, packs: map[uint64]*file{}, excuse: x.excuse}
	defer r.reader.close()
	if err := r.list(); err != nil {
		return err
	}
	s.upkeep.saved = position{segment: 1, index: 1}
	if r.hasCheckpoint {
		sound, err := x.checkpointIsSound()
		if x.CheckpointLost = !sound; sound {
			err = r.readCheckpoint()
		}
		if err != nil {
			return err
		}
	} else if len(r.segments) == 0 && !r.hasBodies {
		return nil
	} else if r.segments[1] == nil {
		x.CheckpointLost = true
		x.note(Damage{File: checkpointName, Reason: "the file is missing, and so is the start of the journal"})
	}
	r.at = s.upkeep.saved
	whole, err := x.replayAround(r, machine)
	if err == nil && s.replica != nil {
		// The others may have committed these, and are not here to ask.
		err = s.replica.applyThrough(s.replica.Last())
	}
	if x.Records = r.entries; err == nil && x.CheckpointLost && !whole {
		err = x.gatherStrays(r, machine)
	}
	if err == nil {
		machine.Applied()
	}
	return err
}

// replayAround replays the journal, and takes it up again after each damage.
func (x *Examination) replayAround(r *recovery, machine Survivor) (whole bool, err error) {
	for whole = true; ; whole = false {
		if err := x.ctx.Err(); err != nil {
			return false, err
		}
		r.torn = false
		err := r.replay()
		if !errors.Is(err, ErrDamaged) {
			x.TornTail = r.torn
			return whole, err
		}
		next, found, err := r.nextFrame()
		if err == nil {
			err = x.noteGap(r, next, found)
		}
		if machine.Gap(); err != nil || !found {
			return false, err
		}
		r.at = position{segment: next.segment, offset: next.offset, index: next.index, previousEnd: next.previousEnd, run: next.run}
	}
}

// nextFrame finds the first sound frame beyond the place where replay stopped.
func (r *recovery) nextFrame() (next frameHeader, found bool, err error) {
	for _, number := range slices.Sorted(maps.Keys(r.segments)) {
		f, offset := r.segments[number], int64(0)
		if number < r.at.segment || f.missing {
			continue
		}
		if number == r.at.segment {
			offset = r.at.offset + blockSize
		}
		end, err := r.segmentEnd(f)
		if err != nil {
			return next, false, err
		}
		for ; offset < end; offset += blockSize {
			header, ok, err := r.header(f, offset)
			if err == nil && ok && header.run >= r.at.run && header.index >= r.at.index {
				var block []byte
				if block, err = r.frameBytes(f, header); block != nil {
					return header, true, nil
				}
			}
			if err != nil {
				return next, false, err
			}
		}
	}
	return next, false, nil
}

// segmentEnd returns where the next segment says that this one ends, or else
// its size. Beyond the end there may be frames that an earlier run never finished.
func (r *recovery) segmentEnd(f *file) (int64, error) {
	next := r.segments[f.number+1]
	for offset := int64(0); next != nil && offset < next.size; offset += blockSize {
		if header, ok, err := r.header(next, offset); err != nil || (ok && header.run >= r.at.run) {
			return header.previousEnd, err
		}
	}
	return f.size, nil
}

// noteGap notes the bytes from where replay stopped to the next sound frame, file by file.
func (x *Examination) noteGap(r *recovery, next frameHeader, found bool) error {
	last := r.at.segment
	if found {
		last = next.segment
	}
	var gaps []Damage
	for number := r.at.segment; number <= last; number++ {
		gap := Damage{File: fileName(kindJournal, number), Reason: "records are unreadable", Unreadable: true}
		if number == r.at.segment {
			gap.Offset = r.at.offset
		}
		f := r.segments[number]
		if f == nil || f.missing {
			first := number
			for number < last && (r.segments[number+1] == nil || r.segments[number+1].missing) {
				number++
			}
			if gap.Reason = reasonMissing; number > first {
				gap.Reason = fmt.Sprintf("the file is missing, and so is each one up to %s", fileName(kindJournal, number))
			}
			gaps = append(gaps, gap)
			continue
		}
		end, err := r.segmentEnd(f)
		if err != nil {
			return err
		}
		if found && number == last {
			end = next.offset
		}
		if length := f.readable.Load(); length < max(end, gap.Offset) {
			gap.Reason = reasonShort
			gap.Offset, end = min(gap.Offset, length), max(end, gap.Offset)
		} else if after := r.segments[number+1]; number < last && (after == nil || after.missing) {
			// Nothing says where this one ends, so only a frame there shows a loss.
			if _, ok, err := r.header(f, gap.Offset); err != nil {
				return err
			} else if !ok {
				continue
			}
		}
		if gap.Length = end - gap.Offset; gap.Length > 0 {
			gaps = append(gaps, gap)
		}
	}
	if len(gaps) == 0 {
		gaps = []Damage{{File: fileName(kindJournal, r.at.segment), Offset: r.at.offset, Reason: "records are unreadable", Unreadable: true}}
	}
	if len(gaps) == 1 && found {
		gaps[0].Records = next.index - r.at.index
		if gaps[0].Records == 0 && gaps[0].Length > 0 {
			gaps[0].Reason, gaps[0].Unreadable = "a frame without records is unreadable", false
		}
	}
	for _, gap := range gaps {
		x.note(gap)
	}
	return nil
}

// excuse reports whether a frame that fails its checksum is damaged only within
// bodies, so that its records can be trusted. A CRC is linear: what a body's own
// checksum is off by, the frame's is off by at that body's end. The caller must
// know that the frame was synced, or this would accept half of a torn write.
func (x *Examination) excuse(f *file, header frameHeader, entries []byte) bool {
	var e entry
	var sum uint32
	var found []Damage
	for end := 0; end < len(entries); {
		size := e.decode(entries[end:])
		if size == 0 {
			return false
		}
		sum = crc32.Update(sum, castagnoli, entries[end:end+size])
		if end += size; e.id == 0 {
			continue
		}
		at := end - len(e.body) - checksumSize
		offset := header.offset + frameHeaderSize + int64(at)
		if difference := binary.LittleEndian.Uint32(entries[at:]) ^ placeMask(f.number, offset) ^ checksum(e.body); difference != 0 {
			sum ^= difference
			found = append(found, Damage{File: f.name(), Offset: offset, Length: int64(end - at), Reason: reasonBadBody})
		}
	}
	if sum != header.sum {
		return false
	}
	for _, each := range found {
		x.note(each)
	}
	return true
}
